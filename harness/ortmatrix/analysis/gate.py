"""What --fail-on looks for, and the exit status that a summary earns."""

from collections.abc import Callable, Iterable, Iterator

from ortmatrix.analysis.findings import describe_row, mismatches, missing_providers
from ortmatrix.analysis.sizes import size_changes
from ortmatrix.analysis.summary import Result, Summary
from ortmatrix.analysis.units import show_change
from ortmatrix.errors import Exit


def _named(rows: Iterable[Result]) -> Iterator[str]:
    return (f"{row.cell}, {describe_row(row)}" for row in rows)


def _features(summary: Summary) -> Iterator[str]:
    for cell in summary.cells:
        yield from (f"{cell.id}, {name}" for name in mismatches(cell))
        yield from (f"{cell.id}, the {name} provider" for name in missing_providers(cell))


def _bigger(summary: Summary) -> Iterator[str]:
    threshold = summary.settings.threshold
    for change in size_changes(summary.cells, against_first=summary.run is None):
        if change.ratio > 1 + threshold / 100 and not change.cell.reference:
            yield f"{change.cell.id}, {show_change(change.ratio)}"


def _skipped(summary: Summary) -> Iterator[str]:
    cells = [cell.id for cell in summary.cells if cell.status == "skipped"]
    yield from cells
    yield from _named(row for row in summary.results if row.status == "skipped" and row.cell not in cells)


CONDITIONS: dict[str, Callable[[Summary], Iterable[str]]] = {
    "slower": lambda summary: _named(summary.with_verdict("slower")),
    "differ": lambda summary: _named(row for row in summary.results if row.outputs == "differ"),
    "bigger": _bigger,
    "features": _features,
    "skipped": _skipped,
    "inconclusive": lambda summary: _named(summary.with_verdict("inconclusive")),
}


def violations(summary: Summary, fail_on: Iterable[str]) -> list[str]:
    return [f"{name}: {case}" for name in fail_on for case in CONDITIONS[name](summary)]


def exit_status(summary: Summary, fail_on: Iterable[str] = ()) -> Exit:
    if "failed" in {cell.status for cell in summary.cells} | {row.status for row in summary.results}:
        return Exit.FAILED
    if violations(summary, fail_on):
        return Exit.GATE
    measured = summary.results if summary.run else summary.cells
    return Exit.DONE if any(each.status == "ok" for each in measured) else Exit.NOTHING_MEASURED
