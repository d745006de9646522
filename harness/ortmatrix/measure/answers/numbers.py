"""How far apart two tensors of numbers are. docs/models.md has the rule."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ortmatrix.measure.answers.scales import chunks, parts

SMALLEST_SCALE = 0.01  # of 1, or of a smaller tensor's largest value: what cancels out is never exactly 0
FEWEST_VALUES = 8  # that can show a spread, or a share
LOST_SHARE = 0.2  # rounding in int8 moves about 5% of an embedding's values by half their size
RESOLUTIONS = {8: 1e-12, 4: 3e-6}  # by the bytes of a float: how finely a computation in it is rounded
COARSE_RESOLUTION = 3e-3
WHOLE_BY_CHANCE = 16  # bits after the point that must all be 0


@dataclass(frozen=True)
class Tolerance:
    largest: float
    chosen: bool = False  # by the user, so that nothing widens it
    coarse: bool = False  # it is computed through float16, or through a quantized operator
    quantized: bool = False  # its whole numbers are measurements
    labels: bool = False  # the graph shows that they are not

    def at_least(self, largest: float) -> "Tolerance":
        return self if self.chosen else replace(self, largest=max(self.largest, largest))


class Difference(NamedTuple):
    error: float | None  # None where no number can say it
    detail: str = ""  # empty within the tolerance

    @property
    def severity(self) -> tuple[bool, float]:
        return bool(self.detail), math.inf if self.error is None else self.error


def of_labels(ours: Any, theirs: Any) -> Difference:
    """Classes, indices and counts are equal or not."""
    largest = max(abs(float(each)) for each in (theirs.min(), theirs.max()))
    error = _largest_gap(ours, theirs, np.ones(theirs.shape, bool)) / largest if largest else 1.0
    return Difference(error, f"{np.count_nonzero(ours != theirs)} of {theirs.size} values changed")


def of_measurements(ours: Any, theirs: Any, tolerance: Tolerance, may_hold_labels: bool) -> Difference:
    unlike = sum(
        np.count_nonzero(~(np.isfinite(a) & np.isfinite(b)) & (a != b) & ~(np.isnan(a) & np.isnan(b)))
        for a, b in chunks(ours, theirs)
    )
    if unlike:
        return Difference(None, f"{unlike} of {theirs.size} values are NaN or infinite on one side only")
    unit = min(_bounds(theirs, np.isfinite(theirs))[1], 1)
    found = [_of_part(ours, theirs, part, tolerance, unit * SMALLEST_SCALE) for part in parts(ours, theirs)]
    worst = max(found, key=lambda each: each.severity)
    if may_hold_labels and worst.error and (changed := _changed_labels(ours, theirs, tolerance.labels)):
        return Difference(worst.error, worst.detail or f"{changed} of {theirs.size} values changed")
    return worst


def _of_part(ours: Any, theirs: Any, part: Any, tolerance: Tolerance, smallest: float) -> Difference:
    gap, count = _largest_gap(ours, theirs, part), np.count_nonzero(part)
    if not gap:
        return Difference(0.0)
    spread, largest = _bounds(theirs, part)
    scale = max(largest, smallest) if smallest else _bounds(ours, part)[1]
    if count >= FEWEST_VALUES and largest > max(4 * spread, 2) and spread:
        # What all values have in common says nothing, but it does set how finely they are rounded.
        resolution = COARSE_RESOLUTION if tolerance.coarse else RESOLUTIONS.get(theirs.itemsize, COARSE_RESOLUTION)
        scale = max(spread, largest * resolution / max(tolerance.largest, resolution))
    error = min(gap / scale, sys.float_info.max)
    if error > tolerance.largest:
        among = "" if count == part.size else f"in {count} of its {part.size} values "
        return Difference(error, f"{among}by up to {gap:.3g}, which is {error:.2g} of their scale")
    # Where sizes shade into each other there is no gap to split at, and the large ones would still hide the small.
    lost = 0 if tolerance.chosen else _lost(ours, theirs, part, smallest * tolerance.largest)
    if lost >= max(FEWEST_VALUES, LOST_SHARE * count):
        return Difference(error, f"{lost} of {part.size} values changed by more than half their size")
    return Difference(error)


def _bounds(values: Any, part: Any) -> tuple[float, float]:
    """Their spread, and their largest size."""
    if not part.any():
        return 0.0, 0.0
    first = values.flat[part.argmax()]
    low, high = float(values.min(where=part, initial=first)), float(values.max(where=part, initial=first))
    return high - low, max(high, -low)


def _largest_gap(ours: Any, theirs: Any, part: Any) -> float:
    gaps = (np.subtract(a[within], b[within], dtype="float64") for a, b, within in chunks(ours, theirs, part))
    with np.errstate(over="ignore"):
        return max(float(np.abs(each).max(initial=0)) for each in gaps)


def _lost(ours: Any, theirs: Any, part: Any, negligible: float) -> int:
    pairs = ((a[within].astype(float), b[within].astype(float)) for a, b, within in chunks(ours, theirs, part))
    return sum(int(np.sum(np.abs(a - b) > np.maximum(abs(a), abs(b)) / 2 + negligible)) for a, b in pairs)


def _changed_labels(ours: Any, theirs: Any, known: bool) -> int:
    """In the slices that hold only whole numbers on both sides, as a detector's column of classes does."""
    whole, spare_bits = np.zeros(theirs.shape, bool), np.zeros(theirs.shape, "int8")
    for a, b, is_whole, bits in chunks(ours, theirs, whole, spare_bits):
        is_whole[:] = (a == np.rint(a)) & (b == np.rint(b))
        # A large float is whole for want of bits. Only the values that changed are evidence.
        changed = is_whole & (a != b)
        bits[changed] = np.maximum(np.finfo(b.dtype).nmant - np.frexp(np.maximum(abs(a), abs(b))[changed])[1], 0)
    for axis in (None, *range(theirs.ndim)):
        others = tuple(other for other in range(theirs.ndim) if other != axis)
        labels = whole.all(others, keepdims=True) & (
            spare_bits.sum(others, keepdims=True) >= (0 if known else WHOLE_BY_CHANCE)
        )
        if count := np.count_nonzero(labels & (ours != theirs)):
            return int(count)
    return 0
