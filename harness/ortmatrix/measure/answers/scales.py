"""Splits a tensor into parts of unlike size, such as a mask and its logits, or boxes and their scores."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

CHUNK = 1 << 20  # elements that are worked on at once, so that a large output needs little more memory than itself
LEVELS_PER_OCTAVE, ZERO = 2, 0
LEVEL_OF_ONE = 2200  # so that every float64 but 0 has a positive level
SMALLEST_GAP = 4  # in levels: a factor of four
STRAY_SHARE = 0.05  # of the smaller part: so many may lie within the gap
MOST_SPLITS = 4
Sides = tuple[Any, Any]


def chunks(*arrays: Any) -> Iterator[list[Any]]:
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, len(flat[0]), CHUNK):
        yield [each[start : start + CHUNK] for each in flat]


def parts(a: Any, b: Any) -> Iterator[Any]:
    """Masks that cover each element once that is finite on both sides."""
    levels, finite = np.zeros(a.shape, "int16"), np.zeros(a.shape, bool)
    for ours, theirs, level, usable in chunks(a, b, levels, finite):
        size = np.maximum(np.abs(ours, dtype="float64"), np.abs(theirs, dtype="float64"))
        usable[:] = np.isfinite(size)
        sized = usable & (size > 0)
        level[sized] = np.ceil(np.log2(size[sized]) * LEVELS_PER_OCTAVE) + LEVEL_OF_ONE
    return _parts((a, b), levels, finite, MOST_SPLITS)


def _parts(sides: Sides, levels: Any, part: Any, splits: int) -> Iterator[Any]:
    # Small probabilities are the tail of the large ones, and are known only as exactly as those.
    small = levels.max(where=part, initial=0) <= LEVEL_OF_ONE + 1
    probabilities = small and all(each.min(where=part, initial=0) >= 0 for each in sides)
    if splits and not probabilities:
        for view in _views(levels, part):
            if (edge := _gap(view, sides, levels, part)) is not None:
                yield from _parts(sides, levels, part & (view > edge), splits - 1)
                yield from _parts(sides, levels, part & (view <= edge), splits - 1)
                return
    yield part


def _views(levels: Any, part: Any) -> Iterator[Any]:
    """The level of each slice along each axis, and last that of each element, which needs no layout."""
    long = [axis for axis, size in enumerate(levels.shape) if size > 1]
    for axis in sorted(long, key=levels.shape.__getitem__) if long[1:] else ():
        others = tuple(other for other in range(levels.ndim) if other != axis)
        yield levels.max(others, where=part, initial=ZERO, keepdims=True)
    yield levels


def _gap(view: Any, sides: Sides, levels: Any, part: Any) -> int | None:
    """A level above which the view is nearly empty for a stretch, too long a one to be so by chance."""
    counts = np.zeros(2 * LEVEL_OF_ONE + SMALLEST_GAP, "int64")
    for level, within in chunks(view, part if view is levels else view > ZERO):
        counts += np.bincount(level[within], minlength=len(counts))
    counts[ZERO] = 0
    up_to, total = counts.cumsum(), int(counts.sum())
    for edge in reversed(np.flatnonzero(counts)[:-1].tolist()):
        strays = STRAY_SHARE * min(up_to[edge], total - up_to[edge + SMALLEST_GAP])
        width = int(np.searchsorted(up_to, up_to[edge] + strays, "right")) - edge - 1
        # Of n values of one kind, the k smallest lie g times below the rest about n / g**k of the time.
        if width >= SMALLEST_GAP:
            evidence = (
                max(_distinct(each, part & (view <= edge)) for each in sides)
                * (width - SMALLEST_GAP + 1)
                / LEVELS_PER_OCTAVE
            )
            if evidence >= math.log2(4 * max(total, 5)):
                return int(edge)
    return None


def _distinct(values: Any, part: Any) -> int:
    """At least so many. A 0 is no sign of a small scale."""
    return max(int(np.count_nonzero(np.unique(some[within]))) for some, within in chunks(values, part))
