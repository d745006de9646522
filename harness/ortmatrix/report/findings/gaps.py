"""Findings about what failed, or was not measured."""

from collections import defaultdict
from collections.abc import Iterator

from ortmatrix.analysis import names
from ortmatrix.analysis.batch import Batch
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.report.tables.speed import share_note
from ortmatrix.targets.providers import CPU, provider_named
from ortmatrix.units import listed, plural


def cannot_follow(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.results if row.cannot_follow):
        if row.axis == "model":
            yield f"{names.subject(row)} runs {names.baseline(row)}, but cannot run {names.task(row)}: {row.reason}"
        else:
            yield f"{names.subject(row)} cannot run {names.task(row)}, which {names.baseline(row)} runs: {row.reason}"


def failures(summary: Summary) -> Iterator[str]:
    failed = {cell.id: cell for cell in summary.cells if cell.status == "failed"}
    yield from (f"{cell.id} failed: {cell.reason}" for cell in failed.values())
    alike: dict[tuple[str, str | None], list[Result]] = defaultdict(list)
    for row in summary.results:
        if row.status == "failed" and row.cell not in failed and not row.cannot_follow:
            alike[row.cell, row.reason].append(row)
    for rows in alike.values():
        subjects, tasks = (list(dict.fromkeys(map(name, rows))) for name in (names.subject, names.task))
        yield f"{listed(subjects)} failed on {listed(tasks)}: {rows[0].reason}"


def interruptions(summary: Summary) -> Iterator[str]:
    if unfinished := sum(row.unfinished for row in summary.results):
        yield f"The run stopped with {plural(unfinished, 'row')} still to measure; --resume finishes it."
    if not summary.only_inspected and any(each.resumable for each in summary.outcomes):
        yield "The machine was at fault, and not the binary. Run again with --resume."
    if summary.damaged_lines:
        yield f"Passed over {plural(summary.damaged_lines, 'torn or damaged line')}, so cells or rows may be missing."


def unused_providers(summary: Summary) -> Iterator[str]:
    for cell in (cell for cell in summary.cells if not cell.reference):
        asked = {row.provider for row in summary.results if row.cell == cell.id}
        if asked == {CPU.name} and (unused := [name for name in cell.usable_providers if name not in asked]):
            unused.sort(key=lambda name: provider_named(name).only_when_named)
            cure = f"add `--provider {unused[0]}`"
            yield f"{cell.id} was timed on its CPU provider. It also has {listed(unused)}: {cure}."


def untimed(summary: Summary) -> Iterator[str]:
    if count := sum(cell.status == "skipped" and not cell.to_compile for cell in summary.cells):
        yield f"{count} of {plural(len(summary.cells), 'cell')} had no binary here, so nothing is known of them."
    working = {cell.id for cell in summary.cells if cell.status == "ok"}
    places: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for row in (row for row in summary.results if row.cell in working):
        places[row.cell, row.provider].append(row)
    alike: dict[str, list[str]] = defaultdict(list)
    for rows in places.values():
        if not any(row.status in ("ok", "failed") or row.unfinished or row.cannot_follow for row in rows):
            clearest = min(rows, key=lambda row: row.status != "skipped")
            alike[str(clearest.reason).rstrip(".")].append(names.subject(clearest))
    yield from (f"No times for {listed(subjects, 3)}: {reason}." for reason, subjects in alike.items())


def of_shards(batch: Batch) -> Iterator[str]:
    yield from (f"Shard {name} is missing: it was planned, and stored no run." for name in batch.missing)
    # Its runs are shown as one, which is right only where a name means the same in all.
    meanings: dict[str, dict[tuple[str | None, ...], str]] = defaultdict(dict)
    for run in batch.runs:
        name = f"Shard {run.header.shard}" if run.header.shard else f"Run {run.header.id}"
        if run.state == "unfinished":
            yield f"{name} is unfinished: it was stopped, or is still going."
        elif run.state == "failed" and len(batch.runs) > 1:
            yield f"{name} had failures on {run.header.machine.name}."
        for cell in (cell for cell in run.summary.cells if cell.sha256):
            meanings[cell.id][tuple(cell.hashes)] = run.header.id
        for workload in run.summary.workloads:
            meanings[workload.name][tuple(workload.hashes)] = run.header.id
    for name, runs in meanings.items():
        if len(runs) > 1:
            yield f"{name} is not the same file in the runs {listed([*runs.values()])}: do not compare its rows."


def notes(summary: Summary) -> Iterator[str]:
    """What a reader must know to trust a row's time. The full tables have these as footnotes."""
    alike: dict[str, list[Result]] = defaultdict(list)
    timed = [row for row in summary.results if row.status == "ok"]
    for row in timed:
        for note in filter(None, [*row.notes, row.fallback_operators and share_note(row)]):
            alike[str(note)].append(row)
    for note, rows in alike.items():
        subjects, tasks = (listed(list(dict.fromkeys(map(name, rows))), 2) for name in (names.subject, names.task))
        yield f"{subjects} on {tasks}: {note}."
