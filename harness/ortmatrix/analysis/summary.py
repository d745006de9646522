"""A stored run, summed up: what --json prints and what every report is made from."""

import math
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from ortmatrix.analysis.graph_changes import OperatorChange, operator_changes
from ortmatrix.analysis.statistics import (
    Estimate,
    Verdict,
    choose_estimate,
    estimate,
    quiet_log_time,
    sample_times,
    set_log_ratio,
)
from ortmatrix.records import FORMAT, CellRecord, Process, Row, RunRecord, SetRecord, Settings, WorkloadRecord
from ortmatrix.store.reader import StoredRun

UNFINISHED = "the run stopped before this row; finish it with --resume"
DAMAGED = "its stored samples are damaged or missing"

Who = tuple[str, str, str]  # cell, provider, driver


class Result(Row):
    seconds_per_step: float | None = None
    samples_per_second: float | None = None
    load_seconds: float | None = None
    first_step_seconds: float | None = None
    peak_memory_bytes: int | None = None
    set_seconds: list[float] = []  # the step time in each set of fresh processes
    noise: float | None = None  # how much those sets disagree: about the ratio or, without one, the time
    time_ratio: float | None = None
    interval: tuple[float, float] | None = None
    verdict: Verdict | None = None
    budget_to_settle: float | None = None
    reference: str | None = None
    reference_ratio: float | None = None
    operators: list[OperatorChange] | None = None

    @property
    def is_compared(self) -> bool:
        return self.time_ratio is not None and self.verdict != "baseline"

    @property
    def compares_cells(self) -> bool:
        """False for a baseline, and for a row that shows a driver's cost."""
        return self.is_compared and self.baseline_driver == self.driver


class Summary(BaseModel):
    format: int = FORMAT
    cells: list[CellRecord]
    results: list[Result] = []
    workloads: list[WorkloadRecord] = []
    planned_comparisons: int = 0
    run: RunRecord | None = None
    finished: bool = True
    damaged_lines: int = 0
    settings: Settings = Field(Settings(), exclude=True)
    folder: Path | None = Field(None, exclude=True)

    def with_verdict(self, verdict: Verdict) -> list[Result]:
        """Neither a driver's cost on one binary nor the pinned reference's speed is a verdict on a cell."""
        judged = {cell.id for cell in self.cells if not cell.reference}
        rows = (row for row in self.results if row.cell in judged and row.baseline_driver == row.driver)
        return [row for row in rows if row.verdict == verdict]

    def as_json(self) -> str:
        hidden = {"__all__": {"kind"}}
        return self.model_dump_json(indent=2, exclude={"cells": hidden, "workloads": hidden, "run": {"kind"}})


def summarize(run: StoredRun) -> Summary:
    planned = run.plan.rows if run.plan else []
    unfinished = (
        {"status": "failed", "reason": DAMAGED} if run.finished else {"status": "skipped", "reason": UNFINISHED}
    )
    results = {row.key: Result(**dict(row) | (unfinished if row.status == "ok" else {})) for row in planned}
    measured = {row.key for row in planned if row.status == "ok"}
    attempts: dict[str, _Samples] = defaultdict(lambda: _Samples(run))
    for record in run.sets():
        attempts[record.attempt].add(record)
    for comparison in run.comparisons:
        samples = attempts[comparison.attempt]
        compared = sum(
            row.baseline not in (None, row.cell) or row.baseline_driver not in (None, row.driver)
            for row in comparison.rows
        )
        samples.spent = max(run.header.settings.budget, comparison.seconds / max(compared, 1))
        for row in comparison.rows:
            if row.key in measured or not run.plan:
                results[row.key] = samples.result(row, comparison.rows)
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


def _who(row: Row | Process) -> Who:
    return row.cell, row.provider, row.driver


class _Digest(NamedTuple):
    """What is kept of one process's samples."""

    turn_log_times: Any  # of one step in seconds, from each turn's best sample
    mean_log_time: float
    load_seconds: float
    first_step_seconds: float
    peak_memory_bytes: int


class _Samples:
    """The sets of one comparison."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self.settings, self.sets = run, run.header.settings, 0
        self.digests: dict[Who, dict[int, _Digest]] = defaultdict(dict)  # by set
        self.spent = 0.0  # seconds for each ratio: more than the budget where the fewest sets took longer

    def add(self, record: SetRecord) -> None:
        self.sets += 1
        for process in record.processes:
            if len({len(turn) for turn in process.turns}) == 1 and process.turns[0]:
                samples, mean = sample_times(process, self.settings.threads)
                per_step = 1e-9 / record.steps_per_sample
                self.digests[_who(process)][self.sets] = _Digest(
                    np.log(samples.min(axis=1) * per_step),
                    math.log(mean * per_step),
                    process.load_seconds,
                    process.first_step_seconds,
                    process.peak_memory_bytes,
                )

    def ratio(self, ours: Row, theirs: Row) -> Estimate | None:
        own, other = self.digests[_who(ours)], self.digests[_who(theirs)]
        pairs = [(own[index], other[index]) for index in own if index in other]
        comparisons = self.run.plan.comparisons if self.run.plan else 1
        threads = self.settings.threads
        quiet = estimate([set_log_ratio(a.turn_log_times, b.turn_log_times, threads) for a, b in pairs], comparisons)
        mean = estimate([a.mean_log_time - b.mean_log_time for a, b in pairs], comparisons)
        return quiet and mean and choose_estimate(quiet, mean, self.settings.threshold)

    def result(self, row: Row, rows: list[Row]) -> Result:
        result, processes = Result(**dict(row)), self.digests[_who(row)].values()
        if row.status != "ok":
            return result
        if not processes:
            return Result(**dict(row) | {"status": "failed", "reason": DAMAGED})
        result.set_seconds = [math.exp(quiet_log_time(process.turn_log_times)) for process in processes]
        result.seconds_per_step = median(result.set_seconds)
        workload = self.run.workloads.get(row.workload)
        result.samples_per_second = workload.batch / result.seconds_per_step if workload else None
        result.load_seconds = median(process.load_seconds for process in processes)
        result.first_step_seconds = median(process.first_step_seconds for process in processes)
        result.peak_memory_bytes = max(process.peak_memory_bytes for process in processes)
        result.noise = float(np.std(np.log(result.set_seconds), ddof=min(len(processes) - 1, 1)))
        peers = sorted(
            (other for other in rows if other.status == "ok"), key=lambda other: other.provider != row.provider
        )
        baseline = next(
            (other for other in peers if (other.cell, other.driver) == (row.baseline, row.baseline_driver)), row
        )
        self._set_against_baseline(result, row, baseline)
        self._set_against_reference(result, row, peers)
        return result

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
        if row.outputs != "differ":
            result.verdict = found.verdict(self.settings.threshold) if found else "inconclusive"
        if found and result.verdict == "inconclusive":
            result.budget_to_settle = found.budget_to_settle(self.settings.threshold, self.spent)

    def _set_against_reference(self, result: Result, row: Row, peers: list[Row]) -> None:
        cells = self.run.cells
        for other in peers:
            if other.provider == row.provider and other.cell in cells and cells[other.cell].reference:
                if found := self.ratio(row, other):
                    result.reference, result.reference_ratio = other.cell, found.ratio
                return
