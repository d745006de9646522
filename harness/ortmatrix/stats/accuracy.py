"""The difference in accuracy between two rows that saw the same labels. docs/examples.md has the method."""

import math

from scipy.special import betaincinv

from ortmatrix.records import Tally
from ortmatrix.stats.estimate import Interval, Verdict

RISK = 0.05  # that any such interval of a run misses the truth


def difference(tally: Tally) -> float:
    return (tally.gained - tally.lost) / tally.labels


def interval(tally: Tally, comparisons: int, growth: float = 1) -> Interval:
    """Exact intervals of the shares gained and lost, joined by Zou and Donner's rule.

    `growth` asks what it would be with so many times the labels.
    """
    samples, risk = growth * tally.labels**2 / tally.squares, RISK / max(comparisons, 1)
    gained, lost = tally.gained / tally.labels, tally.lost / tally.labels
    (least_gained, most_gained), (least_lost, most_lost) = (_exact(each, samples, risk) for each in (gained, lost))
    # A sample that is gained is not lost.
    opposed = math.sqrt(gained * lost / ((1 - gained) * (1 - lost))) if gained and lost else 0

    def reach(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 + 2 * opposed * one * other)

    low, high = reach(gained - least_gained, most_lost - lost), reach(most_gained - gained, lost - least_lost)
    return max(gained - lost - low, -1), min(gained - lost + high, 1)


def _exact(share: float, samples: float, risk: float) -> Interval:
    """Clopper and Pearson's."""
    hits, misses = share * samples, (1 - share) * samples
    low = float(betaincinv(hits, misses + 1, risk / 2)) if hits else 0.0
    return low, float(betaincinv(hits + 1, misses, 1 - risk / 2)) if misses else 1.0


def verdict(change: float, found: Interval, threshold_points: float) -> Verdict:
    """As for a cost: less accurate is `slower`."""
    (low, high), threshold = found, threshold_points / 100
    if -threshold <= low and high <= threshold:
        return "same"
    if high < 0 and change < -threshold:
        return "slower"
    return "faster" if low > 0 and change > threshold else "inconclusive"


def rules_out_a_loss(found: Interval, threshold_points: float) -> bool:
    """Of twice the threshold, as every gate does."""
    return found[0] >= -2 * threshold_points / 100


def labels_to_settle(tally: Tally, comparisons: int, threshold_points: float) -> int | None:
    """About how many labels like these would pass or fail a gate."""
    for growth in (1.25**power for power in range(1, 42)):
        found = interval(tally, comparisons, growth)
        if rules_out_a_loss(found, threshold_points) or verdict(difference(tally), found, threshold_points) == "slower":
            return int(float(f"{tally.labels * growth * 1.05:.2g}"))
    return None
