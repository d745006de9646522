"""What --fail-on looks for, and the exit status that a summary earns."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ortmatrix.analysis.finding import Finding, alert
from ortmatrix.analysis.findings import mismatches, missing_providers
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.sizes import SizeChange, size_changes
from ortmatrix.errors import Exit
from ortmatrix.targets.drivers import MODES


class CellCase(NamedTuple):
    cell: str
    feature: str | None = None
    provider: str | None = None


Case = Result | SizeChange | CellCase


def _features(summary: Summary) -> Iterator[Case]:
    for cell in summary.cells:
        yield from (CellCase(cell.id, feature=name) for name in mismatches(cell))
        yield from (CellCase(cell.id, provider=name) for name in missing_providers(cell))
    yield from (row for row in summary.results if row.cannot_follow)


def _bigger(summary: Summary) -> Iterator[Case]:
    changes = size_changes(summary.cells, against_first=summary.run is None)
    return (change for change in changes if change.ratio > 1 + summary.settings.threshold / 100)


def _skipped(summary: Summary) -> Iterator[Case]:
    cells = [cell.id for cell in summary.cells if cell.status == "skipped"]
    yield from map(CellCase, cells)
    yield from (row for row in summary.results if row.status == "skipped" and row.cell not in cells)


def _unchecked(summary: Summary) -> Iterator[Case]:
    """Every working binary is expected to do inference, so one that cannot leaves a pair unchecked too."""
    working = {cell.id for cell in summary.cells if cell.status == "ok" and not cell.reference}
    for row in summary.results:
        left_out = row.status == "unsupported" and row.cell in working and not MODES[row.mode].trains
        if row.is_unchecked or left_out:
            yield row


CONDITIONS: dict[str, Callable[[Summary], Iterable[Case]]] = {
    "slower": lambda summary: summary.with_verdict("slower"),
    "differ": lambda summary: (row for row in summary.results if row.outputs == "differ" or row.cannot_follow),
    "bigger": _bigger,
    "features": _features,
    "skipped": _skipped,
    "inconclusive": lambda summary: summary.with_verdict("inconclusive"),
    "unchecked": _unchecked,
}


def violations(summary: Summary, fail_on: Iterable[str]) -> list[tuple[str, Case]]:
    return [(name, case) for name in fail_on for case in CONDITIONS[name](summary)]


def blind_spots(summary: Summary, fail_on: Iterable[str]) -> Iterator[Finding]:
    """What the conditions let pass only because they could not look at it."""
    rows, unchecked = summary.results, list(_unchecked(summary))
    differing = list(CONDITIONS["differ"](summary))
    without_verdict = [row for row in rows if row.is_judged and row.verdict in (None, "inconclusive")]
    unprobed = [
        CellCase(cell.id, name)
        for cell in summary.cells
        for name, each in cell.features.items()
        if each.present is None
    ]
    unseen: dict[str, list[Case]] = {
        "slower": [
            *without_verdict,
            *(row for row in rows if row.status == "unsupported" and (row.cannot_follow or row in unchecked)),
        ],
        "differ": [row for row in unchecked if row not in differing],
        "features": [*unprobed],
    }
    unseen = {name: [*cases, *_skipped(summary)] for name, cases in unseen.items()}
    unseen["features"] = [case for case in unseen["features"] if isinstance(case, CellCase)]
    paired = any(row.status == "ok" and row.has_baseline for row in rows)
    has_pairs = dict.fromkeys(("slower", "differ", "inconclusive", "unchecked"), paired)
    has_pairs["bigger"] = bool(size_changes(summary.cells, against_first=summary.run is None))
    for name in fail_on:
        if not has_pairs.get(name, True) and not any(CONDITIONS[name](summary)):
            yield alert("nothing_to_gate", condition=name)
        elif unseen.get(name):
            others = (other for other in ("differ", "unchecked", "skipped", "inconclusive") if other not in fail_on)
            catching = [other for other in others if any(case in unseen[name] for case in CONDITIONS[other](summary))]
            yield alert("not_gated", condition=name, cases=unseen[name], catching=catching)


def exit_status(summary: Summary, fail_on: Iterable[str] = ()) -> Exit:
    if any(row.needs_inputs for row in summary.results):
        return Exit.BAD_INPUT
    if "failed" in {cell.status for cell in summary.cells} | {row.status for row in summary.results}:
        return Exit.FAILED
    if violations(summary, fail_on):
        return Exit.GATE
    measured = summary.results if summary.run else summary.cells
    return Exit.DONE if any(each.status == "ok" for each in measured) else Exit.NOTHING_MEASURED
