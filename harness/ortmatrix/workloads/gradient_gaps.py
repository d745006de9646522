"""Every operator that keeps a model from training. ORT names only the first, so each is tried on its own."""

import re
from collections.abc import Iterator

import onnx
from onnx import TensorProto, helper, numpy_helper
from pydantic import BaseModel

from ortmatrix.worker.arrays import to_array
from ortmatrix.worker.values import Values
from ortmatrix.workloads.graphs import float_tensor, reads
from ortmatrix.workloads.maker import Maker, make_artifacts
from ortmatrix.workloads.trainable import add_loss

NO_GRADIENT = re.compile("gradient builder has not been registered")
NO_KERNEL = re.compile("Could not find an implementation|Failed to find kernel")
_MAY_BE_FLOAT = (TensorProto.UNDEFINED, TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)


class Gaps(BaseModel):
    no_gradient: list[str] = []
    no_kernel: list[str] = []  # on the CPU, where the maker runs

    def sentence(self, on_cpu: bool) -> str:
        """Empty where nothing stands in the way."""
        lacks = {"no gradient": self.no_gradient, "no backward kernel on the CPU": self.no_kernel if on_cpu else []}
        return "; ".join(f"ONNX Runtime has {what} for {', '.join(ops)}" for what, ops in lacks.items() if ops)


def find_gaps(model: onnx.ModelProto, inputs: Values, trainable: list[str], maker: Maker) -> Gaps:
    """The model's first output is its loss."""
    nodes, varying = _backward_path(model, trainable)
    # The same operator with the same attributes and varying inputs fails or works alike.
    unlike = {(each.op_type, str(each.attribute), *(name in varying for name in each.input)): each for each in nodes}
    names = {name for node in unlike.values() for name in (*reads(node), node.output[0])}
    values = _values(model, inputs, names, maker)
    no_gradient, no_kernel = set(), set()
    for node in unlike.values():
        weights = [name for name in reads(node) & varying if _is_float(values.get(name))]
        if weights and reads(node) <= values.keys() and _is_float(values.get(node.output[0])):
            refusal = make_artifacts(maker, _alone(node, values, model), weights)
            if refusal and NO_GRADIENT.search(refusal.message):
                no_gradient.add(node.op_type)
            elif refusal and NO_KERNEL.search(refusal.message):
                no_kernel.add(node.op_type)
    return Gaps(no_gradient=sorted(no_gradient), no_kernel=sorted(no_kernel))


def _backward_path(model: onnx.ModelProto, trainable: list[str]) -> tuple[list[onnx.NodeProto], set[str]]:
    """The nodes that a gradient passes from the loss to the weights, and the values that vary with those."""
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    whole = {each.name for each in inferred if each.type.tensor_type.elem_type not in _MAY_BE_FLOAT}
    varying = set(trainable)
    for node in model.graph.node:
        if reads(node) & varying:
            varying |= set(node.output) - whole
    path, needed = [], {model.graph.output[0].name}
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            path.append(node)
            needed |= reads(node) & varying
    return path, varying


def _values(model: onnx.ModelProto, inputs: Values, names: set[str], maker: Maker) -> dict[str, TensorProto]:
    """What these tensors really hold in a forward pass, so that each node is tried with valid inputs."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    known = {*weights, *inputs, *(each.name for each in model.graph.output)}
    computed = names & {name for node in model.graph.node for name in node.output}
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(computed - known))
    return weights | dict(_tensors(inputs | maker.run(exposed, inputs)))


def _tensors(values: Values) -> Iterator[tuple[str, TensorProto]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield name, numpy_helper.from_array(to_array(value), name)


def _is_float(tensor: TensorProto | None) -> bool:
    return tensor is not None and tensor.data_type == TensorProto.FLOAT


def _alone(node: onnx.NodeProto, values: dict[str, TensorProto], model: onnx.ModelProto) -> onnx.ModelProto:
    """A model of this one node, with its inputs as weights, and a loss."""
    shape = list(values[node.output[0]].dims)
    weights = [values[name] for name in sorted(reads(node))]
    graph = helper.make_graph([node], node.op_type, [], [float_tensor(node.output[0], shape)], weights)
    alone = helper.make_model(
        graph, ir_version=model.ir_version, opset_imports=model.opset_import, functions=model.functions
    )
    add_loss(alone, shape, None)
    return alone
