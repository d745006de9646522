"""Cuts within an If, a Loop or a Scan."""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.cutting.cut import without_the_unused
from ortmatrix.workloads.graphs import all_graphs, all_nodes, attribute, keep, subgraphs, upstream_of


def lifted(case: Case, name: str) -> Case | None:
    """The branch that this If takes, or the first round of this Loop, which is the case's only node."""
    node, known = case.nodes[name], case.arrays | {each.name: each for each in case.graph.initializer}
    piece = case.copy()
    if node.op_type == "If" and (condition := known.get(node.input[0])) is not None:
        taken = (case.array(condition) if isinstance(condition, onnx.TensorProto) else condition).all()
        inner, fed = attribute(node, "then_branch" if taken else "else_branch", None), []
    elif node.op_type == "Loop":
        inner = attribute(node, "body", None)
        count, going, *carried = (each.name for each in inner.input)
        piece.graph.initializer.extend(
            map(numpy_helper.from_array, (np.array(0, "int64"), np.array(True)), (count, going))
        )
        fed = [
            helper.make_node("Identity", [outer], [own], f"fed-{own}")
            for outer, own in zip(node.input[2:], carried, strict=True)
        ]
    else:
        return None
    for field in ("node", "output"):
        piece.graph.ClearField(field)
    piece.graph.node.extend([*fed, *inner.node])
    piece.graph.initializer.extend(inner.initializer)
    made = {name for each in inner.node for name in each.output}
    piece.graph.output.extend(onnx.ValueInfoProto(name=each.name) for each in inner.output if each.name in made)
    return without_the_unused(piece) if piece.graph.output else None


def inner_nodes(case: Case) -> list[str]:
    """Those that could hand their first input on in place of their work."""
    inner = (each for node in case.graph.node for graph in subgraphs(node) for each in all_nodes(graph))
    return [each.name for each in inner if each.input and len(each.output) == 1 and each.op_type != "Identity"]


def bypassed(case: Case, kept: Collection[str]) -> Case:
    """The other inner nodes do so."""
    piece, dropped = case.copy(), set(inner_nodes(case)) - set(kept)
    for graph in list(all_graphs(piece.graph))[1:]:
        returned, instead = [each.name for each in graph.output], dict[str, str]()
        for node in (node for node in graph.node if node.name in dropped):
            first = instead.get(node.input[0], node.input[0])
            instead |= {} if node.output[0] in returned else {node.output[0]: first}
            node.CopyFrom(helper.make_node("Identity", [first], node.output, node.name))
        for node in all_nodes(graph):
            node.input[:] = [instead.get(name, name) for name in node.input]
    for graph in reversed(list(all_graphs(piece.graph))[1:]):
        _keep_only(graph, upstream_of(graph, [each.name for each in graph.output]))
    return without_the_unused(piece)


def _keep_only(graph: onnx.GraphProto, values: set[str]) -> None:
    keep(graph.node, lambda node: values & {*node.output})
    keep(graph.initializer, lambda tensor: tensor.name in values)
