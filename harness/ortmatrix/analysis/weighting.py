"""The estimate for rows that stop early, in which calm sets count for more. docs/method.md gives the reasons."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ortmatrix.analysis.statistics import FEWEST_SETS_TO_TRIM, Estimate, estimate, middle_half, trimmed_variance
from ortmatrix.records import Ending

FEWEST_ROUNDS = 6  # with fewer, a set cannot tell how calm it was
DAMPING = 0.5  # of the median variance, added to each: a set may look calm by luck
SMALLEST_VARIANCE = 1e-6
OUTLIER = 6  # in standard deviations
MEDIAN_DEVIATION = 0.6745  # of a normal distribution


def set_variance(ours: Any, theirs: Any, threads: int) -> float:
    """Of `set_log_ratio`, as far as the set's own rounds show it. NaN where they do not."""
    if threads > 1 or len(ours) != len(theirs) or len(ours) < FEWEST_ROUNDS:
        return math.nan
    differences = np.sort(ours - theirs)
    return trimmed_variance(differences, middle_half(differences))


def weighted_estimate(
    log_ratios: Sequence[float], variances: Sequence[float], comparisons: int, ended_by: Ending | None
) -> Estimate | None:
    """A random-effects mean. Its error comes from the scatter between sets, so a wrong weight cannot hide any."""
    ratios, within = np.array(log_ratios), np.array(variances)
    if len(ratios) < 2 or np.isnan(within).mean() >= 0.5:
        return estimate(log_ratios, comparisons, ended_by)
    within = np.nan_to_num(within, nan=np.nanmax(within))
    if len(ratios) >= FEWEST_SETS_TO_TRIM:  # a process that was calm, but had a bad memory layout
        distances = np.abs(ratios - np.median(ratios))
        usual = distances <= OUTLIER * np.hypot(np.median(distances) / MEDIAN_DEVIATION, np.sqrt(within))
        ratios, within = ratios[usual], within[usual]
    least_spread = 1 / math.sqrt(np.mean(1 / (within + SMALLEST_VARIANCE)))
    within += DAMPING * np.median(within) + SMALLEST_VARIANCE
    between = max(ratios.var(ddof=1) - within.mean(), 0)
    weights = 1 / (within + between)
    weights /= weights.sum()
    mean = float(weights @ ratios)
    error = math.sqrt(np.sum((weights * (ratios - mean)) ** 2 / (1 - weights)))
    sets = len(ratios)
    return Estimate(
        mean, error * math.sqrt(sets), sets, comparisons, ended_by=ended_by, trimmed=False, least_spread=least_spread
    )
