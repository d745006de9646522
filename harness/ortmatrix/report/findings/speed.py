"""Findings about times and the other metrics."""

from collections import Counter
from collections.abc import Iterator

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.sizes import cuda_of
from ortmatrix.analysis.history.series import ChangePoint
from ortmatrix.analysis.result import MetricVerdict, Result, Summary
from ortmatrix.analysis.speed.operators import graph_differences, likely_cause
from ortmatrix.analysis.speed.overall import overall
from ortmatrix.analysis.speed.sweeps import Sweep, sweeps
from ortmatrix.records import Variant
from ortmatrix.report.tables.speed import show_verdict
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import listed, plural, show_bound, show_change, show_interval, show_ratio, show_seconds, show_times


def regressions(summary: Summary) -> Iterator[str]:
    return _changes(summary, "worse")


def improvements(summary: Summary) -> Iterator[str]:
    return _changes(summary, "better")


def _long_sweeps(summary: Summary) -> list[Sweep]:
    """The tables have their rows, and one finding sums each up."""
    return [each for each in sweeps(summary) if len(each.rows) > 2]


def _summed_up(summary: Summary) -> set[Variant]:
    return {row.variant for each in _long_sweeps(summary) for row in each.rows}


def _changes(summary: Summary, verdict: MetricVerdict) -> Iterator[str]:
    summed_up = _summed_up(summary)
    losers = summed_up - {each.best.variant for each in sweeps(summary)}
    for row in (row for row in summary.own_rows if row.variant not in losers):
        if row.judged(None).verdict == verdict and row.variant not in summed_up:
            yield f"{names.claim(row, f'is {row.verdict} than')}: time {_time(row)}.{_cause(row)}"
        changed = [(METRICS[name], row.metrics[name]) for name in row.changed_metrics(verdict)]
        figures = [
            f"{it.title} {show_ratio(each.ratio, each.interval)}, to {it.unit.show(each.shown)}" for it, each in changed
        ]
        if figures:
            yield f"{names.claim(row, f'does {verdict} than')}: {'; '.join(figures)}."


def _time(row: Result) -> str:
    return show_ratio(row.time_ratio, row.interval)


def _cause(row: Result) -> str:
    if not row.operators:
        return ""
    if top := likely_cause(row.operators, row.verdict == "slower", row.threshold):
        text = f" The largest change is in {top.op}, {show_seconds(top.added_seconds, signed=True)} a step."
    else:
        text = " No operator's own time accounts for it."
    graph = graph_differences(row.operators, row.provider_share is not None)
    return text + (f" Its optimized graph {listed(graph)}." if graph else "")


def best_settings(summary: Summary) -> Iterator[str]:
    for sweep in _long_sweeps(summary):
        yield f"On {names.task(sweep.best)} with {names.without_settings(sweep.best)}, {best_of(sweep)}."


def best_of(sweep: Sweep, most: int = 4) -> str:
    best, first, ties = sweep.best, sweep.rows[0], [names.choice(row) for row in sweep.ties]
    if len(ties) == len(sweep.ranked) - 1 and ties:
        rows = [names.choice(row) for row in sweep.rows if not row.has_wrong_outputs]
        return f"{f'the {len(rows)} settings' if rows[2:] else listed(rows)} cannot be told apart"
    lead = f" ({show_times(best.time_ratio or 1, 'slower', 'faster')} than {names.choice(first)})"
    text = f"{names.choice(best)} is fastest{'' if first is best or first in sweep.ties else lead}"
    return text + (f", and {listed(ties, most)} cannot be told from it" if ties else "")


def the_rest(summary: Summary) -> Iterator[str]:
    cells, summed_up = {cell.id: cell for cell in summary.cells}, _summed_up(summary)
    for pair in overall([row for row in summary.results if row.variant not in summed_up]):
        row = pair.first
        if len(pair.rows) > 1:
            counts = [f"{count} {word}" for word, count in Counter(map(show_verdict, pair.rows)).most_common()]
            counts += [f"{pair.differing} left out for differing outputs"] if pair.differing else []
            claim = f"the time of {names.side(row)} is {show_change(pair.ratio)} against {names.baseline(row)}"
            yield f"Overall, {claim} ({show_interval(pair.interval)}; {listed(counts)})."
        elif pair.rows and pair.rows[0].verdict == "same":
            yield f"{names.claim(pair.rows[0], 'is as fast as')} ({show_interval(pair.rows[0].interval)})."
        ours, theirs = (cuda_of(cells[name]) if name in cells else None for name in (row.cell, str(row.baseline)))
        if ours and theirs and ours != theirs:
            yield f"{row.cell} ran on {ours} and {row.baseline} on {theirs}, so their times differ for that too."
    for row in (row for row in summary.results if row.is_compared and row.shows_a_drivers_cost and row.verdict):
        drivers = f"{row.driver} against {row.baseline_driver}"
        yield f"On {names.subject(row)}, {row.workload} {row.mode}, {drivers}: time {_time(row)}."


def unsettled(summary: Summary) -> Iterator[str]:
    """A row that is known to lie within a few percent needs no advice."""
    if rows := [row for row in summary.results if row.verdict == "inconclusive" and not show_bound(row.interval)]:
        count = f"{plural(len(rows), 'comparison')} {'are' if rows[1:] else 'is'}"
        yield f"{count} not settled. {names.how_to_settle(rows)}"


def partly_timed(summary: Summary) -> Iterator[str]:
    shares = {row.workload: row.examples for row in summary.results if row.examples and row.examples.timed}
    said = [f"{each.timed:,} of {each.count:,} for {name}" for name, each in shares.items() if each.timed != each.count]
    if said:
        yield f"All examples were checked, and some were timed: {listed(said, 2)}."


def random_work(summary: Summary) -> Iterator[str]:
    return map(names.random_work, dict.fromkeys(row.workload for row in summary.results if row.random_work))


def guessed_inputs(summary: Summary) -> Iterator[str]:
    return (names.guessed_inputs(each) for each in summary.workloads if each.guessed_inputs)


def disturbed_gpus(summary: Summary) -> Iterator[str]:
    causes = listed(sorted({cause for row in summary.results for cause in row.gpu_throttled}))
    disturbed = {
        f"The GPU was throttled ({causes})": [row for row in summary.results if row.gpu_throttled],
        "Another process was using the GPU": [row for row in summary.results if row.gpu_shared],
    }
    for what, rows in disturbed.items():
        if rows:
            yield f"{what} during {listed(list(dict.fromkeys(map(names.task, rows))))}, so those times may be too long."


def in_the_history(change: ChangePoint) -> str:
    key, since = change.key, f"{change.first_after.run.started:%Y-%m-%d}"
    doubt = " Too few runs have followed to confirm it." if change.state == "unconfirmed" else ""
    old, new = change.last_before.cell, change.first_after.cell
    claim = f"{names.series_name(key._replace(cell=new))} is {change.word}{f' than {old} was' if old != new else ''}"
    return f"Since {since}, {claim} on {key.machine}: {names.series_subject(key)} {show_change(change.ratio)}.{doubt}"
