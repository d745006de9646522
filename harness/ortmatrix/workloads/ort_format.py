"""What can be read of a model in the .ort format without a runtime. The file is a FlatBuffer."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path

import onnx
from flatbuffers.number_types import Int32Flags, Int64Flags
from flatbuffers.table import Table

from ortmatrix.errors import InputError
from ortmatrix.workloads.graphs import reads

# The places of fields in upstream's ort.fbs.
SESSION_MODEL, MODEL_GRAPH, GRAPH_WEIGHTS, GRAPH_NODES, GRAPH_INPUTS, GRAPH_OUTPUTS = 1, 7, 0, 2, 5, 6
NAME, NODE_TYPE, NODE_INPUTS, NODE_OUTPUTS, NODE_ATTRIBUTES = 0, 5, 8, 9, 10
ATTRIBUTE_NUMBER, ATTRIBUTE_GRAPH, TENSOR_TYPE = 4, 7, 3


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


def outline(path: Path) -> onnx.ModelProto:
    """Its nodes, how they are joined, and the types of its weights."""
    with _reading(path):
        return onnx.ModelProto(graph=_outline(_graph(path)))


def _outline(graph: Table) -> onnx.GraphProto:
    nodes = [
        onnx.NodeProto(
            op_type=_text(node, NODE_TYPE),
            input=_texts(node, NODE_INPUTS),
            output=_texts(node, NODE_OUTPUTS),
            attribute=map(_attribute, _children(node, NODE_ATTRIBUTES)),
        )
        for node in _children(graph, GRAPH_NODES)
    ]
    # The file has them in the order in which the optimizer made them.
    makers = {name: at for at, node in enumerate(nodes) for name in node.output}
    order = TopologicalSorter(
        {at: [makers[name] for name in reads(node) if name in makers] for at, node in enumerate(nodes)}
    )
    return onnx.GraphProto(
        node=[nodes[at] for at in order.static_order()],
        initializer=[
            onnx.TensorProto(name=_text(each, NAME), data_type=each.GetSlot(4 + 2 * TENSOR_TYPE, 0, Int32Flags))
            for each in _children(graph, GRAPH_WEIGHTS)
        ],
        input=[onnx.ValueInfoProto(name=name) for name in _texts(graph, GRAPH_INPUTS)],
        output=[onnx.ValueInfoProto(name=name) for name in _texts(graph, GRAPH_OUTPUTS)],
    )


def _attribute(table: Table) -> onnx.AttributeProto:
    """Anything but a graph is read as a whole number."""
    if _offset(table, ATTRIBUTE_GRAPH):
        return onnx.helper.make_attribute(_text(table, NAME), _outline(_child(table, ATTRIBUTE_GRAPH)))
    return onnx.helper.make_attribute(_text(table, NAME), table.GetSlot(4 + 2 * ATTRIBUTE_NUMBER, 0, Int64Flags))


def _text(table: Table, field: int) -> str:
    return str(table.String(table.Pos + _offset(table, field)).decode())


def _texts(table: Table, field: int) -> list[str]:
    return [table.String(place).decode() for place in _places(table, field)]


def _places(table: Table, field: int) -> range:
    """Of a vector's items."""
    offset = _offset(table, field)
    return range(table.Vector(offset), table.Vector(offset) + 4 * table.VectorLen(offset), 4) if offset else range(0)


def _children(table: Table, field: int) -> list[Table]:
    return [Table(table.Bytes, table.Indirect(place)) for place in _places(table, field)]


def _names(path: Path, field: int) -> list[str]:
    with _reading(path):
        return _texts(_graph(path), field)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (struct.error, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut off or damaged", "Convert it again from its .onnx file.") from error
