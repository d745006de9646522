"""Real faults between published releases, each hidden in a model of about 500 nodes whose names are all private."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from ortmatrix.workloads.graphs import GraphWriter

SECRET, WIDTH, ROWS = "acme", 32, 64


class Fault(NamedTuple):
    binaries: tuple[str, ...]  # and options
    symptom: str
    operator: str
    add: Callable[[GraphWriter, str], str]  # takes a value of ROWS by WIDTH, and gives another


def _reshaped(graph: GraphWriter, x: str, *shape: int) -> str:
    return graph.op("Reshape", x, graph.constant(shape, "int64"))


def _average_pool(graph: GraphWriter, x: str) -> str:
    same = {"kernel_shape": [5, 1], "auto_pad": "SAME_LOWER", "count_include_pad": 1}
    return _reshaped(graph, graph.op("AveragePool", _reshaped(graph, x, 1, 1, ROWS, WIDTH), **same), ROWS, WIDTH)


def _skip_norm(graph: GraphWriter, x: str) -> str:
    half = graph.op("Cast", _reshaped(graph, x, 1, ROWS, WIDTH), to=TensorProto.FLOAT16)
    scale = graph.constant(1 + graph.random.rand(WIDTH), "float16")
    norm = graph.op("SkipSimplifiedLayerNormalization", half, half, scale, domain="com.microsoft", epsilon=1e-5)
    return _reshaped(graph, graph.op("Cast", norm, to=TensorProto.FLOAT), ROWS, WIDTH)


def _dropped_nan(graph: GraphWriter, x: str) -> str:
    largest = graph.op("Max", graph.op("Sqrt", x), graph.op("Sqrt", graph.op("Neg", x)))
    return graph.op("Where", graph.op("IsNaN", largest), x, graph.op("Neg", x))


def _signed_convolution(graph: GraphWriter, x: str) -> str:
    whole = graph.op("QuantizeLinear", _reshaped(graph, x, 1, 1, ROWS, WIDTH), graph.constant(0.03))
    product = graph.op(
        "ConvInteger", whole, graph.constant(graph.random.randint(-9, 9, (1, 1, 3, 3)), "int8"), pads=[1] * 4
    )
    return _reshaped(graph, graph.op("Tanh", graph.op("Cast", product, to=TensorProto.FLOAT)), ROWS, WIDTH)


def _local_response(graph: GraphWriter, x: str) -> str:
    wide = graph.op("Tile", _reshaped(graph, x, 1, 1, ROWS, WIDTH), graph.constant([1, 32, 1, 1], "int64"))
    return _reshaped(
        graph, graph.op("ReduceMean", graph.op("LRN", wide, size=3), graph.constant([1], "int64")), ROWS, WIDTH
    )


def _second_step_nan(graph: GraphWriter, x: str) -> str:
    def half(*shape: int) -> str:
        return graph.constant(graph.random.standard_normal(shape) / 4, "float16")

    x, scale, bias = (
        graph.op("Cast", _reshaped(graph, x, 1, ROWS, WIDTH), to=TensorProto.FLOAT16),
        half(WIDTH),
        half(WIDTH),
    )
    mixed = graph.op("MatMul", graph.op("LayerNormalization", x, scale, bias), half(WIDTH, WIDTH))
    norm = graph.op("LayerNormalization", graph.op("Add", mixed, x), scale, bias)
    return _reshaped(graph, graph.op("Cast", norm, to=TensorProto.FLOAT), ROWS, WIDTH)


FAULTS = {
    "average-pool": Fault(("1.20.1", "1.21.0"), "differs", "AveragePool", _average_pool),
    "skip-norm": Fault(("1.19.2", "1.20.0"), "fails", "SkipSimplifiedLayerNormalization", _skip_norm),
    "dropped-nan": Fault(("1.19.2", "1.18.0"), "differs", "Max", _dropped_nan),
    "signed-convolution": Fault(("1.24.1", "1.23.2"), "fails", "ConvInteger", _signed_convolution),
    "local-response": Fault(("1.20.0", "1.21.0"), "slower", "LRN", _local_response),
    "second-step-nan": Fault(("1.19.2", "1.18.0"), "differs", "LayerNormalization", _second_step_nan),
}


def hidden(
    add: Callable[[GraphWriter, str], str], folder: Path, layers: int = 165, **saving: object
) -> tuple[object, ...]:
    """Gives the options that name the model and its inputs."""
    graph, x = GraphWriter(prefix=f"{SECRET}_"), f"{SECRET}_input"
    for layer in range(layers):
        x = add(graph, x) if layer == layers * 2 // 3 else x
        x = graph.op(
            "Add", x, graph.op("Sin", graph.op("MatMul", x, graph.weight(WIDTH, WIDTH, fan_in=WIDTH * layers)))
        )
    graph.op("Identity", x, output=f"{SECRET}_output")
    shape = (f"{SECRET}_rows", WIDTH)
    model = graph.model({f"{SECRET}_input": shape}, {f"{SECRET}_output": shape}, opset=19)
    model.doc_string = model.graph.name = model.graph.node[0].doc_string = model.producer_name = SECRET
    onnx.helper.set_model_props(model, {SECRET: SECRET})
    onnx.save(model, folder / f"{SECRET}.onnx", **saving)
    np.savez(
        folder / f"{SECRET}.npz", **{f"{SECRET}_input": graph.random.standard_normal((ROWS, WIDTH)).astype("float32")}
    )
    return "--model", folder / f"{SECRET}.onnx", "--inputs", folder / f"{SECRET}.npz"
