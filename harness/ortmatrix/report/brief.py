"""The short report: what changed and what to do, with one line for all that did not change."""

from collections.abc import Iterator
from dataclasses import replace

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.kernels import short_names
from ortmatrix.analysis.contents.sizes import SizeChange, largest_parts
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.sweeps import sweeps
from ortmatrix.report.findings import (
    ALERTS,
    Finder,
    Finding,
    answers,
    contents,
    gaps,
    next_step,
    speed,
    targets,
    traffic,
)
from ortmatrix.report.sections import Block, Sentences
from ortmatrix.report.tables import changes, examples, kernels
from ortmatrix.report.tables.contents import binaries, changed_kernels, splits
from ortmatrix.report.tables.matrix import matrix_table, to_compile
from ortmatrix.report.tables.speed import operators, profile, show_verdict
from ortmatrix.report.tables.table import Table
from ortmatrix.report.tables.traffic import soaks
from ortmatrix.report.tables.traffic import traffic as traffic_table
from ortmatrix.units import listed, plural, show_bytes, show_change, show_seconds

ADVICE: list[Finder] = [
    targets.may_not_run,
    targets.runs,
    answers.no_accuracy,
    speed.guessed_inputs,
    speed.random_work,
    speed.disturbed_gpus,
    gaps.notes,
    speed.unsettled,
    speed.partly_timed,
    traffic.short_soaks,
    traffic.few_requests,
    traffic.lone_caller,
    to_compile,
]
GAPS: list[Finder] = [gaps.untimed, gaps.unused_providers]
MOST_OPERATORS = 3
PRESSING = 3  # the last rank that is


def most_lines(summary: Summary) -> int:
    """One screen: 15 lines for two sides, 20 for a sweep of four rows, and 30 for a matrix."""
    if summary.only_inspected:
        return 25
    if sweeps(summary):
        return 20 if len(summary.results) <= 4 else 30
    unrun = {cell.id for cell in summary.cells if cell.status != "ok"}
    return 15 if len({*map(names.side, summary.results), *unrun}) <= 2 else 30


def brief(summary: Summary) -> list[tuple[int, Block]]:
    """In the order shown, each with its rank: where lines are short, the lower ones get them first."""
    pressing = (
        text
        for finder in ALERTS
        if finder not in (speed.regressions, answers.lost_accuracy, traffic.overloaded)
        for text in finder(summary)
    )
    alerts = [Finding(text, True) for text in pressing if text != summary.headline]
    advice, left_out = ([Finding(text) for finder in each for text in finder(summary)] for each in (ADVICE, GAPS))
    if summary.only_inspected:
        tables = [(1, binaries(summary)), (2, kernels.model_gaps(summary.cells))]
    else:
        grid = [(1, matrix_table(summary))] if len(summary.cells) > 2 and summary.compares_binaries else []
        tables = [*grid, (1, traffic_table(summary, brief=True)), (1, soaks(summary, brief=True))]
        tables += [(1, each) for each in changes.rows_to_show(summary)]
        tables += [(2, examples.examples(summary, brief=True)), (1, examples.generation(summary))]
        tables += [(0, each) for each in _operators(summary)]  # they were asked for
    return [
        *((rank, replace(table, notes=[])) for rank, table in tables),
        (4, Sentences("", list(map(Finding, _unchanged(summary))))),
        (6, Sentences("", list(map(Finding, _contents(summary))))),
        (5, Sentences("", left_out)),
        (2, Sentences("", advice)),
        (0, Sentences("", alerts)),
        (3, Sentences("", list(map(Finding, next_step.to_reduce(summary))))),
    ]


def _operators(summary: Summary) -> Iterator[Table]:
    if summary.settings.operators and (rows := [row for row in summary.results if row.operators or row.profile]):
        row = max(rows, key=lambda each: (bool(each.operators), each.verdict == "slower", each.time_ratio or 0))
        table = operators(row) if row.operators else profile(row)
        yield replace(table, rows=table.rows[: MOST_OPERATORS if row.operators else None])


def _unchanged(summary: Summary) -> Iterator[str]:
    stepped = [row for row in summary.results if row.seconds_per_step and not row.traffic]
    timed = [] if changes.shows_every_row(summary) else stepped
    unchanged = [row for row in timed if row.is_compared and not changes.step_changed(row)]
    bounded = [row for row in unchanged if row.verdict != "same"]
    baselines = {row.baseline_variant for row in timed if row.has_baseline}
    groups = {
        "as fast": [row for row in unchanged if row.verdict == "same"],
        str(max(map(show_verdict, bounded), default="")): bounded,
        "no baseline": [row for row in timed if not row.has_baseline and row.variant not in baselines],
    }
    several = len({names.side(row) for row in timed if row.is_compared}) > 1
    if said := "; ".join(f"{word}: {_rows(rows, several)}" for word, rows in groups.items() if rows):
        yield f"{said[0].upper()}{said[1:]}."


def _rows(rows: list[Result], several_sides: bool) -> str:
    subjects = list(dict.fromkeys(map(names.side, rows)))
    if subjects[1:] or (several_sides and rows[0].is_compared):
        return f"{plural(len(rows), 'row')} of {listed(subjects, 3)}"
    return listed(
        [f"{names.task(row).removesuffix(' inference')} ({show_seconds(row.shown_seconds)})" for row in rows], 4
    )


def _contents(summary: Summary) -> Iterator[str]:
    if not summary.compares_binaries:
        return
    if summary.only_inspected:
        first = summary.cells[0]
        if present := [name for name, each in first.features.items() if each.present]:
            yield f"{first.id} has the features {listed(present, 10)}."
    elif len(summary.cells) == 2:
        yield from map(_size, summary.size_changes)
    yield from contents.features(summary)
    for each in changed_kernels(summary.size_changes) if summary.only_inspected else ():
        verbs = {"has": short_names(each.added), "lacks": short_names(each.lacking)}
        said = [f"{verb} {plural(len(some), 'operator')} ({listed(some, 4)})" for verb, some in verbs.items() if some]
        yield f"On {each.provider}, beside {each.baseline.id}, {each.cell.id} {listed(said)}."
    for change in (each for each in summary.size_changes if summary.only_inspected and each.added):
        kind, parts = next(iter(splits(change).items()))
        sizes = [f"{name} {show_bytes(size, signed=True)}" for name, size in largest_parts(parts, 4).items()]
        yield f"The size of {change.cell.id}, by {kind}: {listed(sizes)}."


def _size(change: SizeChange) -> str:
    sizes = f"{show_bytes(change.bytes)} against {show_bytes(change.baseline_bytes)} ({show_change(change.ratio)})"
    return f"The {change.basis} is {sizes}{f', but {listed(change.unlike)}' if change.unlike else ''}."
