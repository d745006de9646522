"""The estimator, its interval and the verdicts. docs/method.md gives the reasons."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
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


def estimate(log_ratios: Sequence[Sequence[float] | float], comparisons: int) -> Estimate | None:
    """The trimmed mean of all the log ratios, given set by set, with a standard error that is clustered by set.

    With one value in each set, this is Tukey and McLaughlin's t interval. `comparisons` share the risk (Bonferroni).
    """
    sets = [[each] if isinstance(each, int | float) else each for each in log_ratios]
    if len(sets) < 2:
        return None
    ordered = sorted((value, at) for at, each in enumerate(sets) for value in each)
    cut = int((len(ordered) - 2) * TRIMMED_SHARE)  # nothing of six values or fewer
    kept, owners = zip(*ordered[cut : len(ordered) - cut], strict=True)
    winsorized = [kept[0]] * cut + [*kept] + [kept[-1]] * cut
    centre, residuals = fmean(winsorized), [0.0] * len(sets)  # summed within each set
    for value, (_, at) in zip(winsorized, ordered, strict=True):
        residuals[at] += value - centre
    # A set counts by its share of the values that are kept.
    effective_sets = max(len(kept) ** 2 / sum(count**2 for count in Counter(owners).values()), 2)
    return Estimate(
        log_ratio=fmean(kept),
        error=math.hypot(*residuals) * math.sqrt(effective_sets / (effective_sets - 1)) / len(kept),
        sets=len(sets),
        freedom=min(effective_sets + 0.5, len(sets)) - 1,  # that share varies by chance too
        risk=RISK / max(comparisons, 1),
        least_error=math.dist(winsorized, [centre] * len(winsorized)) / len(kept),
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
