"""The tables of a summary's timed rows."""

import math

from ortmatrix.analysis import names
from ortmatrix.analysis.result import MetricResult, Result, Summary
from ortmatrix.analysis.speed.operators import graph_differences
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.stats.latency import FEWEST_STEPS, Latency
from ortmatrix.stats.metrics import DEFAULT_THRESHOLD, METRICS
from ortmatrix.targets.providers import provider_named
from ortmatrix.units import (
    listed,
    show_change,
    show_interval,
    show_margin,
    show_rate,
    show_seconds,
)

MOST_OPERATORS = 8


def show_verdict(row: Result) -> str:
    if row.has_wrong_outputs:
        return State("outputs differ", "bad")
    if row.verdict is None:
        return State("random work", "open")
    if (
        row.verdict == "inconclusive"
        and row.interval
        and (reach := max(row.interval[1] - 1, 1 - row.interval[0])) < 0.095
    ):
        return State(f"within {math.ceil(reach * 100)}%", "even")
    return state(row.verdict)


def _measured(summary: Summary) -> list[tuple[str, Result]]:
    """Each timed row, with its workload and mode where they change."""
    rows = [row for row in summary.results if row.status == "ok"]
    labels = [f"{row.workload} {row.mode}" for row in rows]
    return [
        (label if at == 0 or label != labels[at - 1] else "", row)
        for at, (label, row) in enumerate(zip(labels, rows, strict=True))
    ]


def speed(summary: Summary) -> Table:
    rows = [
        [
            label,
            names.row_name(row),
            show_seconds(row.seconds_per_step),
            show_rate(row.samples_per_second),
            show_change(row.time_ratio) if row.is_compared else "",
            show_interval(row.interval) if row.is_compared else "",
            show_verdict(row),
        ]
        for label, row in _measured(summary)
    ]
    notes = [
        f"{names.subject(row)}, {names.task(row)}: {'; '.join(said)}"
        for _, row in _measured(summary)
        if (said := [*_row_notes(row), *sign_notes(row, summary.results)])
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


def sign_notes(row: Result, rows: list[Result]) -> list[str]:
    """Why the step and the time point in opposite directions, where they do."""
    theirs = next((each.seconds_per_step for each in rows if each.variant == row.baseline_variant), None)
    if not (row.is_compared and row.time_ratio and row.seconds_per_step and theirs):
        return []
    shown_alike = show_seconds(row.seconds_per_step) == show_seconds(theirs)
    if shown_alike or (row.seconds_per_step > theirs) == (row.time_ratio > 1):
        return []
    return ["step and time disagree in sign; trust the time, which compares turns taken side by side"]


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


def show_metric(row: Result, name: str) -> str:
    """Its value and, on lines of their own, its change and its verdict."""
    found = row.metrics.get(name) or MetricResult()
    value = METRICS[name].unit.show(found.value)
    if found.verdict == "baseline" or found.ratio is None:
        return value
    return state(found.verdict, f"{value}\n{show_change(found.ratio)} {show_margin(found.interval)}\n{found.verdict}")


def metrics(summary: Summary) -> Table:
    had = {name for row in summary.results for name, each in row.metrics.items() if each.value is not None}
    shown = {name: metric for name, metric in METRICS.items() if name in had or not metric.optional}
    rows = [
        [label, names.row_name(row), *(show_metric(row, name) for name in shown)] for label, row in _measured(summary)
    ]
    thresholds = {name: metric.threshold(summary.settings) for name, metric in shown.items()}
    own = [f"{value:g}% for {METRICS[name].title}" for name, value in thresholds.items() if value != DEFAULT_THRESHOLD]
    same = f"Within {DEFAULT_THRESHOLD:g}% counts as the same{f' ({listed(own)})' if own else ''}."
    notes = [
        f"Memory is what the session adds, and the peak the whole process's. Times leave out waits for a core. {same}"
    ]
    tails = [row.metrics["tail"] for _, row in _measured(summary) if row.metrics]
    needs = f"A p99 takes {FEWEST_STEPS[99]} steps, and a verdict on it several times that"
    if any(each.value is None for each in tails):
        notes.append(f"{needs}: raise --budget.")
    elif any(each.ratio is None for each in tails):
        notes.append(f"{needs}. --fail-on tail waits for them, within the --budget.")
    header = ["workload", "cell", *(metric.title for metric in shown.values())]
    return Table("Start-up, tail, CPU time and memory", header, rows, tuple(range(2, len(header))), notes)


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
