"""One row against another, from the sets in which they took turns."""

import math
import operator
from typing import NamedTuple

import numpy as np

from ortmatrix.records import Settings
from ortmatrix.stats.estimate import Estimate, estimate
from ortmatrix.stats.metrics import METRICS, PEAK, TAIL, Metric, Read
from ortmatrix.stats.samples import Digest, Sets
from ortmatrix.stats.traffic import is_overloaded

QUIETEST_SHARE = 0.05  # of the rounds: these have the full weight
HALVING_DELAY = 0.05  # a round that took so much longer has half of it


class StepRatios(NamedTuple):
    best: Estimate  # of each turn's best step
    mean: Estimate  # of all steps

    def reported(self, threshold_percent: float) -> Estimate:
        """The best steps', unless they show nothing where the means clearly do: a stall that hits only some steps."""
        (low, high), ratio = self.mean.interval, self.best.ratio
        excess = max(low / max(ratio, 1), min(ratio, 1) / high) - 1
        stalls = excess > threshold_percent / 100 and self.best.verdict(threshold_percent) in ("same", "inconclusive")
        return self.mean if stalls else self.best


def step_ratios(ours: Sets, theirs: Sets, comparisons: int) -> StepRatios | None:
    pairs = [(ours[at], theirs[at]) for at in ours if at in theirs and len(ours[at].turns) == len(theirs[at].turns)]
    if is_overloaded(ours) or is_overloaded(theirs):  # it has no latency, so what both can keep up is compared
        paces = [
            (a.serving.back_to_back_seconds, b.serving.back_to_back_seconds)
            for a, b in pairs
            if a.serving and b.serving
        ]
        capacities = estimate([math.log(a / b) for a, b in paces], comparisons)
        return StepRatios(capacities, capacities) if capacities else None
    if any(each.examples > 1 for pair in pairs for each in pair):
        totals = estimate(_parts_of_the_totals_ratio(pairs), comparisons, trimmed_share=0)
        return StepRatios(totals, totals) if totals else None
    best = estimate([(a.turns - b.turns).tolist() for a, b in pairs], comparisons, _weights(pairs))
    mean = estimate([a.mean - b.mean for a, b in pairs], comparisons)
    return StepRatios(best, mean) if best and mean else None


def _weights(pairs: list[tuple[Digest, Digest]]) -> list[list[float]]:
    """The more time a neighbour added to a round, the further its ratio may be off. Both sides count alike."""
    # Interleaved steps were disturbed alike. And with a rate, a long round is only a busy one.
    if any(a.interleaved or a.rate for a, _ in pairs):
        return []
    levels = [(a.turns + b.turns) / 2 for a, b in pairs]
    every = np.sort(np.concatenate(levels or [[0]]))
    quiet = every[int(len(every) * QUIETEST_SHARE)]
    return [(1 / (1 + np.maximum(each - quiet, 0) / HALVING_DELAY)).tolist() for each in levels]


def _parts_of_the_totals_ratio(pairs: list[tuple[Digest, Digest]]) -> list[list[float]]:
    """Values whose mean is the log ratio of the total times, and whose spread gives its error (the delta method).

    A costly example weighs more, and none may be trimmed: the one that stands out may be the regression.
    """
    ours, theirs = (
        float(np.exp(np.concatenate([each.turns for each in side])).mean()) for side in zip(*pairs, strict=True)
    )
    return [(math.log(ours / theirs) + np.exp(a.turns) / ours - np.exp(b.turns) / theirs).tolist() for a, b in pairs]


def readings(sets: Sets, read: Read) -> list[float]:
    return [value for each in sets.values() for value in each.readings[read]]


def metric_value(metric: Metric, sets: Sets, read: Read | None = None) -> float | None:
    values = [] if metric is TAIL and is_overloaded(sets) else readings(sets, read or metric.read)
    return metric.statistic(values) if len(values) >= metric.fewest else None


def metric_threshold(metric: Metric, baseline: Sets, settings: Settings) -> float:
    return metric.threshold_at(metric_value(metric, baseline), metric_value(PEAK, baseline), settings)


def metric_ratio(metric: Metric, ours: Sets, theirs: Sets | None, comparisons: int) -> Estimate | None:
    """Against nothing, it estimates the value itself. All the metrics' intervals of a run hold together."""
    read, other = metric.comparable or metric.read, theirs or ours
    if metric is TAIL and (is_overloaded(ours) or is_overloaded(theirs)):
        return None
    shared = [at for at in ours if at in other and ours[at].readings[read] and other[at].readings[read]]
    sides = [readings({at: side[at] for at in shared}, read) for side in (ours, other)]
    batches = min(len(shared), *(len(values) // metric.fewest for values in sides))
    if batches < 2:
        return None
    # What is not compared counts as the baseline's on both sides.
    rest = (metric_value(metric, other) or 0) - (metric_value(metric, other, read) or 0) if metric.comparable else 0

    def log_values(values: list[float]) -> list[float]:
        parts = (values[len(values) * at // batches : len(values) * (at + 1) // batches] for at in range(batches))
        return [math.log(max(metric.statistic(part) + rest, metric.unit.resolution)) for part in parts]

    measured = sum(
        not each.optional or any(one.readings[each.read] for one in ours.values()) for each in METRICS.values()
    )
    differences = map(operator.sub, log_values(sides[0]), log_values(sides[1])) if theirs else log_values(sides[0])
    return estimate(list(differences), max(comparisons, 1) * measured)
