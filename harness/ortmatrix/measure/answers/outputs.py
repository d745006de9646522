"""Sets two steps' outputs against each other, whatever their types."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from ortmatrix.measure.answers.numbers import Difference, Tolerance, of_labels, of_measurements
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.records import Divergence
from ortmatrix.worker.arrays import DTYPES, to_array, to_value
from ortmatrix.worker.values import STRING, TYPES, Values
from ortmatrix.workloads.precision import HALF_TOLERANCE, HALF_TYPES

EMPTY, NOT_FINITE, PADDING, CONSTANT = "empty", "NaN or infinite", "all 0 or -1", "one value throughout"


def differences(ours: Values, theirs: Values, tolerance_of: Callable[[str], Tolerance]) -> dict[str, Difference]:
    """For each of the baseline's outputs, which are `theirs`."""
    return {name: _difference(ours.get(name), value, tolerance_of(name)) for name, value in theirs.items()}


def divergence(found: Mapping[str, Difference]) -> Divergence | None:
    """The first output that differs, with the others that do."""
    differing = {name: each for name, each in found.items() if each.detail}
    for name, (error, detail) in differing.items():
        others = {other: each.detail for other, each in differing.items() if other != name}
        return Divergence(output=name, difference=error, detail=detail, other_outputs=others)
    return None


def largest_error(found: Mapping[str, Difference]) -> float | None:
    errors = [each.error for each in found.values()]
    return None if None in errors or not errors else max(filter(None, errors), default=0.0)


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
    return to_value(to_array(ours).astype(kinds[1], copy=False)) if both_floats else ours


def blank_outputs(outputs: Values, fixed: Collection[str] = ()) -> dict[str, str]:
    """Those that two binaries would give alike whatever they had computed, and what each holds."""
    found = {name: "the same for any values" if name in fixed else _blankness(value) for name, value in outputs.items()}
    # Beside scores that are NaN or boxes that are not there, a constant is what a model falls back to.
    suspect = {EMPTY, NOT_FINITE} & set(found.values())
    return {name: how for name, how in found.items() if how and (how != CONSTANT or suspect)}


def _blankness(value: Any) -> str | None:
    if not isinstance(value, dict):
        # A map is its keys and its values, and its keys say nothing.
        is_map = value and len(value) == 2 and all(isinstance(each, dict) for each in value) and _keys(*value)
        inner = [_blankness(item) for item in (value[1:] if is_map else value or [])]
        return (
            max(filter(None, inner), key=[EMPTY, NOT_FINITE, PADDING, CONSTANT].index, default=EMPTY)
            if all(inner)
            else None
        )
    if value["type"] == STRING:
        return EMPTY if not any(value["strings"]) else CONSTANT if len(set(value["strings"])) == 1 else None
    numbers = _numbers(value)
    finite = np.isfinite(numbers)
    if not finite.any():
        return NOT_FINITE if numbers.size else EMPTY
    first = numbers.flat[finite.argmax()]
    low, high = numbers.min(where=finite, initial=first), numbers.max(where=finite, initial=first)
    if low != high:
        return None
    return NOT_FINITE if np.isnan(numbers).any() else PADDING if float(low) in (0, -1) else CONSTANT


def _keys(keys: dict[str, Any], values: dict[str, Any]) -> bool:
    return bool(keys["type"] != values["type"] and keys["shape"] == values["shape"])


def shape_of(value: Any) -> str:
    if isinstance(value, dict):
        return f"{TYPES[value['type']][0]} {show_shape(value['shape'])}"
    return "nothing" if value is None else f"a sequence of {len(value)}"


def _difference(ours: Any, theirs: Any, tolerance: Tolerance) -> Difference:
    if shape_of(ours) != shape_of(theirs):
        return Difference(None, f"{shape_of(ours)} against {shape_of(theirs)}")
    if ours == theirs:
        return Difference(0.0)
    if isinstance(theirs, list):
        items = (_difference(*pair, tolerance) for pair in zip(ours, theirs, strict=True))
        return max(items, key=lambda each: each.severity)
    if theirs["type"] == STRING:
        count = sum(a != b for a, b in zip(ours["strings"], theirs["strings"], strict=True))
        return Difference(None, f"{count} of {len(theirs['strings'])} strings differ")
    a, b = _numbers(ours), _numbers(theirs)
    narrow = b.dtype.kind in "iu" and b.dtype.itemsize <= 2
    if b.dtype.kind != "f" and not (narrow and (tolerance.quantized or tolerance.chosen)):
        return of_labels(a, b)
    if theirs["type"] in HALF_TYPES:
        tolerance = replace(tolerance.at_least(HALF_TOLERANCE), coarse=True)
    # NumPy has no type for the other floats, so nothing says how many bits their whole numbers have to spare.
    return of_measurements(
        a, b, tolerance, b.dtype.kind == "f" and theirs["type"] in DTYPES and not tolerance.quantized
    )


def _numbers(tensor: dict[str, Any]) -> Any:
    if tensor["type"] in DTYPES:
        return np.atleast_1d(to_array(tensor))
    if TYPES[tensor["type"]][1] < 8:
        return np.frombuffer(tensor["data"], "uint8")
    numbers = np.frombuffer(tensor["data"], onnx.helper.tensor_dtype_to_np_dtype(tensor["type"]))
    return numbers.astype("float32").reshape(tensor["shape"] or [1])
