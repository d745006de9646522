"""The tables of a summary's timed rows."""

from ortmatrix.analysis import names
from ortmatrix.analysis.result import MetricResult, Result, Summary
from ortmatrix.analysis.speed.operators import graph_differences
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.stats.latency import FEWEST_STEPS, Latency
from ortmatrix.stats.metrics import METRICS, RATIOS
from ortmatrix.targets.providers import provider_named
from ortmatrix.units import (
    is_informative,
    listed,
    show_bound,
    show_change,
    show_interval,
    show_rate,
    show_seconds,
)

MOST_OPERATORS = 8
NOT_SETTLED = State("not settled", "open")


def show_verdict(row: Result) -> str:
    if row.has_wrong_outputs:
        return State("outputs differ", "bad")
    if row.is_overloaded:
        return State("overloaded", "bad")
    if row.verdict is None:
        return State("random work", "open")
    if row.verdict != "inconclusive":
        return state(row.verdict)
    return State(bound, "even") if (bound := show_bound(row.interval)) else NOT_SETTLED


def _measured(summary: Summary) -> list[tuple[str, Result]]:
    """Each timed row, with its workload and mode where they change."""
    rows = [row for row in summary.results if row.status == "ok"]
    labels = [f"{row.workload} {row.mode}" for row in rows]
    return [
        (label if at == 0 or label != labels[at - 1] else "", row)
        for at, (label, row) in enumerate(zip(labels, rows, strict=True))
    ]


def change_cells(found: MetricResult) -> list[str]:
    """A ratio and its interval."""
    known = found.interval and is_informative(found.interval)
    return [show_change(found.ratio if known else None), show_interval(found.interval)]


def speed(summary: Summary) -> Table:
    rows = [
        [
            label,
            names.row_name(row),
            show_seconds(row.shown_seconds),
            show_rate(row.shown_rate),
            *(change_cells(row.judged(None)) if row.is_compared else ["", ""]),
            show_verdict(row),
        ]
        for label, row in _measured(summary)
    ]
    notes = [
        f"{names.subject(row)}, {names.task(row)}: {'; '.join(said)}"
        for _, row in _measured(summary)
        if (said := _row_notes(row))
    ]
    timed = {row.workload for _, row in _measured(summary)}
    notes += [
        f"{each.name}: {'; '.join(each.notes)}" for each in summary.workloads if each.notes and each.name in timed
    ]
    constant = (
        each for _, row in _measured(summary) for each in row.lasting_settings if each not in row.distinct_settings
    )
    notes += [f"Every row ran with {listed(settings, 20)}."] if (settings := list(dict.fromkeys(constant))) else []
    if summary.planned_comparisons:
        same = f"within {summary.settings.threshold:g}% counts as the same"
        notes.insert(0, f"Time is against the baseline's. The intervals hold together with 95% confidence; {same}.")
    return Table(
        "Speed", ["workload", "cell", "step", "samples/s", "time", "interval", "verdict"], rows, (2, 3, 4, 5), notes
    )


def _row_notes(row: Result) -> list[str]:
    return [*row.notes, *device_notes(row), *(f"{name}: {evidence}" for name, evidence in row.checks.items())]


def device_notes(row: Result) -> list[str]:
    """What shows that a provider other than the CPU's did the work, and that its time is right."""
    return list(filter(None, [share_note(row), clock_note(row), engines_note(row)]))


def share_note(row: Result) -> str | None:
    if row.provider_share is None:
        return None
    fell_back = f"; {listed(row.fallback_operators, 12)} fell back to the CPU" if row.fallback_operators else ""
    if left := sorted(name for name, each in (row.profile or {}).items() if each.left_nodes):
        fell_back += f"; it left {listed(left, 12)} to {provider_named(row.provider).leaves_rest_to}"
    return f"{row.provider_share:.0%} of the nodes ran on {row.provider}{fell_back}"


def engines_note(row: Result) -> str | None:
    if row.uncached_load_seconds is None:
        return None
    return f"its engines are cached; the first load, which built them, took {show_seconds(row.uncached_load_seconds)}"


def clock_note(row: Result) -> str | None:
    if row.clock is None:
        return None
    own, wall = show_seconds(row.clock.step_seconds), show_seconds(row.clock.wall_seconds)
    if not row.clock.copies:
        return f"tensors stay on the device, and a wall clock ({wall}) bears out its steps ({own})"
    if row.clock.agrees:
        return "each step is timed until its outputs are on the host"
    return f"it reports a step as done after {own} of {wall}, so each is timed with its copies"


