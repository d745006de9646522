"""Each gate's outcome in a line."""

from collections.abc import Iterable

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.sizes import SizeChange
from ortmatrix.analysis.gates import METRIC_GATES, Case, Gate, judge
from ortmatrix.analysis.result import GateResult, Result, Summary
from ortmatrix.records import CellRecord
from ortmatrix.report.sentences import caveats
from ortmatrix.report.tables.table import Table
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import listed, plural, show_change, show_interval, show_times

MOST_CASES = 3
_WORDS = {"seconds": ("slower", "faster"), "bytes": ("larger", "smaller")}


def gate_results(summary: Summary, conditions: Iterable[str]) -> list[GateResult]:
    return [
        GateResult(condition=gate.condition, outcome=gate.outcome, text=_text(gate, summary))
        for gate in judge(summary, conditions)
    ]


def gate_line(gate: GateResult) -> str:
    return f"--fail-on {gate.condition}: {gate.outcome}: {gate.text}"


def gate_table(summary: Summary) -> Table:
    rows = [[gate.condition, gate.outcome, gate.text] for gate in summary.gates]
    return Table("Gates", ["--fail-on", "outcome", "why"], rows)


def _text(gate: Gate, summary: Summary) -> str:
    cases = gate.cases[gate.outcome]
    if gate.outcome == "pass":
        return _passed(gate.condition, cases)
    said = list(dict.fromkeys(_case(case, summary).rstrip(".") for case in cases))
    return "; ".join(said[:MOST_CASES]) + (f"; and {len(said) - MOST_CASES} more" if said[MOST_CASES:] else "")


def _passed(condition: str, cases: list[Case]) -> str:
    if condition in ("slower", *METRIC_GATES):
        bounds = [case.subject.judged(case.name).interval for case in cases if isinstance(case.subject, Result)]
        return _bound(max(each[1] for each in bounds if each), cases[0].name)
    if condition == "bigger":
        ratio = max(case.subject.ratio for case in cases if isinstance(case.subject, SizeChange))
        return f"at most {show_times(ratio, 'larger', 'smaller')}" if ratio > 1 else "no larger"
    return {
        "differ": f"outputs agree in {plural(len(cases), 'comparison')}",
        "features": f"{plural(len(cases), 'cell')} probed, and as promised",
        "skipped": "nothing was skipped",
        "inconclusive": f"{plural(len(cases), 'verdict')}, all settled",
        "unchecked": "nothing was left unchecked",
    }[condition]


def _bound(highest: float, metric: str | None) -> str:
    change = show_times(highest, *_WORDS[METRICS[metric].unit.name if metric else "seconds"])
    return f"at most {change}" if highest >= 1 else f"at least {change}"


def _case(case: Case, summary: Summary) -> str:
    match case.subject:
        case Result() as row:
            return f"{names.subject(row)} on {names.task(row)}: {_of_row(case, row, summary)}"
        case CellRecord() as cell:
            return f"{cell.id} {_of_cell(case, cell)}"
        case SizeChange() as change if case.kind == "size":
            return f"{change.cell.id} is {show_times(change.ratio, 'larger', 'smaller')} than {change.baseline.id}"
        case SizeChange() as change:
            return f"{change.cell.id} and {change.baseline.id} are not alike: {caveats(change)}"
    needed = "binaries of one provider" if case.name == "bigger" else "rows that were both timed"
    return {
        "nothing": f"it needs two {needed}",
        "incomplete": "a run is unfinished or damaged, or a shard is missing",
        "other_gate": f"{case.name} is unchecked",
    }[case.kind]


def _of_cell(case: Case, cell: CellRecord) -> str:
    if case.kind == "feature":
        return f"{'has' if cell.features[str(case.name)].present else 'lacks'} {case.name}"
    return {
        "provider": f"lacks the {case.name} provider",
        "unprobed": f"could not be probed for {case.name}",
        "not_run": "has no binary until it is compiled" if cell.to_compile else f"is {cell.status}: {cell.reason}",
    }[case.kind]


def _of_row(case: Case, row: Result, summary: Summary) -> str:
    what = METRICS[case.name].title if case.name else "time"
    if case.kind == "ratio":
        return f"{what} {_ratio(row, case.name)}"
    if case.kind == "answers":
        return "not steady" if row.steady is False else "outputs differ" if row.divergence else "unexpected outputs"
    if case.kind == "guessed" and (workload := summary.workload_of(row.workload)):
        guessed = listed([f"'{name}'" for name in workload.guessed_inputs])
        return f"its work depends on {guessed}, whose values are guesses; give yours with --inputs"
    return {
        "random_work": "how much a step does is random; give --inputs that turn its noise off",
        "uncompared": f"outputs were not compared{f', as {row.outputs_reason}' if row.outputs_reason else ''}",
        "no_ratio": "too few steps for a p99; raise --budget" if case.name == "tail" else f"no ratio of its {what}",
        "not_run": f"{row.status}, as {row.reason}",
    }[case.kind]


def _ratio(row: Result, metric: str | None) -> str:
    verdict, interval = row.judged(metric).verdict if metric else row.verdict, row.judged(metric).interval
    found = row.metrics[metric] if metric else None
    figures = f"{show_change(found.ratio if found else row.time_ratio)} ({show_interval(interval)})"
    if verdict in ("slower", "worse"):
        return figures
    if found.confounded if found else row.confounded:
        return f"{figures}, which another Python or C library may explain"
    if verdict is None:
        return f"{figures}, with no verdict as its outputs differ"
    return f"{figures} is not settled; raise --budget"
