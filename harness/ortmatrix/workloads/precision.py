"""How exactly a model's outputs can be expected to repeat."""

import re
from dataclasses import dataclass, field

import onnx
import onnx.inliner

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
    labels: tuple[str, ...] = ()  # those whose whole numbers are classes or indices
    fixed: tuple[str, ...] = ()  # those that no input's values reach, where others are reached
    # These only explain outputs that are seen to change. Noise may be multiplied by 0.
    random: tuple[str, ...] = ()  # the outputs that a random operator reaches
    random_work: bool = False  # one reaches a size, a branch or a number of repeats


def precision_of(file: ModelFile) -> Precision:
    model = ort_format.outline(file.path) if file.model is None else file.model
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    graph, off = model.graph, _false_constants(model.graph)
    drawn = [name for node in all_nodes(graph) if _draws(node, off) for name in node.output]
    finder, tolerances = UseFinder(model) if drawn else None, _tolerances(graph)
    return Precision(
        max(tolerances.values(), default=FLOAT_TOLERANCE),
        tolerances,
        *_quantized_and_labels(graph),
        _fixed_outputs(graph),
        random_outputs(model) if drawn else (),
        any(uses.steers or uses.branches for uses in map(finder.uses, drawn)) if finder else False,
    )


def _outputs_among(names: set[str], graph: onnx.GraphProto) -> tuple[str, ...]:
    return tuple(each.name for each in graph.output if each.name in names)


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


def _quantized_and_labels(graph: onnx.GraphProto) -> tuple[tuple[str, ...], tuple[str, ...]]:
    quantized, labels = set[str](), set[str]()
    for node in (node for node in graph.node if node.input and node.output):
        passes, quantizes = node.op_type in SAME_VALUES | {"MaxPool"}, re.search(QUANTIZED_OPERATORS, node.op_type)
        keeps_labels = (passes or quantizes or node.op_type in ("Add", "Sub")) and node.input[0] in labels
        if keeps_labels or re.search(LABEL_OPERATORS, node.op_type):
            labels.add(node.output[node.op_type == "TopK"])
        elif quantizes or (passes and node.input[0] in quantized):
            quantized.add(node.output[0])
    return _outputs_among(quantized, graph), _outputs_among(labels, graph)


def _fixed_outputs(graph: onnx.GraphProto) -> tuple[str, ...]:
    reached = {each.name for each in graph.input}
    for node in (node for node in graph.node if node.op_type not in ("Shape", "Size")):
        reached.update(node.output if reached & reads(node) else ())
    return (
        _outputs_among({each.name for each in graph.output} - reached, graph) if _outputs_among(reached, graph) else ()
    )


def _draws(node: onnx.NodeProto, off: set[str]) -> bool:
    may_train = "Dropout" in node.op_type and any(name and name not in off for name in node.input[2:3])
    return may_train or bool(re.match(RANDOM_OPERATORS, node.op_type))


def _false_constants(graph: onnx.GraphProto) -> set[str]:
    constants = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    tensors = (constants | {each.name: each for each in graph.initializer}).items()
    flags = ((name, each) for name, each in tensors if each.data_type == onnx.TensorProto.BOOL)
    return {name for name, each in flags if not any([*each.raw_data, *each.int32_data])}


def random_outputs(model: onnx.ModelProto, dropout: bool = True) -> tuple[str, ...]:
    graph, off, reached = model.graph, _false_constants(model.graph), set[str]()
    for node in graph.node:
        inner = (each for subgraph in subgraphs(node) for each in all_nodes(subgraph))
        drawing = (each for each in (node, *inner) if _draws(each, off))
        if any(dropout or "Dropout" not in each.op_type for each in drawing) or reached & reads(node):
            reached.update(node.output)
    return _outputs_among(reached, graph)
