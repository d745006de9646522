"""Sums up a stored run: its samples become each row's time, ratio and verdict."""

import math
from collections import defaultdict
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from ortmatrix.analysis.graph_changes import operator_changes
from ortmatrix.analysis.latency import latency_of, steps_of
from ortmatrix.analysis.metric_results import Readings, metric_results
from ortmatrix.analysis.metrics import METRICS
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.statistics import (
    Estimate,
    choose_estimate,
    estimate,
    quiet_log_time,
    sample_times,
    set_log_ratio,
)
from ortmatrix.records import Row, SetRecord, Variant
from ortmatrix.store.reader import StoredRun

UNFINISHED = {
    "status": "skipped",
    "reason": "the run stopped before this row; finish it with --resume",
    "unfinished": True,
}
DAMAGED = {"status": "failed", "reason": "its stored samples are damaged or missing"}


def summarize(run: StoredRun) -> Summary:
    planned, lacking = run.plan.rows if run.plan else [], DAMAGED if run.finished else UNFINISHED
    results = {row.variant: Result(**dict(row) | (lacking if row.status == "ok" else {})) for row in planned}
    measured = {row.variant for row in planned if row.status == "ok"}
    attempts: dict[str, _Samples] = defaultdict(lambda: _Samples(run))
    for record in run.sets():
        attempts[record.attempt].add(record)
    for comparison in run.comparisons:
        samples, rows = attempts[comparison.attempt], {row.variant: row for row in comparison.rows}
        compared = sum(row.has_baseline for row in comparison.rows)
        samples.spent = max(run.header.settings.budget, comparison.seconds / max(compared, 1))
        for variant, row in rows.items():
            if variant in measured or not run.plan:
                results[variant] = samples.result(row, rows)
    _mark_those_that_cannot_follow(planned, results, run)
    return Summary(
        cells=list(run.cells.values()),
        results=list(results.values()),
        workloads=list(run.workloads.values()),
        planned_comparisons=run.plan.comparisons if run.plan else 0,
        run=run.header,
        finished=run.finished,
        damaged_lines=len(run.damaged_lines),
        settings=run.header.settings,
        folder=run.folder,
    )


def _mark_those_that_cannot_follow(planned: list[Row], results: dict[Variant, Result], run: StoredRun) -> None:
    """Rows that nothing spoke against beforehand, and that then could not do what their baseline did."""
    rows = {row.variant: row for comparison in run.comparisons for row in comparison.rows}
    lost = {variant for variant, row in rows.items() if row.status in ("unsupported", "failed") and not row.resumable}
    references = {cell.id for cell in run.cells.values() if cell.reference}
    for row in (
        row for row in planned if row.variant in lost and row.has_baseline and row.baseline_driver == row.driver
    ):
        result, baseline = results[row.variant], results.get(row.baseline_variant or row.variant)
        if baseline and baseline.status == "ok" and row.cell not in references:
            result.cannot_follow = baseline.cell
            result.set_baseline(baseline.variant)


class _Digest(NamedTuple):
    """What is kept of one process's samples."""

    turn_log_times: Any  # of one step in seconds, from each turn's best sample
    mean_log_time: float
    peak_memory_bytes: int
    readings: Readings


