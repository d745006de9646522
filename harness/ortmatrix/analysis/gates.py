"""What --fail-on looks for. Each condition says what fails it, what it could not look at, and what it saw."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from ortmatrix.analysis.contents.sizes import SizeChange, size_changes
from ortmatrix.analysis.findings import mismatches, missing_providers
from ortmatrix.analysis.result import Outcome, Result, Summary
from ortmatrix.errors import Exit
from ortmatrix.records import BUILT_IN, CellRecord
from ortmatrix.stats.metrics import METRICS
from ortmatrix.targets.drivers import MODES

METRIC_GATES = list(dict.fromkeys(each.gate for each in METRICS.values() if each.gate))


class Case(NamedTuple):
    """One thing that a condition has to say. report/gates.py has words for each kind."""

    kind: Literal[
        "ratio", "no_ratio", "guessed", "random_work", "answers", "uncompared", "not_run", "size", "unlike_files",
        "feature", "unprobed", "provider", "probed", "nothing", "incomplete", "other_gate",
    ]  # fmt: skip
    subject: Result | CellRecord | SizeChange | None = None
    name: str | None = None  # of a metric, a feature, a provider or a condition


Judged = Iterator[tuple[Outcome, Case]]


@dataclass
class Gate:
    condition: str
    cases: dict[Outcome, list[Case]] = field(default_factory=lambda: {"fail": [], "unchecked": [], "pass": []})

    @property
    def outcome(self) -> Outcome:
        return next((outcome for outcome, cases in self.cases.items() if cases), "pass")


def is_ruled_out(interval: tuple[float, float], threshold_percent: float) -> bool:
    """Twice the threshold, so that an interval that reaches one threshold to each side always decides."""
    return interval[1] <= 1 + 2 * threshold_percent / 100


def _absent_cells(summary: Summary) -> list[CellRecord]:
    return [cell for cell in summary.cells if cell.status in ("skipped", "failed") and not cell.reference]


def _not_run(summary: Summary) -> Judged:
    """All that was meant to be timed here and was not. A build that was never meant to train is not among that."""
    untimed_cells = summary.run.untimed_cells if summary.run else []
    absent = [cell for cell in _absent_cells(summary) if cell.id not in untimed_cells]
    yield from (("unchecked", Case("not_run", cell)) for cell in absent)
    working = {cell.id for cell in summary.cells if cell.status == "ok" and not cell.reference} - {*untimed_cells}
    # A user's model trains only where that was asked for, and then some pair must do it.
    compared = {(row.workload, row.mode) for row in summary.results if row.status == "ok" and row.has_baseline}
    own = {each.name for each in summary.workloads if each.model != BUILT_IN}
    for row in (row for row in summary.results if row.cell in working and row.status != "ok"):
        asked = row.workload in own and (row.workload, row.mode) not in compared
        if row.status != "unsupported" or row.dropped_out or asked or not MODES[row.mode].trains:
            yield "unchecked", Case("not_run", row)


def _ratios(metrics: list[str | None], summary: Summary) -> Judged:
    """The step is the metric without a name."""
    rows = [row for row in summary.own_rows if row.status == "ok" and row.has_baseline]
    for row, name in ((row, name) for row in rows for name in metrics):
        found = row.judged(name)
        verdict, interval, threshold = found.verdict, found.interval, found.threshold
        workload = summary.workload_of(row.workload)
        if name and METRICS[name].optional and interval is None:
            continue
        if verdict in ("slower", "worse"):
            yield "fail", Case("ratio", row, name)
        elif row.random_work and name != "load":
            yield "unchecked", Case("random_work", row)
        elif workload and workload.guessed_inputs and name != "load":
            yield "unchecked", Case("guessed", row)
        elif interval is None:
            yield "unchecked", Case("no_ratio", row, name)
        else:
            yield "pass" if is_ruled_out(interval, threshold) else "unchecked", Case("ratio", row, name)
    yield from _not_run(summary)


def _differ(summary: Summary) -> Judged:
    for row in summary.results:
        if "differ" in (row.outputs, row.expected_outputs) or row.steady is False:
            yield "fail", Case("answers", row)
        elif row.cannot_follow:
            yield "fail", Case("not_run", row)
        elif row.is_unchecked:
            yield "unchecked", Case("uncompared", row)
        elif "agree" in (row.outputs, row.expected_outputs):
            yield "pass", Case("answers", row)
    # A build for another processor gets no time, but its outputs are compared.
    yield from (each for each in _not_run(summary) if not getattr(each[1].subject, "outputs", None))


def _bigger(summary: Summary) -> Judged:
    for change in size_changes(summary.cells, against_first=summary.run is None):
        # Both sides may have their symbols, and are then alike again.
        kinds = [each.kind for each in change.caveats]
        if any(kinds.count(kind) == 1 for kind in ("module_beside_library", "not_stripped", "one_links_to_the_system")):
            yield "unchecked", Case("unlike_files", change)
        else:
            yield "fail" if change.ratio > 1 + summary.settings.threshold / 100 else "pass", Case("size", change)
    yield from _not_inspected(summary)


def _not_inspected(summary: Summary) -> Judged:
    """A cell that no runner can time is not compiled either."""
    untimed_cells = summary.run.untimed_cells if summary.run else []
    absent = (cell for cell in _absent_cells(summary) if not (cell.to_compile and cell.id in untimed_cells))
    return (("unchecked", Case("not_run", cell)) for cell in absent)


def _features(summary: Summary) -> Judged:
    for cell in (cell for cell in summary.cells if cell.features):
        yield "pass", Case("probed", cell)
        yield from (("fail", Case("feature", cell, name)) for name in mismatches(cell))
        yield from (("fail", Case("provider", cell, name)) for name in missing_providers(cell))
        unknown = (name for name, each in cell.features.items() if each.present is None)
        yield from (("unchecked", Case("unprobed", cell, name)) for name in unknown)
    yield from (("fail", Case("not_run", row)) for row in summary.results if row.cannot_follow)
    yield from _not_inspected(summary)


def _skipped(summary: Summary) -> Judged:
    cells = {cell.id for cell in summary.cells if cell.status == "skipped"}
    for each in (each for each in summary.outcomes if not (isinstance(each, Result) and each.cell in cells)):
        yield "fail" if each.status == "skipped" else "pass", Case("not_run", each)


def _inconclusive(summary: Summary) -> Judged:
    for row in (row for row in summary.own_rows if row.has_baseline and row.verdict):
        kind: Literal["ratio", "no_ratio"] = "ratio" if row.interval else "no_ratio"
        yield "fail" if row.verdict == "inconclusive" else "pass", Case(kind, row)


def _unchecked(summary: Summary) -> Judged:
    yield from (("fail", Case("uncompared", row)) for row in summary.results if row.is_unchecked)
    yield from (("pass", Case("answers", row)) for row in summary.results if row.outputs or row.expected_outputs)
    unrun = (case for _, case in _not_run(summary) if getattr(case.subject, "status", None) == "unsupported")
    yield from (("fail", case) for case in unrun)


CONDITIONS: dict[str, Callable[[Summary], Judged]] = {
    "slower": partial(_ratios, [None]),
    "differ": _differ,
    "bigger": _bigger,
    "features": _features,
    "skipped": _skipped,
    "inconclusive": _inconclusive,
    "unchecked": _unchecked,
    **{gate: partial(_ratios, [name for name in METRICS if METRICS[name].gate == gate]) for gate in METRIC_GATES},
}


def judge(summary: Summary, conditions: Iterable[str]) -> list[Gate]:
    gates = {name: Gate(name) for name in conditions}
    for name, gate in gates.items():
        for outcome, case in CONDITIONS[name](summary):
            gate.cases[outcome].append(case)
        if not summary.finished or summary.damaged_lines:
            gate.cases["unchecked"].append(Case("incomplete"))
        elif not any(gate.cases.values()) and not (name == "unchecked" and len(gates) > 1):
            gate.cases["unchecked"].append(Case("nothing", name=name))
    if "unchecked" in gates:
        unchecked = [name for name, gate in gates.items() if gate.outcome == "unchecked"]
        gates["unchecked"].cases["fail"] += [Case("other_gate", name=name) for name in unchecked if name != "unchecked"]
    return list(gates.values())


def exit_status(summary: Summary, has_result: bool = False) -> Exit:
    """Of a summary that has its gates. `has_result` is for a command that can do its job without timing anything."""
    outcomes, measured = {gate.outcome for gate in summary.gates}, summary.results if summary.run else summary.cells
    if any(row.needs_inputs for row in summary.results):
        return Exit.BAD_INPUT
    if any(each.status == "failed" for each in summary.outcomes):
        return Exit.FAILED
    if "fail" in outcomes:
        return Exit.GATE
    if not has_result and not any(each.status == "ok" for each in measured):
        return Exit.NOTHING_MEASURED
    return Exit.UNCHECKED if "unchecked" in outcomes and not summary.settings.allow_unchecked else Exit.DONE
