"""What can be read of a model in the .ort format without a runtime. The file is a FlatBuffer."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flatbuffers.number_types import Int32Flags
from flatbuffers.table import Table

from ortmatrix.errors import InputError

# The places of fields in upstream's ort.fbs.
SESSION_MODEL, MODEL_GRAPH, GRAPH_WEIGHTS, GRAPH_NODES, GRAPH_INPUTS, GRAPH_OUTPUTS = 1, 7, 0, 2, 5, 6
NODE_TYPE, NODE_ATTRIBUTES, ATTRIBUTE_GRAPH, TENSOR_TYPE = 5, 10, 7, 3


def _offset(table: Table, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _child(table: Table, field: int) -> Table:
    return Table(table.Bytes, table.Indirect(table.Pos + _offset(table, field)))


def _graph(path: Path) -> Table:
    data = path.read_bytes()
    return _child(_child(Table(data, struct.unpack_from("<I", data)[0]), SESSION_MODEL), MODEL_GRAPH)


def input_names(path: Path) -> list[str]:
    return _names(path, GRAPH_INPUTS)


def output_names(path: Path) -> list[str]:
    return _names(path, GRAPH_OUTPUTS)


def operator_types(path: Path) -> set[str]:
    with _reading(path):
        nodes = [node for graph in _graphs(_graph(path)) for node in _children(graph, GRAPH_NODES)]
        return {node.String(node.Pos + _offset(node, NODE_TYPE)).decode() for node in nodes}


def weight_types(path: Path) -> set[int]:
    with _reading(path):
        weights = [each for graph in _graphs(_graph(path)) for each in _children(graph, GRAPH_WEIGHTS)]
        return {each.GetSlot(4 + 2 * TENSOR_TYPE, 0, Int32Flags) for each in weights}


def _graphs(graph: Table) -> list[Table]:
    attributes = (each for node in _children(graph, GRAPH_NODES) for each in _children(node, NODE_ATTRIBUTES))
    inner = (_child(each, ATTRIBUTE_GRAPH) for each in attributes if _offset(each, ATTRIBUTE_GRAPH))
    return [graph, *(each for subgraph in inner for each in _graphs(subgraph))]


def _places(table: Table, field: int) -> range:
    """Of a vector's items."""
    offset = _offset(table, field)
    return range(table.Vector(offset), table.Vector(offset) + 4 * table.VectorLen(offset), 4) if offset else range(0)


def _children(table: Table, field: int) -> list[Table]:
    return [Table(table.Bytes, table.Indirect(place)) for place in _places(table, field)]


def _names(path: Path, field: int) -> list[str]:
    with _reading(path):
        graph = _graph(path)
        return [graph.String(place).decode() for place in _places(graph, field)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (struct.error, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut off or damaged", "Convert it again from its .onnx file.") from error
