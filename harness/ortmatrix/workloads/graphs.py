"""Small tools for writing and reading ONNX graphs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Old enough for every release since 1.13. onnx's own defaults are too new for all of them.
IR_VERSION, OPSET = 8, 17
Shapes = Mapping[str, Sequence[int | str]]


class GraphWriter:
    def __init__(self, seed: int = 0, prefix: str = "") -> None:
        # RandomState's stream is frozen, so the bytes are the same with any NumPy.
        self.random, self.prefix = np.random.RandomState(seed), prefix
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def op(self, op_type: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = f"{self.prefix}{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output or name], name, **attributes))
        return output or name

    def constant(self, value: Any, dtype: str = "float32", name: str | None = None) -> str:
        name = name or f"{self.prefix}w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, *shape: int, fan_in: int) -> str:
        return self.constant(self.random.standard_normal(shape) / math.sqrt(fan_in))

    def dense(self, x: str, inputs: int, outputs: int, output: str | None = None) -> str:
        product = self.op("MatMul", x, self.weight(inputs, outputs, fan_in=inputs))
        return self.op("Add", product, self.weight(outputs, fan_in=inputs), output=output)

    def model(self, inputs: Shapes, outputs: Shapes, opset: int = OPSET, integers: Collection[str] = ()) -> Any:
        kinds = dict.fromkeys(integers, onnx.TensorProto.INT64)
        declared = [
            [
                helper.make_tensor_value_info(name, kinds.get(name, onnx.TensorProto.FLOAT), shape)
                for name, shape in each.items()
            ]
            for each in (inputs, outputs)
        ]
        graph = helper.make_graph(self.nodes, "ortmatrix", declared[0], declared[1], self.weights)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="ortmatrix")


def float_tensor(name: str, shape: Sequence[int | str | None] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for each in node.attribute for graph in ([each.g] if each.HasField("g") else each.graphs)]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def all_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for each in all_graphs(graph) for node in each.node]


def all_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for each in all_graphs(graph):
        yield from each.initializer
        yield from (attribute.t for node in each.node for attribute in node.attribute if attribute.HasField("t"))


def reads(node: onnx.NodeProto) -> set[str]:
    """Its inputs, and whatever its subgraphs take from outside."""
    inner = (name for graph in subgraphs(node) for each in graph.node for name in reads(each))
    handed_on = (each.name for graph in subgraphs(node) for each in graph.output)
    return {*node.input, *inner, *handed_on} - {""}


def consumers(graph: onnx.GraphProto) -> dict[str, list[tuple[onnx.NodeProto, int]]]:
    found = defaultdict(list)
    for node in all_nodes(graph):
        for position, name in enumerate(node.input):
            found[name].append((node, position))
    return found


def upstream_of(graph: onnx.GraphProto, names: Sequence[str]) -> set[str]:
    """These values, and all that they are computed from."""
    makers = {name: node for node in graph.node for name in node.output}
    needed, waiting = set(names), list(names)
    while waiting:
        if (node := makers.get(waiting.pop())) is not None:
            waiting += reads(node) - needed
            needed |= reads(node)
    return needed


def known_shapes(graph: onnx.GraphProto) -> dict[str, list[int | None]]:
    shapes: dict[str, list[int | None]] = {}
    for each in all_graphs(graph):
        for value in (*each.input, *each.value_info, *each.output):
            shapes[value.name] = [dim.dim_value or None for dim in value.type.tensor_type.shape.dim]
        shapes |= {tensor.name: list(tensor.dims) for tensor in each.initializer}
        for node in each.node:
            if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
                shapes[node.output[0]] = list(node.attribute[0].t.dims)
            elif node.op_type in ("DequantizeLinear", "Identity", "Cast") and shapes.get(node.input[0]):
                shapes[node.output[0]] = shapes[node.input[0]]
    return shapes


def attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def strip_unused_opsets(model: onnx.ModelProto) -> None:
    """An old runtime refuses a model for an opset that it imports and never uses."""
    used = {"", "ai.onnx", *(node.domain for node in all_nodes(model.graph))}
    keep(model.opset_import, lambda opset: opset.domain in used or model.functions)


def keep(items: Any, wanted: Any) -> None:
    """Filters a repeated protobuf field in place."""
    for index in reversed(range(len(items))):
        if not wanted(items[index]):
            del items[index]
