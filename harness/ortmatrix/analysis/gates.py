"""What --fail-on looks for. Each condition says what fails it, what it could not look at, and what it saw."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ortmatrix.analysis import names
from ortmatrix.analysis.result import GateResult, Outcome, Result, Summary
from ortmatrix.errors import Exit
from ortmatrix.records import BUILT_IN, CellRecord
from ortmatrix.stats import accuracy
from ortmatrix.stats.estimate import Interval
from ortmatrix.stats.metrics import ACCURACY, GATES, METRICS, TAIL, Metric
from ortmatrix.targets.drivers import INFERENCE, MODES, driver_beneath
from ortmatrix.units import BYTES, SECONDS, listed, plural, show_bytes, show_ratio

MOST_CASES = 3
UNCHECKED = "unchecked"


class Case(NamedTuple):
    outcome: Outcome
    text: str = ""
    cost: float = 0.0  # the case with the highest speaks for all


class Condition(NamedTuple):
    cases: Callable[[Summary], Iterable[Case]]
    passed: Callable[[int], str] | None = None  # from the number of cases, where these say nothing
    needs: str = "two rows that were both timed"


def is_ruled_out(interval: Interval, threshold_percent: float) -> bool:
    """Twice the threshold, so that an interval that reaches one threshold to each side always decides."""
    return interval[1] <= 1 + 2 * threshold_percent / 100


def _about(row: Result, text: str) -> str:
    return f"{names.subject(row)} on {names.task(row)}: {text}"


def _status(each: CellRecord | Result) -> str:
    if isinstance(each, Result):
        return _about(each, f"{each.status}, as {each.reason}")
    return (
        f"{each.id} {'has no binary until it is compiled' if each.to_compile else f'is {each.status}: {each.reason}'}"
    )


def _absent_cells(summary: Summary) -> list[CellRecord]:
    return [cell for cell in summary.cells if cell.status in ("skipped", "failed") and not cell.reference]


def _not_run(summary: Summary) -> Iterator[CellRecord | Result]:
    """All that was meant to be timed here and was not. A build that was never meant to train is not among that."""
    yield from (cell for cell in _absent_cells(summary) if cell.id not in summary.untimed_cells)
    working = {cell.id for cell in summary.cells if cell.status == "ok" and not cell.reference} - {
        *summary.untimed_cells
    }
    # A user's model trains only where that was asked for, and then some pair must do it.
    compared = {(row.workload, row.mode) for row in summary.results if row.status == "ok" and row.has_baseline}
    own = {each.name for each in summary.workloads if each.model != BUILT_IN}
    for row in (row for row in summary.results if row.cell in working and row.status != "ok"):
        asked = row.workload in own and (row.workload, row.mode) not in compared
        if row.status != "unsupported" or row.dropped_out or asked or not MODES[row.mode].trains:
            yield row


def _not_inspected(summary: Summary) -> Iterator[Case]:
    """A cell that no runner can time is not compiled either."""
    absent = (cell for cell in _absent_cells(summary) if not (cell.to_compile and cell.id in summary.untimed_cells))
    return (Case("unchecked", _status(cell)) for cell in absent)


def _ratios(metrics: list[Metric | None], summary: Summary) -> Iterator[Case]:
    """None is the step."""
    for row in (row for row in summary.own_rows if row.status == "ok" and row.has_baseline):
        had = (each for each in metrics if not (each and each.optional and not row.judged(each.name).interval))
        yield from (_ratio(row, metric, summary) for metric in had)
    yield from (Case("unchecked", _status(each)) for each in _not_run(summary))


def _ratio(row: Result, metric: Metric | None, summary: Summary) -> Case:
    found, workload = row.judged(metric.name if metric else None), summary.workload_of(row.workload)
    takes_steps = not metric or metric.name != "load"
    if found.verdict == "worse":
        return Case("fail", _figures(row, metric), metric.as_cost(found.ratio or 1) if metric else found.ratio or 1)
    if row.is_overloaded and (not metric or metric is TAIL):
        return Case("unchecked", _about(row, f"it {names.overload(row)}"))
    if takes_steps and row.missed_example:
        return Case("unchecked", _about(row, row.missed_example))
    if takes_steps and row.random_work:
        return Case("unchecked", _about(row, "how much a step does is random; give --inputs that turn its noise off"))
    if takes_steps and workload and (guessed := listed([f"'{name}'" for name in workload.guessed_inputs])):
        text = f"its work depends on {guessed}, whose values are guesses; give yours with --inputs"
        return Case("unchecked", _about(row, text))
    costs = metric.as_costs(found.interval) if metric and found.interval else found.interval
    if not (costs and is_ruled_out(costs, found.threshold)):
        return Case("unchecked", _figures(row, metric))
    bound = metric.unit.show_times(metric.as_cost(costs[1])) if metric else SECONDS.show_times(costs[1])
    part = f" in its {metric.title}" if metric and metric.gate == "slower" else ""
    return Case("pass", f"at {'most' if costs[1] >= 1 else 'least'} {bound}{part}", costs[1])


def _figures(row: Result, metric: Metric | None) -> str:
    found, what = row.judged(metric.name if metric else None), metric.title if metric else "time"
    if row.is_overloaded and not metric:
        return _about(row, f"it {names.overload(row)}")
    if found.interval is None:
        if metric is TAIL and row.rate and row.judged(TAIL.name).value:
            return _about(row, "its baseline has no p99, as it is overloaded or took too few requests")
        return _about(row, "too few steps for a p99; raise --budget" if metric is TAIL else f"no ratio of its {what}")
    text = _about(row, f"{what} {show_ratio(found.ratio, found.interval)}")
    if found.verdict == "worse":
        return text
    if found.confounded:
        return f"{text}, which another Python or C library may explain"
    return (
        f"{text} is not settled; raise --budget"
        if metric or row.verdict
        else f"{text}, with no verdict as its outputs differ"
    )


def _differ(summary: Summary) -> Iterator[Case]:
    for row in summary.results:
        if "differ" in (row.outputs, row.expected_outputs) or row.steady is False:
            wrong = (
                "not steady" if row.steady is False else "outputs differ" if row.divergence else "unexpected outputs"
            )
            yield Case("fail", _about(row, wrong))
        elif row.cannot_follow:
            yield Case("fail", _status(row))
        elif row.is_unchecked:
            yield Case("unchecked", _about(row, names.outputs_apart(row)))
        elif "agree" in (row.outputs, row.expected_outputs):
            yield Case("pass")
    # A build for another processor gets no time, but its outputs are compared.
    unseen = (each for each in _not_run(summary) if not (isinstance(each, Result) and each.outputs))
    yield from (Case("unchecked", _status(each)) for each in unseen)


def _accuracy(summary: Summary) -> Iterator[Case]:
    """The built-in workloads have no accuracy to lose."""
    own = {each.name for each in summary.workloads if each.model != BUILT_IN}

    def is_asked(row: Result) -> bool:
        return row.workload in own and row.mode == INFERENCE.name

    for row in (row for row in summary.own_rows if is_asked(row) and row.status == "ok" and row.has_baseline):
        found = row.accuracy
        if row.accuracy_reason or not (found and found.interval):
            reason = row.accuracy_reason or (
                "its baseline has other examples" if found else "its examples have no labels"
            )
            yield Case("unchecked", _about(row, reason))
        elif found.verdict == "worse":
            yield Case("fail", _about(row, names.accuracy(found)), -found.interval[1])
        elif accuracy.rules_out_a_loss(found.interval, found.threshold):
            loss = -found.interval[0]
            yield Case(
                "pass", f"at most {loss * 100:.1f} points less accurate" if loss > 0 else "no less accurate", loss
            )
        else:
            yield Case(
                "unchecked", _about(row, f"{names.accuracy(found)}, which is not settled; {names.more_labels(found)}")
            )
    unrun = (each for each in _not_run(summary) if not isinstance(each, Result) or is_asked(each))
    yield from (Case("unchecked", _status(each)) for each in unrun)


def _metrics_of(gate: str) -> list[Metric | None]:
    return [each for each in METRICS.values() if each.gate == gate]


def _soaked(summary: Summary) -> list[Result]:
    """What an earlier binary did wrong fails no later one."""
    earlier = {row.baseline_variant for row in summary.results if row.axis == "binary"}
    references = {cell.id for cell in summary.cells if cell.reference}
    rows = (row for row in summary.results if row.status == "ok" and not driver_beneath(row.mode, row.driver))
    return [row for row in rows if row.variant not in earlier and row.cell not in references]


def _slower(summary: Summary) -> Iterator[Case]:
    yield from _ratios([None, *_metrics_of("slower")], summary)
    for row in (row for row in _soaked(summary) if row.soak and row.soak.slows_down):
        yield Case("fail", _about(row, f"it {names.ageing(row)}"), math.inf)


def _growth(summary: Summary) -> Iterator[Case]:
    for row in _soaked(summary):
        if not row.soak:
            yield Case("unchecked", _about(row, "it was not soaked; add --soak 30"))
        elif row.soak.memory == "leaks":
            yield Case("fail", _about(row, f"it leaks {names.growth(row.soak)}"), row.soak.growth or 0)
        elif row.soak.memory == "not settled" or not row.soak.interval:
            yield Case(
                "unchecked", _about(row, f"its growth is not settled, at {names.growth(row.soak)}; raise --soak")
            )
        else:
            most = max(row.soak.interval[1], 0)
            yield Case("pass", f"at most {show_bytes(most)} in 1,000 requests", most)
    yield from (Case("unchecked", _status(each)) for each in _not_run(summary))


def _bigger(summary: Summary) -> Iterator[Case]:
    for change in summary.size_changes:
        ours, theirs, amount = change.cell.id, change.baseline.id, BYTES.show_times(change.ratio)
        if change.unlike:
            yield Case("unchecked", f"{ours} and {theirs} are not alike: {listed(change.unlike)}")
        elif change.ratio > 1 + summary.settings.threshold / 100:
            yield Case("fail", f"{ours} is {amount} than {theirs}")
        else:
            yield Case("pass", f"at most {amount}" if change.ratio > 1 else "no larger", change.ratio)
    yield from _not_inspected(summary)


def _features(summary: Summary) -> Iterator[Case]:
    for cell in (cell for cell in summary.cells if cell.features):
        yield Case("pass")
        for name in cell.broken_promises:
            yield Case("fail", f"{cell.id} {'has' if cell.features[name].present else 'lacks'} {name}")
        yield from (Case("fail", f"{cell.id} lacks the {name} provider") for name in cell.missing_providers)
        unknown = (name for name, each in cell.features.items() if each.present is None)
        yield from (Case("unchecked", f"{cell.id} could not be probed for {name}") for name in unknown)
    yield from (Case("fail", _status(row)) for row in summary.results if row.cannot_follow)
    yield from _not_inspected(summary)


def _runs_on(summary: Summary) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"runs": "pass", "unknown": "unchecked"}
    for cell in summary.cells:
        for name, found in cell.runs_on.items():
            yield Case(outcomes.get(found.outcome, "fail"), f"{cell.id} on {name}: {found.reason}")
    yield from _not_inspected(summary)


def _skipped(summary: Summary) -> Iterator[Case]:
    cells = {cell.id for cell in summary.cells if cell.status == "skipped"}
    for each in (each for each in summary.outcomes if not (isinstance(each, Result) and each.cell in cells)):
        yield Case("fail", _status(each)) if each.status == "skipped" else Case("pass")


def _inconclusive(summary: Summary) -> Iterator[Case]:
    for row in (row for row in summary.own_rows if row.has_baseline and row.verdict):
        yield Case("fail", _figures(row, None)) if row.verdict == "inconclusive" else Case("pass")


def _unchecked(summary: Summary) -> Iterator[Case]:
    yield from (Case("fail", _about(row, names.outputs_apart(row))) for row in summary.results if row.is_unchecked)
    yield from (Case("pass") for row in summary.results if row.outputs or row.expected_outputs)
    yield from (Case("fail", _status(each)) for each in _not_run(summary) if each.status == "unsupported")


CONDITIONS = {
    "differ": Condition(_differ, lambda count: f"outputs agree in {plural(count, 'comparison')}"),
    "bigger": Condition(_bigger, needs="two binaries of one provider"),
    "features": Condition(_features, lambda count: f"{plural(count, 'cell')} probed, and as promised"),
    "runs-on": Condition(_runs_on, lambda count: f"it runs in {plural(count, 'case')}", "a target, from --on"),
    "skipped": Condition(_skipped, lambda count: "nothing was skipped"),
    "inconclusive": Condition(_inconclusive, lambda count: f"{plural(count, 'verdict')}, all settled"),
    UNCHECKED: Condition(_unchecked, lambda count: "nothing was left unchecked"),
    ACCURACY: Condition(_accuracy, needs="two rows that ran on examples with labels"),
    "slower": Condition(_slower),
    "growth": Condition(_growth, needs="a row that was soaked"),
}
CONDITIONS |= {gate: Condition(partial(_ratios, _metrics_of(gate))) for gate in GATES if gate not in CONDITIONS}


def judge(summary: Summary, conditions: Iterable[str]) -> list[GateResult]:
    asked = dict.fromkeys(conditions)
    gates = {name: _gate(name, summary, []) for name in asked if name != UNCHECKED}
    if UNCHECKED in asked:
        others = [
            Case("fail" if gate.outcome == UNCHECKED else "pass", f"{name} is unchecked")
            for name, gate in gates.items()
        ]
        gates[UNCHECKED] = _gate(UNCHECKED, summary, others)
    return [gates[name] for name in asked]


def _gate(name: str, summary: Summary, more: list[Case]) -> GateResult:
    condition = CONDITIONS[name]
    cases = [*condition.cases(summary), *more]
    if not summary.finished or summary.damaged_lines:
        cases.append(Case("unchecked", "a run is unfinished or damaged, or a shard is missing"))
    cases = cases or [Case("unchecked", f"it needs {condition.needs}")]
    outcome = min((case.outcome for case in cases), key=["fail", "unchecked", "pass"].index)
    if outcome == "pass":
        text = condition.passed(len(cases)) if condition.passed else max(cases, key=lambda case: case.cost).text
        return GateResult(condition=name, outcome=outcome, text=text, short=text)
    worst_first = sorted(cases, key=lambda case: -case.cost)
    said = list(dict.fromkeys(case.text.rstrip(".") for case in worst_first if case.outcome == outcome))
    text, short = (
        "; ".join([*said[:most], *([f"and {len(said) - most} more"] if said[most:] else [])])
        for most in (MOST_CASES, 1)
    )
    return GateResult(condition=name, outcome=outcome, text=text, short=short)


def exit_status(summary: Summary, has_result: bool = False) -> Exit:
    """Of a summary that has its gates. `has_result` is for a command that can do its job without timing anything."""
    outcomes, measured = (
        {gate.outcome for gate in summary.gates},
        summary.cells if summary.only_inspected else summary.results,
    )
    if any(row.needs_inputs for row in summary.results):
        return Exit.BAD_INPUT
    if any(each.status == "failed" for each in summary.outcomes):
        return Exit.FAILED
    if "fail" in outcomes:
        return Exit.GATE
    if not has_result and not any(each.status == "ok" for each in measured):
        return Exit.NOTHING_MEASURED
    return Exit.UNCHECKED if "unchecked" in outcomes and not summary.settings.allow_unchecked else Exit.DONE
