"""Sums up a stored run: its samples become each row's time, ratio and verdict."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ortmatrix.analysis.accuracy import add_accuracies
from ortmatrix.analysis.result import METRIC_VERDICTS, MetricResult, MetricVerdict, Result, Summary
from ortmatrix.analysis.speed.operators import operator_changes
from ortmatrix.records import Row, Settings, Variant
from ortmatrix.stats.estimate import verdict_on
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.metrics import (
    CAPACITY,
    FIRST_TOKEN,
    GROWTH,
    HELD,
    METRICS,
    PEAK,
    RATIOS,
    STEP_CONFOUND,
    TOKEN_RATE,
    Metric,
)
from ortmatrix.stats.ratios import metric_ratio, metric_threshold, metric_value, step_ratios
from ortmatrix.stats.samples import Samples, Sets, step_seconds, timed_examples
from ortmatrix.stats.soak import judge_soak
from ortmatrix.stats.traffic import Traffic, is_overloaded, lock_shows, traffic_of
from ortmatrix.store.reader import StoredRun
from ortmatrix.units import BYTES, show_seconds

UNFINISHED = {
    "status": "skipped",
    "reason": "the run stopped before this row; finish it with --resume",
    "unfinished": True,
}
DAMAGED = {"status": "failed", "reason": "its stored samples are damaged or missing"}
DRIVER_SHARE = 0.05  # of a request's time
GROWTH_VERDICTS: dict[str, MetricVerdict] = {"leaks": "worse", "not settled": "inconclusive"}


def summarize(run: StoredRun) -> Summary:
    planned, lacking = run.plan.rows if run.plan else [], DAMAGED if run.finished else UNFINISHED
    results = {row.variant: Result(**vars(row) | (lacking if row.status == "ok" else {})) for row in planned}
    comparisons = run.plan.comparisons if run.plan else 0
    measured = {row.variant for row in planned if row.status == "ok"}
    attempts: dict[str, Samples] = defaultdict(Samples)
    for record in run.sets():
        attempts[record.attempt].add(record)
    for comparison in run.comparisons:
        rows, compared = {row.variant: row for row in comparison.rows}, sum(row.has_baseline for row in comparison.rows)
        spent = max(run.header.settings.budget, comparison.seconds / max(compared, 1))
        figures = _Figures(run, run.header.settings, attempts[comparison.attempt], comparisons, spent)
        for variant, row in rows.items():
            if variant in measured or not run.plan:
                results[variant] = figures.result(row, rows)
    _mark_those_that_cannot_follow(planned, results, run)
    add_accuracies(results.values(), run.header.settings)
    _add_soaks(list(results.values()))
    for result in results.values():
        baseline = results.get(result.baseline_variant or result.variant, result)
        if len({result.surroundings, baseline.surroundings} - {None}) > 1:
            _withhold_what_surroundings_explain(result, baseline)
    return Summary(
        cells=list(run.cells.values()),
        results=list(results.values()),
        workloads=list(run.workloads.values()),
        planned_comparisons=comparisons,
        run=run.header,
        finished=run.finished,
        damaged_lines=len(run.damaged_lines),
        settings=run.header.settings,
        folder=run.folder,
    )


def _add_traffic(result: Result, traffic: Traffic, batch: float | None) -> None:
    result.traffic, result.samples_per_second = traffic, batch and batch * traffic.requests_per_second
    if traffic.overloaded:  # its queue would grow for as long as it ran
        result.seconds_per_step = result.latency = None
    if result.callers > 1 and not traffic.native and lock_shows(traffic.requests_per_second):
        result.notes = [*result.notes, "its callers queue for Python's lock; --driver c with a C compiler has none"]
    elif result.latency and traffic.driver_seconds > DRIVER_SHARE * (result.latency.p50 or math.inf):
        what = "waking a caller" if result.rate else "the driver's loop"
        result.notes = [*result.notes, f"{what} takes {show_seconds(traffic.driver_seconds)} of each request"]


def _add_soaks(results: list[Result]) -> None:
    soaked = [(row, row.soak_samples) for row in results if row.soak_samples]
    for row, samples in soaked:
        found = row.soak = judge_soak(samples, len(soaked))
        growth = None if found.growth is None else round(found.growth)
        verdict = GROWTH_VERDICTS.get(found.memory, "same")
        row.metrics[GROWTH.name] = MetricResult(value=growth, interval=found.interval, verdict=verdict)


def _mark_those_that_cannot_follow(planned: list[Row], results: dict[Variant, Result], run: StoredRun) -> None:
    """Rows that nothing spoke against beforehand, and that then could not do what their baseline did."""
    rows = {row.variant: row for comparison in run.comparisons for row in comparison.rows}
    lost = {variant for variant, row in rows.items() if row.status in ("unsupported", "failed") and not row.resumable}
    references = {cell.id for cell in run.cells.values() if cell.reference}
    for variant in lost & results.keys():
        results[variant].dropped_out = True
    for row in (
        row for row in planned if row.variant in lost and row.has_baseline and row.baseline_driver == row.driver
    ):
        result, baseline = results[row.variant], results.get(row.baseline_variant or row.variant)
        if baseline and baseline.status == "ok" and row.cell not in references:
            result.cannot_follow = baseline.cell
            result.set_baseline(baseline.variant)


def _withhold_what_surroundings_explain(result: Result, baseline: Result) -> None:
    step = abs((result.time_ratio or 1) - 1) * (baseline.seconds_per_step or 0)
    if result.verdict in ("slower", "faster") and step <= STEP_CONFOUND:
        result.verdict, result.confounded = "inconclusive", True
    for name, ours in result.metrics.items():
        change = abs((ours.ratio or 1) - 1) * (baseline.judged(name).value or 0)
        if ours.ratio and ours.verdict in ("worse", "better") and change <= METRICS[name].confound:
            ours.verdict, ours.confounded = "inconclusive", True
    if result.confounded or any(each.confounded for each in result.metrics.values()):
        surroundings = f"it ran under {result.surroundings} and its baseline under {baseline.surroundings}"
        result.notes = [*result.notes, f"{surroundings}, so a change that those could make has no verdict"]


@dataclass
class _Figures:
    """Of one comparison."""

    run: StoredRun
    settings: Settings
    samples: Samples
    comparisons: int  # of the whole run
    spent: float  # seconds for each ratio: more than the budget where the fewest sets took longer

    def result(self, row: Row, rows: dict[Variant, Row]) -> Result:
        result, sets = Result(**vars(row)), self.samples.of(row)
        if row.status != "ok":
            return result
        if not sets:
            return Result(**dict(row) | DAMAGED)
        result.set_seconds = [math.exp(each.undisturbed) for each in sets.values()]
        result.seconds_per_step = step_seconds(sets)
        workload = self.run.workloads.get(row.workload)
        result.samples_per_second = workload.batch / result.seconds_per_step if workload else None
        result.latency = Latency.of([step for each in sets.values() for step in each.latencies])
        result.noise = float(np.std(np.log(result.set_seconds), ddof=min(len(sets) - 1, 1)))
        baseline = rows.get(row.baseline_variant or row.variant, row)
        baseline = baseline if baseline.status == "ok" else row
        self._set_against_baseline(result, row, baseline)
        reference = self._reference_of(row, [other for other in rows.values() if other.status == "ok"])
        pinned = self.samples.of(reference) if reference else None
        if reference and (ratios := step_ratios(sets, pinned or {}, self.comparisons)):
            result.reference = reference.cell
            if not (is_overloaded(sets) or is_overloaded(pinned)):  # that ratio would be one of capacities
                result.reference_ratio = ratios.reported(self.settings.threshold).ratio
        for name, metric in RATIOS.items():
            if not {FIRST_TOKEN: row.generation, TOKEN_RATE: row.generation, HELD: row.serves, CAPACITY: row.rate}.get(
                metric, True
            ):
                continue
            result.metrics[name] = metric_result(
                metric, sets, self.samples.of(baseline), pinned, self.comparisons, self.settings
            )
            if name != "load" and baseline is not row and (row.random_work or baseline.random_work):
                result.random_work, result.metrics[name].verdict = True, "inconclusive"
        result.load_seconds, result.first_step_seconds = (result.metrics[name].value for name in ("load", "first_step"))
        result.peak_memory_bytes = round(result.metrics[PEAK.name].value or 0)
        result.own_peak_bytes = round(metric_value(PEAK, sets, PEAK.comparable) or 0) or None
        if row.examples:
            result.examples = row.examples.model_copy(update={"timed": min(timed_examples(sets), row.examples.count)})
        if result.missed_example and result.verdict:
            result.verdict, result.notes = "inconclusive", [*result.notes, result.missed_example]
        if traffic := traffic_of(sets):
            _add_traffic(result, traffic, workload.batch if workload else None)
        if row.generation:
            rate, first = (result.metrics[each.name].value for each in (TOKEN_RATE, FIRST_TOKEN))
            result.generation = row.generation.model_copy(
                update={"tokens_per_second": rate, "first_token_seconds": first}
            )
        return result

    def _set_against_baseline(self, result: Result, row: Row, baseline: Row) -> None:
        if baseline is row:
            result.time_ratio, result.interval, result.verdict = 1.0, (1.0, 1.0), "baseline"
            return
        if self.settings.operators and row.profile and baseline.profile:
            result.operators = operator_changes(row.profile, baseline.profile)
        threshold = result.threshold = self.settings.threshold
        judged = not (row.has_wrong_outputs or row.random_work or baseline.random_work)
        result.verdict = "inconclusive" if judged else None
        if ratios := step_ratios(self.samples.of(row), self.samples.of(baseline), self.comparisons):
            found = ratios.reported(threshold)
            result.time_ratio, result.interval = found.ratio, found.interval
            result.noise, result.verdict = (
                found.error * math.sqrt(found.sets),
                found.verdict(threshold) if judged else None,
            )
            if found is not ratios.best:
                result.notes = [*row.notes, "its best steps are like the baseline's; this is the ratio of all steps"]
            if result.verdict == "inconclusive":
                result.budget_to_settle = found.budget_to_settle(threshold, self.spent)

    def _reference_of(self, row: Row, peers: list[Row]) -> Row | None:
        references = {cell.id for cell in self.run.cells.values() if cell.reference}
        alike = (other for other in peers if other.variant._replace(cell=row.cell, driver=row.driver) == row.variant)
        return next((other for other in alike if other.cell in references), None)


def metric_result(
    metric: Metric, ours: Sets, baseline: Sets, reference: Sets | None, comparisons: int, settings: Settings
) -> MetricResult:
    value = metric_value(metric, ours)
    result = MetricResult(value=round(value) if value is not None and metric.unit is BYTES else value)
    if baseline is ours:
        result.ratio, result.interval, result.verdict = 1.0, (1.0, 1.0), "baseline"
    elif baseline and (found := metric_ratio(metric, ours, baseline, comparisons)):
        result.ratio, result.interval = found.ratio, found.interval
        result.threshold = metric_threshold(metric, baseline, settings)
        result.verdict = METRIC_VERDICTS[verdict_on(metric.as_costs(found.interval), result.threshold)]
    if found := metric_ratio(metric, ours, reference, comparisons):
        result.reference_ratio, result.error = found.ratio if reference else None, found.error
    return result
