"""How exactly a model's outputs can be expected to repeat."""

import re

import onnx

from ortmatrix.workloads.graphs import all_nodes, all_tensors, attribute, subgraphs, upstream_of
from ortmatrix.workloads.model_file import ModelFile

# How far honest builds differ, as max|a-b| / max|a|, with a margin.
FLOAT_TOLERANCE, HALF_TOLERANCE, QUANTIZED_TOLERANCE = 1e-4, 1e-2, 1e-1
HALF_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)
QUANTIZED_OPERATORS = "[qQ]uantizeLinear|DynamicQuantize|QLinear|QGemm|QAttention|Integer|MatMulNBits"
RANDOM_OPERATORS = re.compile("Random|Bernoulli|Multinomial")


def tolerance(file: ModelFile) -> float:
    if file.model is None:
        quantized = re.search(QUANTIZED_OPERATORS.encode(), file.path.read_bytes())
        return QUANTIZED_TOLERANCE if quantized else FLOAT_TOLERANCE
    graph, nodes = file.model.graph, all_nodes(file.model.graph)
    if any(re.search(QUANTIZED_OPERATORS, node.op_type) for node in nodes):
        return QUANTIZED_TOLERANCE
    kinds = {tensor.data_type for tensor in all_tensors(graph)}
    kinds |= {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    kinds |= {attribute(node, "to", 0) for node in nodes if node.op_type == "Cast"}
    return HALF_TOLERANCE if kinds.intersection(HALF_TYPES) else FLOAT_TOLERANCE


def random_outputs(model: onnx.ModelProto) -> list[str]:
    """Two runs may give such an output alike by chance, so running twice is not enough to find it."""
    drawn = {
        name
        for node in model.graph.node
        for inner in [node, *(each for graph in subgraphs(node) for each in all_nodes(graph))]
        if RANDOM_OPERATORS.match(inner.op_type)
        for name in node.output
    }
    return [each.name for each in model.graph.output if drawn and drawn & upstream_of(model.graph, [each.name])]
