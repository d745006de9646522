"""The estimator, its interval and the verdicts. docs/method.md gives the reasons."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Literal

from scipy.special import ndtri, stdtrit

Verdict = Literal["baseline", "same", "slower", "faster", "inconclusive"]
Interval = tuple[float, float]

RISK = 0.03  # that any interval of a run misses the truth. Stopping early takes the rest of 5%.
TRIMMED_SHARE = 0.2  # at each end
# What all sets share, such as where a file lies in the page cache, does not show in their spread.
NARROWEST_HALF_WIDTH = 0.002
LONGEST_SUGGESTION_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Estimate:
    log_ratio: float
    error: float  # the standard error, from how far the sets disagree
    sets: int
    freedom: float
    risk: float = RISK
    least_error: float = 0.0  # what single rounds show: a few sets may agree by luck

    @property
    def ratio(self) -> float:
        return math.exp(self.log_ratio)

    def half_width(self, growth: float = 1) -> float:
        """On the scale of logarithms, with `growth` times as many sets."""
        level, freedom = 1 - self.risk / 2, (self.freedom + 1) * growth - 1
        reach = max(stdtrit(freedom, level) * self.error, ndtri(level) * self.least_error)
        return min(float(reach) / math.sqrt(growth), 20.0)

    @property
    def interval(self) -> Interval:
        return interval_around(self.ratio, math.hypot(self.half_width(), NARROWEST_HALF_WIDTH))

    def verdict(self, threshold_percent: float) -> Verdict:
        return verdict_on(self.interval, threshold_percent)

    def budget_to_settle(self, threshold_percent: float, budget: float) -> float:
        """The budget at which a ratio like this one would get a verdict, with room for it to move."""
        distance, threshold = abs(self.ratio - 1), threshold_percent / 100
        if distance > threshold:
            room = max(distance / 2, threshold)
        else:  # a rough estimate that happens to lie at the threshold will not stay there
            room = max(threshold - distance, min(self.half_width(), threshold) / 2)
        growth = 1.5
        while self.half_width(growth) > 0.75 * room and budget * growth <= LONGEST_SUGGESTION_SECONDS:
            growth *= 1.2
        return float(f"{max(budget * growth, 1):.2g}")


def estimate(
    log_ratios: Sequence[Sequence[float] | float],
    comparisons: int,
    weights: Sequence[Sequence[float]] = (),
    trimmed_share: float = TRIMMED_SHARE,
) -> Estimate | None:
    """The weighted trimmed mean of the log ratios, given set by set, with a standard error that is clustered by set.

    With one value in each set, this is Tukey and McLaughlin's t interval. `comparisons` share the risk (Bonferroni).
    """
    sets = [[each] if isinstance(each, int | float) else each for each in log_ratios]
    if len(sets) < 2:
        return None
    weights = weights or [[1.0] * len(each) for each in sets]
    ordered = sorted((*pair, at) for at, each in enumerate(sets) for pair in zip(each, weights[at], strict=True))
    heavy = [weight for _, weight, _ in ordered]
    trimmed = (sum(heavy) - 2 * max(heavy)) * trimmed_share  # nothing of six equal weights or fewer
    low, high = (bisect_right(list(accumulate(side)), trimmed) for side in (heavy, heavy[::-1]))
    kept = ordered[low : len(ordered) - high]
    winsorized = [min(max(value, kept[0][0]), kept[-1][0]) for value, _, _ in ordered]
    centre, residuals, shares = fmean(winsorized, heavy), [0.0] * len(sets), [0.0] * len(sets)
    deviations = [weight * (value - centre) for value, weight in zip(winsorized, heavy, strict=True)]
    for deviation, (_, _, at) in zip(deviations, ordered, strict=True):
        residuals[at] += deviation
    for _, weight, at in kept:
        shares[at] += weight
    total = sum(shares)
    effective_sets = max((total / math.hypot(*shares)) ** 2, 2)  # Kish's
    return Estimate(
        log_ratio=sum(value * weight for value, weight, _ in kept) / total,
        error=math.hypot(*residuals) * math.sqrt(effective_sets / (effective_sets - 1)) / total,
        sets=len(sets),
        freedom=min(effective_sets + 0.5, len(sets)) - 1,  # a set's share varies by chance too
        risk=RISK / max(comparisons, 1),
        least_error=math.hypot(*deviations) / total,
    )


def verdict_on(interval: Interval, threshold_percent: float) -> Verdict:
    (low, high), threshold = interval, threshold_percent / 100
    ratio = math.sqrt(low * high)
    if 1 - threshold <= low and high <= 1 + threshold:
        return "same"
    if low > 1 and ratio > 1 + threshold:
        return "slower"
    if high < 1 and ratio < 1 - threshold:
        return "faster"
    return "inconclusive"


def half_width(interval: Interval) -> float:
    return math.log(interval[1] / interval[0]) / 2


def interval_around(ratio: float, half: float) -> Interval:
    return ratio * math.exp(-half), ratio * math.exp(half)


def quotient(one: Interval, other: Interval) -> Interval:
    """Of two ratios to one baseline. Both their errors count."""
    ratio = math.sqrt(one[0] * one[1] / (other[0] * other[1]))
    return interval_around(ratio, math.hypot(half_width(one), half_width(other)))
