"""How exactly a model's outputs can be expected to repeat."""

import re
from dataclasses import dataclass, field

import onnx

from ortmatrix.workloads import ort_format
from ortmatrix.workloads.graphs import all_nodes, attribute, reads, subgraphs
from ortmatrix.workloads.model_file import ModelFile
from ortmatrix.workloads.uses import SAME_VALUES, UseFinder

# How far honest builds differ, with a margin.
FLOAT_TOLERANCE, HALF_TOLERANCE, QUANTIZED_TOLERANCE = 1e-4, 1e-2, 1e-1
HALF_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)
QUANTIZED_OPERATORS = "[qQ]uantizeLinear|DynamicQuantize|QLinear|QGemm|QAttention|Integer|MatMulNBits"
RANDOM_OPERATORS = "RandomNormal|RandomUniform|Bernoulli|Multinomial|Sampling"
LABEL_OPERATORS = "ArgMax|ArgMin|TopK|NonZero|NonMaxSuppression|Classifier"


@dataclass(frozen=True)
class Precision:
    loosest: float = FLOAT_TOLERANCE
    tolerances: dict[str, float] = field(default_factory=dict)  # of each output, by what it is computed from
    quantized: tuple[str, ...] = ()  # the outputs whose whole numbers are measurements
    # These only explain outputs that are seen to change. Noise may be multiplied by 0.
    random: tuple[str, ...] = ()  # the outputs that a random operator reaches
    random_work: bool = False  # one reaches a size, a branch or a number of repeats


def precision_of(file: ModelFile) -> Precision:
    if file.model is None:
        return _of_ort_format(file)
    graph = file.model.graph
    drawn = [name for node in all_nodes(graph) if _draws(node) for name in node.output]
    finder, tolerances = UseFinder(file.model) if drawn else None, _tolerances(graph)
    return Precision(
        max(tolerances.values()),
        tolerances,
        _quantized_outputs(graph),
        random_outputs(file.model) if drawn else (),
        any(uses.steers or uses.branches for uses in map(finder.uses, drawn)) if finder else False,
    )


def _of_ort_format(file: ModelFile) -> Precision:
    """Only the types of its operators are read, and not how they are joined."""
    operators, outputs = " ".join(ort_format.operator_types(file.path)), tuple(file.output_names())
    quantized, random, labels = (
        bool(re.search(names, operators)) for names in (QUANTIZED_OPERATORS, RANDOM_OPERATORS, LABEL_OPERATORS)
    )
    half = ort_format.weight_types(file.path).intersection(HALF_TYPES)
    tolerance = QUANTIZED_TOLERANCE if quantized else HALF_TOLERANCE if half else FLOAT_TOLERANCE
    return Precision(tolerance, {}, outputs if quantized and not labels else (), outputs if random else (), random)


def _tolerances(graph: onnx.GraphProto) -> dict[str, float]:
    kinds = {tensor.name: tensor.data_type for tensor in graph.initializer}
    kinds |= {value.name: value.type.tensor_type.elem_type for value in graph.input}
    found = {name: HALF_TOLERANCE for name, kind in kinds.items() if kind in HALF_TYPES}
    for node in (node for node in graph.node if node.op_type not in ("Shape", "Size")):
        found |= dict.fromkeys(node.output, max([_own_tolerance(node), *(found.get(name, 0) for name in reads(node))]))
    return {each.name: found.get(each.name, FLOAT_TOLERANCE) for each in graph.output}


def _own_tolerance(node: onnx.NodeProto) -> float:
    if re.search(QUANTIZED_OPERATORS, node.op_type):
        return QUANTIZED_TOLERANCE
    kinds = {attribute(node, "to", 0), *(each.t.data_type for each in node.attribute)}
    own = HALF_TOLERANCE if kinds.intersection(HALF_TYPES) else FLOAT_TOLERANCE
    return max([own, *(each for graph in subgraphs(node) for each in _tolerances(graph).values())])


def _quantized_outputs(graph: onnx.GraphProto) -> tuple[str, ...]:
    """Those that come straight from a quantized operator, which was not given labels."""
    quantized, labels = set[str](), set[str]()
    for node in graph.node:
        passes, quantizes = node.op_type in SAME_VALUES | {"MaxPool"}, re.search(QUANTIZED_OPERATORS, node.op_type)
        if re.search(LABEL_OPERATORS, node.op_type) or ((passes or quantizes) and node.input[0] in labels):
            labels.update(node.output)
        elif quantizes or (passes and node.input[0] in quantized):
            quantized.add(node.output[0])
    return tuple(each.name for each in graph.output if each.name in quantized)


def _draws(node: onnx.NodeProto) -> bool:
    may_train = "Dropout" in node.op_type and any(node.input[2:])
    return may_train or bool(re.match(RANDOM_OPERATORS, node.op_type))


def random_outputs(model: onnx.ModelProto) -> tuple[str, ...]:
    graph, reached = model.graph, set[str]()
    for node in graph.node:
        inner = (each for subgraph in subgraphs(node) for each in all_nodes(subgraph))
        if _draws(node) or any(map(_draws, inner)) or reached & reads(node):
            reached.update(node.output)
    return tuple(each.name for each in graph.output if each.name in reached)
