"""What --fail-on looks for, and the exit status that a summary earns."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ortmatrix.analysis.finding import Finding, alert
from ortmatrix.analysis.findings import mismatches, missing_providers
from ortmatrix.analysis.metrics import METRICS
from ortmatrix.analysis.result import MetricVerdict, Result, Summary
from ortmatrix.analysis.sizes import SizeChange, size_changes
from ortmatrix.errors import Exit
from ortmatrix.targets.drivers import MODES

METRIC_GATES = list(dict.fromkeys(each.gate for each in METRICS.values() if each.gate))


class CellCase(NamedTuple):
    cell: str
    feature: str | None = None
    provider: str | None = None


class MetricCase(NamedTuple):
    row: Result
    metric: str


Case = Result | SizeChange | CellCase | MetricCase


def _metrics(gate: str, verdict: MetricVerdict, summary: Summary) -> list[Case]:
    return [
        MetricCase(row, name)
        for row in summary.own_rows
        for name, each in row.metrics.items()
        if METRICS[name].gate == gate and each.verdict == verdict
    ]


def _differ(summary: Summary) -> Iterator[Case]:
    return (row for row in summary.results if "differ" in (row.outputs, row.expected_outputs) or row.cannot_follow)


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
    "differ": _differ,
    "bigger": _bigger,
    "features": _features,
    "skipped": _skipped,
    "inconclusive": lambda summary: summary.with_verdict("inconclusive"),
    "unchecked": _unchecked,
    **{gate: partial(_metrics, gate, "worse") for gate in METRIC_GATES},
}


def violations(summary: Summary, fail_on: Iterable[str]) -> list[tuple[str, Case]]:
    return [(name, case) for name in fail_on for case in CONDITIONS[name](summary)]


def _unseen(condition: str, summary: Summary) -> list[Case]:
    """What the condition could not look at."""
    skipped, unchecked = list(_skipped(summary)), list(_unchecked(summary))
    unrun = [row for row in summary.results if row.status == "unsupported" and (row.cannot_follow or row in unchecked)]
    if condition == "slower":
        unsettled = [row for row in summary.results if row.is_judged and row.verdict in (None, "inconclusive")]
        return [*unsettled, *unrun, *skipped]
    if condition in METRIC_GATES:
        return [*_metrics(condition, "inconclusive", summary), *unrun, *skipped]
    if condition == "differ":
        differing = list(_differ(summary))
        return [*(row for row in unchecked if row not in differing), *skipped]
    if condition == "features":
        probes = ((cell, name, each) for cell in summary.cells for name, each in cell.features.items())
        unprobed = [CellCase(cell.id, name) for cell, name, each in probes if each.present is None]
        return [*unprobed, *(case for case in skipped if isinstance(case, CellCase))]
    return []


def _had_something_to_judge(condition: str, summary: Summary) -> bool:
    if condition == "bigger":
        return bool(size_changes(summary.cells, against_first=summary.run is None))
    if condition in ("features", "skipped") or (
        condition == "differ" and any(row.expected_outputs for row in summary.results)
    ):
        return True
    return any(row.status == "ok" and row.has_baseline for row in summary.results)


def blind_spots(summary: Summary, fail_on: Iterable[str]) -> Iterator[Finding]:
    """What the conditions let pass only because they could not look at it."""
    for name in fail_on:
        if not _had_something_to_judge(name, summary) and not any(CONDITIONS[name](summary)):
            yield alert("nothing_to_gate", condition=name)
        elif unseen := _unseen(name, summary):
            others = (other for other in ("differ", "unchecked", "skipped", "inconclusive") if other not in fail_on)
            catching = [other for other in others if any(case in unseen for case in CONDITIONS[other](summary))]
            yield alert("not_gated", condition=name, cases=unseen, catching=catching)


def exit_status(summary: Summary, fail_on: Iterable[str] = ()) -> Exit:
    if any(row.needs_inputs for row in summary.results):
        return Exit.BAD_INPUT
    if "failed" in {cell.status for cell in summary.cells} | {row.status for row in summary.results}:
        return Exit.FAILED
    if violations(summary, fail_on):
        return Exit.GATE
    measured = summary.results if summary.run else summary.cells
    return Exit.DONE if any(each.status == "ok" for each in measured) else Exit.NOTHING_MEASURED