class _Samples:
    """The sets of one comparison."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self.settings, self.sets = run, run.header.settings, 0
        self.digests: dict[Variant, dict[int, _Digest]] = defaultdict(dict)  # by set
        self.comparisons = run.plan.comparisons if run.plan else 1
        self.spent = 0.0  # seconds for each ratio: more than the budget where the fewest sets took longer

    def add(self, record: SetRecord) -> None:
        self.sets += 1
        for process in record.processes:
            if len({len(turn) for turn in process.turns}) == 1 and process.turns[0]:
                samples, mean = sample_times(process)
                per_step = 1e-9 / (process.steps_per_sample or record.steps_per_sample)
                self.digests[process.variant][self.sets] = _Digest(
                    np.log(samples.min(axis=1) * per_step),
                    math.log(mean * per_step),
                    process.peak_memory_bytes,
                    Readings(
                        {name: metric.read(process) for name, metric in METRICS.items() if metric.read},
                        steps_of(process, record),
                    ),
                )

    def ratio(self, ours: Row, theirs: Row) -> Estimate | None:
        own, other = self.digests[ours.variant], self.digests[theirs.variant]
        pairs = [(own[index], other[index]) for index in own if index in other]
        comparisons, threads = self.comparisons, max(ours.threads, theirs.threads)
        quiet = estimate([set_log_ratio(a.turn_log_times, b.turn_log_times, threads) for a, b in pairs], comparisons)
        mean = estimate([a.mean_log_time - b.mean_log_time for a, b in pairs], comparisons)
        return quiet and mean and choose_estimate(quiet, mean, self.settings.threshold)

    def result(self, row: Row, rows: dict[Variant, Row]) -> Result:
        result, processes = Result(**dict(row)), self.digests[row.variant].values()
        if row.status != "ok":
            return result
        if not processes:
            return Result(**dict(row) | DAMAGED)
        result.set_seconds = [math.exp(quiet_log_time(process.turn_log_times)) for process in processes]
        result.seconds_per_step = median(result.set_seconds)
        workload = self.run.workloads.get(row.workload)
        result.samples_per_second = workload.batch / result.seconds_per_step if workload else None
        result.peak_memory_bytes = max(process.peak_memory_bytes for process in processes)
        result.latency = latency_of([process.readings.steps for process in processes])
        result.noise = float(np.std(np.log(result.set_seconds), ddof=min(len(processes) - 1, 1)))
        baseline = rows.get(row.baseline_variant or row.variant, row)
        baseline = baseline if baseline.status == "ok" else row
        reference = self._reference_of(row, [other for other in rows.values() if other.status == "ok"])
        self._set_against_baseline(result, row, baseline)
        if reference and (found := self.ratio(row, reference)):
            result.reference, result.reference_ratio = reference.cell, found.ratio
        self._add_metrics(result, row, baseline, reference)
        return result

    def _add_metrics(self, result: Result, row: Row, baseline: Row, reference: Row | None) -> None:
        sets = {
            each.variant: {number: digest.readings for number, digest in self.digests[each.variant].items()}
            for each in filter(None, (row, baseline, reference))
        }
        theirs, pinned = sets[baseline.variant], sets[reference.variant] if reference else None
        result.metrics = metric_results(sets[row.variant], theirs, pinned, self.comparisons, self.settings)
        result.load_seconds, result.first_step_seconds = (result.metrics[name].value for name in ("load", "first_step"))

    def _set_against_baseline(self, result: Result, row: Row, baseline: Row) -> None:
        if baseline is row:
            result.time_ratio, result.interval, result.verdict = 1.0, (1.0, 1.0), "baseline"
            return
        if self.settings.operators and row.profile and baseline.profile:
            result.operators = operator_changes(row.profile, baseline.profile)
        found = self.ratio(row, baseline)
        if found is not None:
            result.time_ratio, result.interval, result.noise = found.ratio, found.interval, found.spread
            if found.intermittent:
                result.notes = [*row.notes, "its best steps are like the baseline's; this is the ratio of all steps"]
        if not row.differs_unasked:
            result.verdict = found.verdict(self.settings.threshold) if found else "inconclusive"
        if found and result.verdict == "inconclusive":
            result.budget_to_settle = found.budget_to_settle(self.settings.threshold, self.spent)

    def _reference_of(self, row: Row, peers: list[Row]) -> Row | None:
        references = {cell.id for cell in self.run.cells.values() if cell.reference}
        alike = (other for other in peers if other.variant._replace(cell=row.cell, driver=row.driver) == row.variant)
        return next((other for other in alike if other.cell in references), None)
