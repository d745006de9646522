"""Whether two binaries gave the same answer."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from ortmatrix.plan.sweeps import show_shape
from ortmatrix.records import Divergence
from ortmatrix.worker.arrays import DTYPES, to_array, to_value
from ortmatrix.worker.values import STRING, TYPES, Values
from ortmatrix.workloads.precision import HALF_TOLERANCE, HALF_TYPES, QUANTIZED_TOLERANCE


@dataclass(frozen=True)
class Tolerance:
    largest: float  # max|a-b| / max|a|
    chosen: bool = False  # by the user, so that nothing widens it

    def at_least(self, largest: float) -> "Tolerance":
        return self if self.chosen else Tolerance(max(self.largest, largest))


def first_difference(
    ours: Values, theirs: Values, tolerance: Tolerance, ignore: Collection[str] = ()
) -> Divergence | None:
    """The first output of the baseline's (`theirs`) that ours does not match, with the others that do not."""
    compared = (
        (name, _difference(ours.get(name), value, tolerance)) for name, value in theirs.items() if name not in ignore
    )
    differing = {name: found for name, found in compared if found}
    for name, (difference, detail) in differing.items():
        others = {other: found[1] for other, found in differing.items() if other != name}
        return Divergence(output=name, difference=difference, detail=detail, other_outputs=others)
    return None


def largest_error(ours: Values, theirs: Values, ignore: Collection[str] = ()) -> float | None:
    """Over all outputs, however small. None where a number cannot say how they differ."""
    exact = Tolerance(0, chosen=True)
    found = [_difference(ours.get(name), value, exact) for name, value in theirs.items() if name not in ignore]
    errors = [error for error, _ in filter(None, found)]
    return None if None in errors else max(filter(None, errors), default=0.0)


def as_those_of(ours: Values, theirs: Values) -> Values | None:
    """One model's outputs, under the names and with the float types of another's. None where they do not pair up."""
    if not set(theirs) <= set(ours):
        if len(ours) != len(theirs):
            return None
        ours = dict(zip(theirs, ours.values(), strict=True))
    return {name: _as_type_of(ours[name], value) for name, value in theirs.items()}


def _as_type_of(ours: Any, theirs: Any) -> Any:
    kinds = [DTYPES.get(each["type"]) if isinstance(each, dict) else None for each in (ours, theirs)]
    both_floats = all(kind is not None and kind.kind == "f" for kind in kinds)
    return to_value(to_array(ours).astype(kinds[1])) if both_floats else ours


def empty_outputs(outputs: Values) -> list[str]:
    return [name for name, value in outputs.items() if isinstance(value, dict) and 0 in value["shape"]]


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        return f"{TYPES[value['type']][0]} {show_shape(value['shape'])}"
    return "nothing" if value is None else f"a sequence of {len(value)}"


def _difference(ours: Any, theirs: Any, tolerance: Tolerance) -> tuple[float | None, str] | None:
    if _describe(ours) != _describe(theirs):
        return None, f"{_describe(ours)} against {_describe(theirs)}"
    if isinstance(theirs, list):
        items = filter(None, (_difference(*pair, tolerance) for pair in zip(ours, theirs, strict=True)))
        return max(items, key=lambda item: item[0] or math.inf, default=None)
    if ours == theirs:
        return None
    if theirs["type"] == STRING:
        count = sum(a != b for a, b in zip(ours["strings"], theirs["strings"], strict=True))
        return None, f"{count} of {len(theirs['strings'])} strings differ"
    a, b = _numbers(theirs), _numbers(ours)
    lenient = tolerance.chosen or tolerance.largest >= QUANTIZED_TOLERANCE
    quantized = lenient and a.dtype.kind in "iu" and a.dtype.itemsize <= 2
    if a.dtype.kind != "f" and not quantized:
        # Classes, indices and counts are equal or not.
        found = _numeric_difference(a.astype("float64"), b.astype("float64"), -1)
        return found and found[0], f"{int(np.sum(a != b))} of {a.size} values changed"
    if theirs["type"] in HALF_TYPES:
        tolerance = tolerance.at_least(HALF_TOLERANCE)
    return _numeric_difference(a.astype("float64"), b.astype("float64"), tolerance.largest)


def _numbers(tensor: dict[str, Any]) -> Any:
    if tensor["type"] in DTYPES:
        return to_array(tensor).ravel()
    if TYPES[tensor["type"]][1] < 8:
        return np.frombuffer(tensor["data"], "uint8")
    return np.frombuffer(tensor["data"], onnx.helper.tensor_dtype_to_np_dtype(tensor["type"])).astype("float32")


def _numeric_difference(a: Any, b: Any, tolerance: float) -> tuple[float | None, str] | None:
    finite = np.isfinite(a) & np.isfinite(b)
    unlike = int(np.sum(~finite & (a != b) & ~(np.isnan(a) & np.isnan(b))))
    if unlike:
        return None, f"{unlike} of {a.size} values are NaN or infinite on one side only"
    gap = float(np.max(np.abs(a[finite] - b[finite]), initial=0))
    scale = float(np.max(np.abs(a[finite]), initial=0)) or float(np.max(np.abs(b[finite]), initial=0))
    relative = gap / scale if gap else 0.0
    if relative <= tolerance:
        return None
    detail = f"by up to {gap:.3g}, which is {relative:.3g} of the baseline's largest value"
    return relative if math.isfinite(relative) else None, detail
