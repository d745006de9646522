"""What --fail-on looks for, and the exit status that a summary earns."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ortmatrix.analysis.findings import mismatches, missing_providers
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.sizes import SizeChange, size_changes
from ortmatrix.errors import Exit


class CellCase(NamedTuple):
    cell: str
    feature: str | None = None
    provider: str | None = None


Case = Result | SizeChange | CellCase


def _features(summary: Summary) -> Iterator[Case]:
    for cell in summary.cells:
        yield from (CellCase(cell.id, feature=name) for name in mismatches(cell))
        yield from (CellCase(cell.id, provider=name) for name in missing_providers(cell))


def _bigger(summary: Summary) -> Iterator[Case]:
    changes = size_changes(summary.cells, against_first=summary.run is None)
    return (change for change in changes if change.ratio > 1 + summary.settings.threshold / 100)


def _skipped(summary: Summary) -> Iterator[Case]:
    cells = [cell.id for cell in summary.cells if cell.status == "skipped"]
    yield from map(CellCase, cells)
    yield from (row for row in summary.results if row.status == "skipped" and row.cell not in cells)


CONDITIONS: dict[str, Callable[[Summary], Iterable[Case]]] = {
    "slower": lambda summary: summary.with_verdict("slower"),
    "differ": lambda summary: (row for row in summary.results if row.outputs == "differ"),
    "bigger": _bigger,
    "features": _features,
    "skipped": _skipped,
    "inconclusive": lambda summary: summary.with_verdict("inconclusive"),
}


def violations(summary: Summary, fail_on: Iterable[str]) -> list[tuple[str, Case]]:
    return [(name, case) for name in fail_on for case in CONDITIONS[name](summary)]


def exit_status(summary: Summary, fail_on: Iterable[str] = ()) -> Exit:
    if "failed" in {cell.status for cell in summary.cells} | {row.status for row in summary.results}:
        return Exit.FAILED
    if violations(summary, fail_on):
        return Exit.GATE
    measured = summary.results if summary.run else summary.cells
    return Exit.DONE if any(each.status == "ok" for each in measured) else Exit.NOTHING_MEASURED
