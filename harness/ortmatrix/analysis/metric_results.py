"""Each metric of a row, set against its baseline's in the same sets of processes."""

import math
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from ortmatrix.analysis.latency import Steps, paired_tails, percentile
from ortmatrix.analysis.metrics import METRICS, PEAK, Metric
from ortmatrix.analysis.result import MetricResult, MetricVerdict
from ortmatrix.analysis.statistics import Estimate, estimate
from ortmatrix.records import Ending, Settings

_VERDICTS: dict[str, MetricVerdict] = {"slower": "worse", "faster": "better", "same": "same"}


class Readings(NamedTuple):
    """Of one process."""

    values: dict[str, float | None]
    steps: Steps
    own_peak: int | None = None


Sets = Mapping[int, Readings]  # by the number of the set


def metric_results(
    ours: Sets, baseline: Sets, reference: Sets | None, comparisons: int, settings: Settings, look: Ending | None = None
) -> dict[str, MetricResult]:
    results = {}
    for name, metric in METRICS.items():
        result = results[name] = MetricResult(value=metric_value(metric, ours))
        if baseline is ours:
            result.ratio, result.interval, result.verdict = 1.0, (1.0, 1.0), "baseline"
        elif baseline and (found := metric_ratio(metric, ours, baseline, comparisons, look)):
            result.ratio, result.interval = found.ratio, found.interval
            result.threshold = metric_threshold(metric, baseline, settings)
            result.verdict = _VERDICTS.get(found.verdict(result.threshold), "inconclusive")
        if found := metric_ratio(metric, ours, reference, comparisons, look):
            result.reference_ratio = found.ratio if reference else None
            result.error = found.error
    return results


def metric_threshold(metric: Metric, baseline: Sets, settings: Settings) -> float:
    return metric.threshold_at(metric_value(metric, baseline), metric_value(PEAK, baseline), settings)


def metric_value(metric: Metric, sets: Sets) -> float | None:
    if metric.read is None:
        return percentile([each.steps.own for each in sets.values()], "p99")
    values = [value for each in sets.values() if (value := each.values[metric.name]) is not None]
    if values and metric.unit == "bytes":
        return round(max(values) if metric is PEAK else median(values))
    return median(values) if values else None


def metric_ratio(
    metric: Metric, ours: Sets, theirs: Sets | None, comparisons: int, look: Ending | None
) -> Estimate | None:
    """Against nothing, it estimates the value itself. All the metrics' intervals of a run hold together."""
    pairs = [(ours[number], (theirs or ours)[number]) for number in ours if number in (theirs or ours)]
    values: list[tuple[float | None, float | None]]
    if metric.read is None:
        values = list(paired_tails([(a.steps, b.steps) for a, b in pairs]))
    else:
        values = [(a.values[metric.name], b.values[metric.name]) for a, b in pairs]
    if metric is PEAK and (whole := metric_value(PEAK, theirs or ours)):
        # How much code is resident depends on the page cache and on forking, so only the rest is compared.
        values = [(whole + a.own_peak - b.own_peak, whole) for a, b in pairs if a.own_peak and b.own_peak]
    known = [(max(a, metric.floor), max(b, metric.floor)) for a, b in values if a is not None and b is not None]
    count = sum(not each.optional or metric_value(each, ours) is not None for each in METRICS.values())
    return estimate([math.log(a / b if theirs else a) for a, b in known], max(comparisons, 1) * count, look)
