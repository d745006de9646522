"""Sums up a stored run: its samples become each row's time, ratio and verdict."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import numpy as np

from ortmatrix.analysis.graph_changes import operator_changes
from ortmatrix.analysis.latency import latency_of
from ortmatrix.analysis.metric_results import metric_results
from ortmatrix.analysis.metrics import METRICS, STEP_CONFOUND
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.samples import Samples
from ortmatrix.analysis.statistics import Estimate, choose_estimate
from ortmatrix.records import Ending, Row, Settings, Variant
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
    attempts: dict[str, Samples] = defaultdict(lambda: Samples(run.plan.comparisons if run.plan else 1))
    for record in run.sets():
        attempts[record.attempt].add(record)
    for comparison in run.comparisons:
        rows, compared = {row.variant: row for row in comparison.rows}, sum(row.has_baseline for row in comparison.rows)
        spent = max(run.header.settings.budget, comparison.seconds / max(compared, 1))
        figures = _Figures(run, run.header.settings, attempts[comparison.attempt], spent)
        for variant, row in rows.items():
            if variant in measured or not run.plan:
                results[variant] = figures.result(row, rows)
    _mark_those_that_cannot_follow(planned, results, run)
    for result in results.values():
        if (baseline := results.get(result.baseline_variant or result.variant)) and result.has_other_surroundings(
            baseline
        ):
            _withhold_what_surroundings_explain(result, baseline)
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
        change = abs((ours.ratio or 1) - 1) * (baseline.metrics[name].value or 0) if baseline.metrics else 0
        if ours.verdict in ("worse", "better") and change <= METRICS[name].confound:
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
    spent: float  # seconds for each ratio: more than the budget where the fewest sets took longer

    def ratio(self, ours: Row, theirs: Row) -> Estimate | None:
        ratios = self.samples.ratios(ours, theirs, ours.ended_by)
        return choose_estimate(*ratios, self.settings.threshold) if ratios else None

    def result(self, row: Row, rows: dict[Variant, Row]) -> Result:
        result, processes = Result(**dict(row)), self.samples.digests[row.variant].values()
        if row.status != "ok":
            return result
        if not processes:
            return Result(**dict(row) | DAMAGED)
        result.set_seconds = list(map(math.exp, self.samples.log_times(row)))
        result.seconds_per_step = median(result.set_seconds)
        workload = self.run.workloads.get(row.workload)
        result.samples_per_second = workload.batch / result.seconds_per_step if workload else None
        result.peak_memory_bytes = max(process.peak_memory_bytes for process in processes)
        result.own_peak_bytes = max(process.readings.own_peak or 0 for process in processes) or None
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
        ours = self.samples.readings(row)
        theirs = ours if baseline is row else self.samples.readings(baseline)
        pinned = None if reference is None else self.samples.readings(reference)
        # Mostly the step decides when a row ends, so its metrics have had one look.
        look: Ending | None = "clock" if row.ended_by else None
        result.metrics = metric_results(ours, theirs, pinned, self.samples.comparisons, self.settings, look)
        for name, each in result.metrics.items() if row.random_work or baseline.random_work else ():
            if name != "load" and baseline is not row:
                result.random_work, each.verdict = True, "inconclusive"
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
        result.threshold = self.settings.threshold
        if not (row.differs_unasked or row.random_work or baseline.random_work):
            result.verdict = found.verdict(self.settings.threshold) if found else "inconclusive"
        if found and result.verdict == "inconclusive":
            result.budget_to_settle = found.budget_to_settle(self.settings.threshold, self.spent)

    def _reference_of(self, row: Row, peers: list[Row]) -> Row | None:
        references = {cell.id for cell in self.run.cells.values() if cell.reference}
        alike = (other for other in peers if other.variant._replace(cell=row.cell, driver=row.driver) == row.variant)
        return next((other for other in alike if other.cell in references), None)
