"""Which rows need more time. docs/method.md has the rule."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ortmatrix.analysis.latency import FEWEST_STEPS
from ortmatrix.analysis.metric_results import metric_ratio, metric_threshold, metric_value
from ortmatrix.analysis.metrics import METRICS, Metric
from ortmatrix.analysis.samples import Ratios, Samples
from ortmatrix.analysis.statistics import (
    CONTRADICTION,
    FIRST_LOOK,
    Estimate,
    choose_estimate,
    estimate,
    half_width,
    interval_around,
    verdict_on,
)
from ortmatrix.records import Row, SetRecord, Settings, Variant

# The widest reach of a decided row's interval. To stop on the verdict alone would favour ratios that read high.
REACH_IN_THRESHOLDS, REACH_IN_DIFFERENCES = 1.5, 0.2
LONE_REACH = 0.05  # of the time of a row that has nothing to be compared with
TAIL_SHARE = 0.25  # of the budget: the most that a row waits for the steps behind a p99
TAIL_RATIO_SHARE = 0.05  # the same for the twice as many behind its ratio, where nothing looks wrong with it
TAIL_DOUBT = 2.5  # in thresholds: a p99 of a few hundred steps is often off by more than one


def is_decided(found: Estimate, threshold_percent: float) -> bool:
    """`found` has the interval of an early look."""
    verdict, threshold, distance = found.verdict(threshold_percent), threshold_percent / 100, abs(found.log_ratio)
    precise = half_width(found.interval) <= max(REACH_IN_THRESHOLDS * threshold, REACH_IN_DIFFERENCES * distance)
    # A ratio just beyond the threshold may well fall back within it.
    beyond = abs(found.ratio - 1) - found.error > threshold
    return found.sets >= FIRST_LOOK and precise and (verdict == "same" or (verdict != "inconclusive" and beyond))


def _outgrows_the_step(ratio: float, step: Estimate, threshold_percent: float) -> bool:
    return ratio / step.ratio - 1 > TAIL_DOUBT * threshold_percent / 100


class StoppingRule:
    """Follows the sets of one comparison."""

    def __init__(self, settings: Settings, comparisons: int) -> None:
        self.settings = settings
        self.attempts: dict[str, Samples] = defaultdict(lambda: Samples(comparisons))
        self.samples = Samples(comparisons)
        self.decided: set[Variant] = set()  # at the last look; they may still lack the steps behind a p99

    def add(self, record: SetRecord) -> None:
        self.attempts[record.attempt].add(record)

    def open_rows(self, attempt: str, rows: Sequence[Row]) -> set[Variant]:
        """A row that only serves as a baseline is never among them."""
        self.samples, named = self.attempts[attempt], {row.variant: row for row in rows}
        baselines = {row.baseline_variant for row in rows if row.has_baseline}
        lone = [row for row in rows if not row.has_baseline and row.variant not in baselines]
        found = {row.variant for row in lone if not self._time_is_known(row)}
        sweeps: dict[Variant, dict[Variant, Estimate]] = defaultdict(dict)
        self.decided = set()
        for row in (row for row in rows if row.has_baseline):
            baseline = named.get(row.baseline_variant or row.variant, row)
            ratios = self.samples.ratios(row, baseline, "verdict")
            if ratios and self._pair_is_decided(row, baseline, ratios):
                self.decided.add(row.variant)
            if row.variant not in self.decided or not all(map(self._has_percentiles, (row, baseline))):
                found.add(row.variant)
            if ratios and row.axis == "settings" and not row.differs_unasked:
                sweeps[baseline.variant][row.variant] = ratios.quiet
        rivals = {variant for sweep in sweeps.values() for variant in self._rivals_for_the_best(sweep)}
        self.decided -= rivals
        return found | rivals

    def missing_steps(self, row: Row, step_seconds: float) -> int:
        """Of those behind a p99, unless they would take too long."""
        steps = FEWEST_STEPS["p99"]
        affordable = steps * step_seconds <= TAIL_SHARE * self.settings.budget
        timed = sum(len(each.steps.own) for each in self.samples.readings(row).values())
        return max(steps - timed, 0) if affordable else 0

    def _time_is_known(self, row: Row) -> bool:
        found = estimate(self.samples.log_times(row), 1)
        if not found or found.sets < FIRST_LOOK:
            return False
        # Where the run has verdicts to give, they need the time more.
        precise = self.samples.comparisons > 0 or half_width(found.interval) <= LONE_REACH
        return precise and self._has_percentiles(row)

    def _has_percentiles(self, row: Row) -> bool:
        return not self.missing_steps(row, self._step_seconds(row))

    def _step_seconds(self, row: Row) -> float:
        return math.exp(min(self.samples.log_times(row)))

    def _pair_is_decided(self, row: Row, baseline: Row, ratios: Ratios) -> bool:
        threshold = self.settings.threshold
        step = choose_estimate(*ratios, threshold)
        # A stall that spares the best steps shows only in the means.
        stalls = abs(ratios.mean.log_ratio - step.log_ratio) > max(CONTRADICTION, threshold / 100)
        return (
            is_decided(step, threshold)
            and not (stalls and step.verdict(threshold) == "same")
            and not any(self._is_in_doubt(metric, row, baseline, step) for metric in METRICS.values())
        )

    def _is_in_doubt(self, metric: Metric, row: Row, baseline: Row, step: Estimate) -> bool:
        """It has no verdict yet, and the user has asked for one, or it looks changed."""
        awaited = {metric.name, metric.gate} & {*self.settings.awaited, *self.settings.thresholds}
        if not (awaited or metric.is_news):
            return False
        ours, theirs = map(self.samples.readings, (row, baseline))
        found = metric_ratio(metric, ours, theirs, self.samples.comparisons, "verdict")
        threshold = metric_threshold(metric, theirs, self.settings)
        if found is None:  # a driver may not give it at all, but more steps give a p99
            return metric.read is None and bool(awaited or self._tail_needs_a_ratio((row, baseline), step, threshold))
        if found.sets >= FIRST_LOOK and found.verdict(threshold) != "inconclusive":
            return False
        if metric.follows_step and not awaited:
            return _outgrows_the_step(found.ratio, step, threshold)
        # One that is worse must not slip through on a look that happens to read low.
        return bool(awaited) or max(found.ratio + found.error - 1, 1 - found.ratio) > threshold / 100

    def _tail_needs_a_ratio(self, rows: tuple[Row, Row], step: Estimate, threshold: float) -> bool:
        """The steps for it are cheap, or those so far show a stall."""
        own, other = (metric_value(METRICS["tail"], self.samples.readings(each)) for each in rows)
        if not (own and other):
            return False
        cheap = 2 * FEWEST_STEPS["p99"] * max(map(self._step_seconds, rows)) <= TAIL_RATIO_SHARE * self.settings.budget
        return cheap or _outgrows_the_step(own / other, step, threshold)

    def _rivals_for_the_best(self, sweep: dict[Variant, Estimate]) -> Iterator[Variant]:
        """Settings that beat the baseline have yet to be told from each other."""
        best = min(sweep, key=lambda variant: sweep[variant].log_ratio)
        for variant, found in sweep.items():
            ratio = found.ratio / sweep[best].ratio
            reach = math.hypot(half_width(found.interval), half_width(sweep[best].interval))
            unclear = verdict_on(ratio, interval_around(ratio, reach), self.settings.threshold) == "inconclusive"
            if unclear and variant != best and sweep[best].verdict(self.settings.threshold) == "faster":
                yield from (variant, best)
