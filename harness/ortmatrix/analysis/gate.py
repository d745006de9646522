"""What --fail-on looks for, and the exit status that a summary earns."""

from collections.abc import Callable, Iterable, Iterator

from ortmatrix.analysis.findings import describe_row, mismatches
from ortmatrix.analysis.sizes import size_changes
from ortmatrix.analysis.summary import Result, Summary
from ortmatrix.analysis.units import show_change
from ortmatrix.errors import Exit


def _rows(wanted: Callable[[Result], bool]) -> Callable[[Summary], Iterable[str]]:
    return lambda summary: (f"{row.cell}, {describe_row(row)}" for row in summary.results if wanted(row))


def _bigger(summary: Summary) -> Iterator[str]:
    threshold = summary.settings.threshold
    for change in size_changes(summary.cells, against_first=summary.run is None):
        if change.ratio > 1 + threshold / 100:
            yield f"{change.cell.id}, {show_change(change.ratio)}"


def _skipped(summary: Summary) -> Iterator[str]:
    cells = [cell.id for cell in summary.cells if cell.status == "skipped"]
    yield from cells
    yield from _rows(lambda row: row.status == "skipped" and row.cell not in cells)(summary)


# A driver's cost on one binary is not a regression, so only rows that compare cells count.
CONDITIONS: dict[str, Callable[[Summary], Iterable[str]]] = {
    "slower": _rows(lambda row: row.verdict == "slower" and row.compares_cells),
    "differ": _rows(lambda row: row.outputs == "differ"),
    "bigger": _bigger,
    "features": lambda summary: (f"{cell.id}, {name}" for cell in summary.cells for name in mismatches(cell)),
    "skipped": _skipped,
    "inconclusive": _rows(lambda row: row.verdict == "inconclusive" and row.baseline_driver == row.driver),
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
