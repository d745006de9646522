"""Finds the few examples on which a row loses more time than on the rest. A short timing may never reach them."""

from collections.abc import Callable
from typing import Any

import numpy as np

STANDS_OUT, MOST_TRIED, TRIES = 1.5, 20, 2


def slow_example(ours: Any, theirs: Any, again: Callable[[int], tuple[float, float]], threshold: float) -> int | None:
    """The worst, if together they add more than the threshold. A check's times are rough, so each is taken `again`."""
    usual = float(np.median(ours / theirs))
    added, material = ours - usual * theirs, theirs.sum() * threshold / 100
    suspects = np.flatnonzero((ours > STANDS_OUT * usual * theirs) | (added > material / 2))
    tried = sorted(suspects.tolist(), key=lambda number: -added[number])[:MOST_TRIED]
    found = {}
    for number in tried:
        own, other = np.min([again(number) for _ in range(TRIES)], axis=0)
        found[number] = own - usual * other
    # Those that were not tried count as the mildest that was.
    rest = max(found[tried[-1]], 0) * (len(suspects) - len(tried)) if tried else 0
    return max(found, key=found.__getitem__) if sum(found.values()) + rest > material else None