def metrics(summary: Summary) -> Table:
    had = {name for row in summary.results for name, each in row.metrics.items() if each.value is not None}
    shown = {name: metric for name, metric in RATIOS.items() if name in had or not metric.optional}
    rows = [
        [label, names.row_name(row), *(metric.unit.show(row.judged(name).shown) for name, metric in shown.items())]
        for label, row in _measured(summary)
    ]
    notes = ["Memory is what the session adds, and the peak the whole process's. Times leave out waits for a core."]
    if any(row.judged("tail").value is None for _, row in _measured(summary)):
        notes.append(f"A p99 takes {FEWEST_STEPS[99]} steps.")
    header = ["workload", "cell", *(metric.title for metric in shown.values())]
    return Table("Start-up, tail, CPU time and memory", header, rows, tuple(range(2, len(header))), notes)


def metric_changes(summary: Summary) -> Table:
    rows = [
        [names.task(row), names.row_name(row), METRICS[name].title, *change_cells(each), show_metric_verdict(each)]
        for _, row in _measured(summary)
        for name, each in row.metrics.items()
        if each.ratio and each.verdict not in ("same", "baseline")
    ]
    note = "The others are the same within their thresholds, or too small a part of the process to matter."
    notes = [note, "The peak's change leaves out the code of libraries, which the kernel maps by chance."]
    header = ["workload", "cell", "metric", "change", "interval", "verdict"]
    return Table("Metrics that changed or are not settled", header, rows, (3, 4), notes)


def show_metric_verdict(found: MetricResult) -> State:
    return NOT_SETTLED if found.verdict == "inconclusive" else state(found.verdict)


def show_outputs(row: Result) -> str:
    if row.steady is False:
        return State("not steady", "bad")
    error = f" ({row.output_error:.2g})" if row.output_error else ""
    return state(row.outputs, f"{row.outputs}{error}") if row.outputs else "not compared" if row.is_unchecked else ""


def answers(summary: Summary) -> Table:
    rows = [
        [
            label,
            names.row_name(row),
            *(show_seconds(value) for _, value in row.latency or Latency()),
            show_outputs(row),
            state(row.expected_outputs or ""),
            f"{row.losses[0]:.4g} to {row.losses[-1]:.4g}" if row.losses else "",
        ]
        for label, row in _measured(summary)
    ]
    header = ["workload", "cell", *Latency.model_fields, "outputs", "expected", "first losses"]
    note = "Percentiles are over all steps, disturbed ones too. Outputs lie apart by the share of their scale shown."
    return Table("Latency and answers", header, rows, (2, 3, 4), [note]).without_empty_columns()


def timings(summary: Summary) -> list[Table]:
    alone = [row for row in summary.results if summary.settings.operators and row.profile and not row.has_baseline]
    compared = {row.baseline_variant for row in summary.results if row.operators}
    return [
        speed(summary),
        metrics(summary),
        metric_changes(summary),
        answers(summary),
        *(profile(row) for row in alone if row.variant not in compared),
        *(operators(row) for row in summary.results if row.operators),
    ]


def profile(row: Result) -> Table:
    ranked = sorted((row.profile or {}).items(), key=lambda item: -item[1].seconds)
    whole = sum(each.seconds for _, each in ranked) or 1
    rows = [
        [op, show_seconds(each.seconds), f"{each.seconds / whole:.0%}", str(each.nodes)]
        for op, each in ranked[:MOST_OPERATORS]
    ]
    title = f"Operators: {names.subject(row)}, {names.task(row)}"
    note = "The profiler slows small operators, so these add up to more than a step."
    return Table(title, ["operator", "time a step", "share", "nodes"], rows, (1, 2, 3), [note])


def operators(row: Result) -> Table:
    changes = row.operators or []
    rows = [
        [
            each.op,
            show_seconds(each.added_seconds, signed=True),
            show_seconds(each.baseline_seconds),
            show_seconds(each.seconds),
            f"{each.baseline_nodes} to {each.nodes}",
        ]
        for each in changes[:MOST_OPERATORS]
    ]
    graph = graph_differences(changes, row.provider_share is not None)
    note = f"Its optimized graph {listed(graph, 20)}." if graph else "The optimized graphs have the same operators."
    title = f"Operators: {names.side(row)} against {names.baseline(row)}, {names.task(row)}"
    return Table(title, ["operator", "added a step", "baseline", "this cell", "nodes"], rows, (1, 2, 3, 4), [note])
