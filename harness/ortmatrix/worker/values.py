"""Named inputs or outputs in one file: a line of JSON, then the tensors' bytes.

A tensor is {"type": ONNX's number, "shape": [...], "data": bytes}, or has "strings" instead of "data".
A sequence is a list, a map is the list of its keys and its values, and a missing optional is None.
"""

from __future__ import annotations

import json
from typing import Any, Dict

Values = Dict[str, Any]

FLOAT, INT64, STRING = 1, 7, 8
# ONNX's number for each type: its name in ORT, and its bits.
TYPES = {
    1: ("float", 32),
    2: ("uint8", 8),
    3: ("int8", 8),
    4: ("uint16", 16),
    5: ("int16", 16),
    6: ("int32", 32),
    7: ("int64", 64),
    8: ("string", 0),
    9: ("bool", 8),
    10: ("float16", 16),
    11: ("double", 64),
    12: ("uint32", 32),
    13: ("uint64", 64),
    16: ("bfloat16", 16),
    17: ("float8e4m3fn", 8),
    18: ("float8e4m3fnuz", 8),
    19: ("float8e5m2", 8),
    20: ("float8e5m2fnuz", 8),
    21: ("uint4", 4),
    22: ("int4", 4),
}


def byte_count(kind: int, elements: int) -> int:
    if kind not in TYPES:
        raise NotImplementedError(f"ortmatrix cannot read a tensor of ONNX type {kind}")
    return (TYPES[kind][1] * elements + 7) // 8


def copied(values: Values) -> Values:
    """In new objects, as a service's requests come."""

    def copy(tensor: dict[str, Any]) -> dict[str, Any]:
        if tensor["type"] == STRING:
            return {**tensor, "strings": [each.encode().decode() for each in tensor["strings"]]}
        return {**tensor, "data": bytearray(tensor["data"])}

    return {name: copy(tensor) for name, tensor in values.items()}


def write_values(path: str, values: Values) -> None:
    chunks: list[bytes] = []

    def place(data: bytes) -> list[int]:
        chunks.append(data)
        return [sum(map(len, chunks)) - len(data), len(data)]

    header = json.dumps(values, default=place)
    with open(path, "wb") as file:
        file.writelines([header.encode(), b"\n", *chunks])


def read_values(path: str) -> Values:
    with open(path, "rb") as file:
        header = file.readline()

        def load(value: dict[str, Any]) -> dict[str, Any]:
            if isinstance(value.get("type"), int) and "data" in value:
                offset, size = value["data"]
                file.seek(len(header) + offset)
                value["data"] = bytearray(size)
                file.readinto(value["data"])
            return value

        return dict(json.loads(header, object_hook=load))
