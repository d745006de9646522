"""What can be read of a model in the .ort format without a runtime. The file is a FlatBuffer."""

import struct
from pathlib import Path

from flatbuffers.table import Table

from ortmatrix.errors import InputError

# The places of fields in upstream's ort.fbs.
SESSION_MODEL, MODEL_GRAPH, GRAPH_INPUTS, GRAPH_OUTPUTS = 1, 7, 5, 6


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


def _names(path: Path, field: int) -> list[str]:
    try:
        graph = _graph(path)
        offset = _offset(graph, field)
        count = graph.VectorLen(offset) if offset else 0
        return [graph.String(graph.Vector(offset) + 4 * index).decode() for index in range(count)]
    except (struct.error, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut off or damaged", "Convert it again from its .onnx file.") from error
