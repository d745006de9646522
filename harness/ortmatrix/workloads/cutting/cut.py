"""Cuts some nodes out of a case, and feeds them the values that they really got."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import onnx
from onnx import helper, numpy_helper

from ortmatrix.worker.arrays import fits_an_array, to_array
from ortmatrix.worker.values import Values
from ortmatrix.workloads.cutting.anonymous import GRAPH_NAME
from ortmatrix.workloads.cutting.case import Case, declared
from ortmatrix.workloads.graphs import reads, strip_unused_opsets

Evaluate = Callable[[Case], Values]  # gives a case's outputs


def cut(case: Case, kept: Collection[str], evaluate: Evaluate) -> Case:
    """A value that cannot be fed, such as a sequence, brings its node along."""
    kept, values, varying = set(kept), dict[str, Any](), _varying(case)
    # As a float, a quantized weight would take other kernels and optimizers.
    weights = {node.output[0] for node in case.graph.node if node.op_type == "DequantizeLinear"} - varying
    while needed := sorted(_crossing(case, kept) - values.keys()):
        values |= evaluate(_with_nodes(case, case.needed_for(needed), needed))
        kept |= {case.makers[name] for name in needed if name in weights or not fits_an_array(values[name])}
    nodes = [node for name, node in case.nodes.items() if name in kept]
    read, returned = {name for node in nodes for name in reads(node)}, {each.name for each in case.graph.output}
    # What the rest of the model read stays an output, or it might be fused away.
    returned |= {name for each, node in case.nodes.items() if each not in kept for name in reads(node)}
    outputs = [name for node in nodes for name in node.output if name in returned]
    outputs += [node.output[0] for node in nodes if not (read | returned) & {*node.output}]
    piece = _with_nodes(case, kept, outputs)
    for name in sorted(_crossing(case, kept)):
        array = to_array(values[name])
        if name in varying:
            piece.arrays[name] = array
            piece.graph.input.append(_as_open_as_it_was(case, name, array))
        else:
            piece.graph.initializer.append(numpy_helper.from_array(array, name))
    return piece


def _crossing(case: Case, kept: Collection[str]) -> set[str]:
    read = {name for each in kept for name in reads(case.nodes[each])}
    return {name for name in read & case.makers.keys() if case.makers[name] not in kept}


def _varying(case: Case) -> set[str]:
    """What the inputs reach. The rest is constant, which kernels and optimizers make use of."""
    reached = set(case.arrays)
    for node in case.graph.node:
        reached.update(node.output if reached & reads(node) else ())
    return reached


def _with_nodes(case: Case, kept: Collection[str], outputs: Sequence[str]) -> Case:
    model = onnx.ModelProto(ir_version=case.model.ir_version, opset_import=case.model.opset_import)
    graph, whole = model.graph, case.graph
    graph.name = GRAPH_NAME
    graph.node.extend(node for name, node in case.nodes.items() if name in kept)
    read = {name for node in graph.node for name in reads(node)}
    graph.input.extend(each for each in whole.input if each.name in read)
    graph.initializer.extend(each for each in whole.initializer if each.name in read)
    graph.sparse_initializer.extend(each for each in whole.sparse_initializer if each.values.name in read)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    strip_unused_opsets(model)
    return Case(model, {name: each for name, each in case.arrays.items() if name in read}, case.folder)


def _as_open_as_it_was(case: Case, name: str, array: Any) -> onnx.ValueInfoProto:
    """An optimizer may act only on sizes that it knows, or only on those that it does not."""
    value, inferred = declared(name, array), _open_sizes(case).get(name, [])
    for dim, is_open in zip(value.type.tensor_type.shape.dim, inferred, strict=False):
        if is_open:
            dim.Clear()
    return value


@functools.lru_cache(maxsize=1)
def _open_sizes(case: Case) -> dict[str, list[bool]]:
    def are_open(value: onnx.ValueInfoProto) -> list[bool]:
        return [not dim.HasField("dim_value") for dim in value.type.tensor_type.shape.dim]

    if not any(any(are_open(each)) for each in case.graph.input):
        return {}
    return {each.name: are_open(each) for each in onnx.shape_inference.infer_shapes(case.model).graph.value_info}


def with_types(case: Case, outputs: Values) -> Case:
    """ORT works out the types of outputs, but other tools want them declared."""
    piece = case.copy()
    for value in (each for each in piece.graph.output if not each.HasField("type")):
        if isinstance(tensor := outputs.get(value.name), dict):
            value.CopyFrom(helper.make_tensor_value_info(value.name, tensor["type"], [None] * len(tensor["shape"])))
    return piece


def without_the_unused(case: Case) -> Case:
    outputs = [each.name for each in case.graph.output]
    return _with_nodes(case, case.needed_for(outputs), outputs)
