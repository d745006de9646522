"""Small models that the tests write for themselves."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

node = helper.make_node
RANDOM = np.random.default_rng(7)


def normal(*shape, dtype="float32"):
    return RANDOM.standard_normal(shape).astype(dtype)


def tensor(name, shape, dtype="float32"):
    kind = dtype if isinstance(dtype, int) else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def make_model(nodes, inputs, outputs, weights=None, opset=17, ir_version=8):
    constants = [numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()]
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in {n.domain for n in nodes} - {""})]
    graph = helper.make_graph(nodes, "test", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def save(folder, model, name="model.onnx", **options):
    onnx.save(model, folder / name, **options)
    return folder / name


def with_inputs(folder, nodes, arrays, weights=None, **options):
    """Writes a model whose output `y` has the type of `x`, and its inputs. Gives the options that name them."""
    inputs = [tensor(name, array.shape, array.dtype) for name, array in arrays.items()]
    model = make_model(nodes, inputs, [tensor("y", None, arrays["x"].dtype)], weights, **options)
    np.savez(folder / "inputs.npz", **arrays)
    return "--model", save(folder, model), "--inputs", folder / "inputs.npz"


def classifier(activation="Relu", batch=4):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node(activation, ["h"], ["a"]), node("MatMul", ["a", "v"], ["y"])]
    weights = {"w": normal(8, 16), "v": normal(16, 3)}
    return make_model(nodes, [tensor("x", [batch, 8])], [tensor("y", [batch, 3])], weights)


def loop(trips):
    """Adds 1 to x, `trips` times over."""
    steps = [node("Identity", ["go"], ["go_on"]), node("Add", ["before", "one"], ["after"])]
    taken = [tensor("i", [], "int64"), tensor("go", [], "bool"), tensor("before", [2])]
    body = helper.make_graph(steps, "body", taken, [tensor("go_on", [], "bool"), tensor("after", [2])])
    weights = {"trips": np.int64(trips), "yes": np.bool_(True), "one": np.float32(1)}
    return make_model(
        [node("Loop", ["trips", "yes", "x"], ["y"], body=body)], [tensor("x", [2])], [tensor("y", [2])], weights
    )
