"""The estimator, its interval and the verdicts. docs/method.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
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


def estimate(log_ratios: Sequence[ArrayLike], comparisons: int) -> Estimate | None:
    """The trimmed mean of all the log ratios, given set by set, with a standard error that is clustered by set.

    With one value in each set, this is Tukey and McLaughlin's t interval. `comparisons` share the risk (Bonferroni).
    """
    sets = [np.atleast_1d(each) for each in log_ratios]
    if len(sets) < 2:
        return None
    values, owners = np.concatenate(sets), np.repeat(range(len(sets)), list(map(len, sets)))
    cut = int((len(values) - 2) * TRIMMED_SHARE)  # nothing of six values or fewer
    kept = np.argsort(values)[cut : len(values) - cut]
    residuals = np.clip(values, values[kept[0]], values[kept[-1]])
    residuals -= residuals.mean()
    # A set counts by its share of the values that are kept.
    effective_sets = max(len(kept) ** 2 / float(np.sum(np.bincount(owners[kept]) ** 2)), 2)
    variance = np.sum(np.bincount(owners, residuals) ** 2) * effective_sets / (effective_sets - 1)
    return Estimate(
        log_ratio=float(values[kept].mean()),
        error=math.sqrt(variance) / len(kept),
        sets=len(sets),
        freedom=min(effective_sets + 0.5, len(sets)) - 1,  # that share varies by chance too
        risk=RISK / max(comparisons, 1),
        least_error=math.sqrt(residuals @ residuals) / len(kept),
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
