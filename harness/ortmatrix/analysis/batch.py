"""The runs that are reported together: the shards of one night, or one run on its own."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Literal

from ortmatrix.analysis.result import Result, Summary, mark_what_varies
from ortmatrix.analysis.summary import summarize
from ortmatrix.errors import InputError, suggest
from ortmatrix.records import CellRecord, RunRecord, RunsOn, Variant
from ortmatrix.store.reader import UnreadableRun, read_header, read_headers, read_run, run_folders

Stored = tuple[Path, RunRecord]
RunState = Literal["finished", "failed", "unfinished", "missing"]


@dataclass(frozen=True)
class Run:
    folder: Path
    header: RunRecord
    summary: Summary

    @property
    def state(self) -> RunState:
        if not self.summary.finished:
            return "unfinished"
        return "failed" if any(each.status == "failed" for each in self.summary.outcomes) else "finished"


@dataclass(frozen=True)
class Batch:
    runs: list[Run]  # oldest first
    missing: list[str]  # shards that were planned and stored nothing

    @property
    def newest(self) -> RunRecord:
        return self.runs[-1].header

    @property
    def synthetic(self) -> bool:
        return any(run.header.synthetic for run in self.runs)

    @property
    def machines(self) -> list[str]:
        return sorted({run.header.machine.name for run in self.runs})

    @property
    def label(self) -> str:
        name = f"batch {self.newest.batch}" if len(self.runs) > 1 else f"run {self.newest.id}"
        return f"{'synthetic ' if self.synthetic else ''}{name} on {'; '.join(self.machines)}"

    @cached_property
    def cells(self) -> list[tuple[Run, CellRecord]]:
        """Each cell once, from the run that got furthest with it, and with the worst that any found on a target."""
        best: dict[str, tuple[Run, CellRecord]] = {}
        runs_on: dict[str, dict[str, RunsOn]] = defaultdict(dict)
        for run in self.runs:
            for cell in run.summary.cells:
                if cell.id not in best or _reach(cell) >= _reach(best[cell.id][1]):
                    best[cell.id] = run, cell
                for name, found in cell.runs_on.items():
                    runs_on[cell.id][name] = max(found, runs_on[cell.id].get(name, found), key=attrgetter("gravity"))
        return [(run, cell.model_copy(update={"runs_on": runs_on[cell.id]})) for run, cell in best.values()]

    @cached_property
    def rows(self) -> list[tuple[Run, Result]]:
        """Each row once for every machine that tried it, and once in all where none could."""
        by_machine: dict[Variant, dict[str, tuple[Run, Result]]] = defaultdict(dict)
        for run in self.runs:
            for row in run.summary.results:
                places, machine = by_machine[row.variant], run.header.machine.name
                if _tried(row) or machine not in places or not _tried(places[machine][1]):
                    places[machine] = run, row
        rows = []
        for places in by_machine.values():
            rows += [pair for pair in places.values() if _tried(pair[1])] or list(places.values())[-1:]
        mark_what_varies([cell for _, cell in self.cells], [row for _, row in rows])
        return rows

    @cached_property
    def summary(self) -> Summary:
        """All of the runs as if they were one."""
        workloads = {each.name: each for run in self.runs for each in run.summary.workloads}
        awaited = [name for run in self.runs for name in run.header.settings.awaited]
        untimed_cells = [name for run in self.runs for name in run.header.untimed_cells]
        together = {
            "cells": [cell for _, cell in self.cells],
            "results": [row for _, row in self.rows],
            "workloads": list(workloads.values()),
            "finished": all(run.summary.finished for run in self.runs) and not self.missing,
            "settings": self.newest.settings.model_copy(update={"awaited": list(dict.fromkeys(awaited))}),
            "run": self.newest.model_copy(update={"untimed_cells": untimed_cells}),
            "damaged_lines": sum(run.summary.damaged_lines for run in self.runs),
        }
        return Summary(**dict(self.runs[-1].summary) | together)


def _reach(cell: CellRecord) -> int:
    return ("unsupported", "skipped", "failed", "ok").index(cell.status)


def _tried(row: Result) -> bool:
    return row.status in ("ok", "failed") or row.unfinished


def require_runs(results: Path) -> None:
    refusal = InputError(f"{results} holds no run", "Make one with `ortmatrix run`, or name a folder with --results.")
    for folder in run_folders(results):
        try:
            read_header(folder)
        except UnreadableRun as error:
            refusal = error
        else:
            return
    raise refusal


def read_batches(results: Path, chosen: str | None = None) -> Iterator[Batch]:
    """Oldest first and one at a time, ending with the chosen run or batch, or else with the newest."""
    groups, last = _groups(results, chosen)
    yield from map(_read, groups)
    yield _read(last, whole=chosen in (None, last[-1][1].batch))


def read_batch(results: Path, chosen: str | None = None) -> Batch:
    last = _groups(results, chosen)[1]
    return _read(last, whole=chosen in (None, last[-1][1].batch))


def _groups(results: Path, chosen: str | None) -> tuple[list[list[Stored]], list[Stored]]:
    """The batches before the one to show, and that one."""
    require_runs(results)
    stored = read_headers(results)
    batches: dict[tuple[bool, str], list[Stored]] = {}
    for folder, header in stored:
        name = (header.synthetic, f"batch {header.batch}" if header.batch else f"run {header.id}")
        batches[name] = [*batches.pop(name, []), (folder, header)]  # a batch is as new as its newest run
    groups = list(batches.values())
    for at, group in reversed(list(enumerate(groups))):
        if chosen in (None, group[-1][1].batch):
            return groups[:at], group
        if alone := [(folder, header) for folder, header in group if chosen in (header.id, folder.name)]:
            return groups[:at], alone
    raise InputError(f"{results} has no run '{chosen}'", suggest(str(chosen), (each.id for _, each in stored[::-1])))


def _read(group: list[Stored], whole: bool = True) -> Batch:
    standing = {header.shard or header.id: (folder, header) for folder, header in group}  # a shard's later run
    planned = dict.fromkeys(name for _, header in group for name in header.shards)
    runs = [Run(folder, header, summarize(read_run(folder))) for folder, header in standing.values()]
    runs.sort(key=lambda run: (run.header.started, run.header.id))
    return Batch(runs, [name for name in planned if whole and name not in standing])
