"""Converts between stored values and NumPy, for the harness and for binaries that bring it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .values import STRING, TYPES

_NUMPY_NAMES = {"float": "float32", "double": "float64"}
DTYPES = {kind: np.dtype(_NUMPY_NAMES.get(name, name)) for kind, (name, _) in TYPES.items() if kind < 14 and kind != 8}
_KINDS = {dtype: kind for kind, dtype in DTYPES.items()}


def fits_an_array(value: Any) -> bool:
    """A sequence does not, nor a tensor of a type that NumPy lacks."""
    return isinstance(value, dict) and value["type"] in (*DTYPES, STRING)


def to_array(tensor: dict[str, Any]) -> Any:
    if tensor["type"] == STRING:
        return np.array(tensor["strings"], dtype=object).reshape(tensor["shape"])
    return np.frombuffer(tensor["data"], DTYPES[tensor["type"]]).reshape(tensor["shape"])


def to_value(thing: Any) -> Any:
    if thing is None:
        return None
    if isinstance(thing, dict):
        keys = sorted(thing)
        return [to_value(np.array(keys)), to_value(np.array([thing[key] for key in keys], np.float32))]
    if isinstance(thing, (list, tuple)):
        return [to_value(item) for item in thing]
    array = np.asarray(thing)
    if array.dtype.kind in "OU":
        return {"type": STRING, "shape": list(array.shape), "strings": [str(item) for item in array.flat]}
    return {"type": _KINDS[array.dtype], "shape": list(array.shape), "data": array.ravel().view("uint8").data}
