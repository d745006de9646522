"""The one sentence of every report: the answer to the question that the run asked."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from ortmatrix.analysis import names
from ortmatrix.analysis.gates import judge
from ortmatrix.analysis.result import MetricVerdict, Result, Summary
from ortmatrix.analysis.speed.operators import likely_cause
from ortmatrix.analysis.speed.overall import Overall, overall, overall_results
from ortmatrix.analysis.speed.sweeps import Sweep, sweeps
from ortmatrix.report.findings import Finder, answers, contents, gaps, speed, targets, traffic
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import (
    listed,
    plural,
    show_bound,
    show_bytes,
    show_cores,
    show_interval,
    show_known,
    show_rate,
    show_seconds,
    show_times,
)

MOST_SWEEPS_NAMED, MOST_METRICS_NAMED = 2, 3
AnySummary = TypeVar("AnySummary", bound=Summary)


def concluded(summary: AnySummary) -> AnySummary:
    """With its headline, its overall figures and its gates."""
    figures = overall_results(summary.results)
    gates = judge(summary, summary.settings.awaited)
    return summary.model_copy(update={"headline": headline(summary), "overall": figures, "gates": gates})


def headline(summary: Summary) -> str:
    pairs = overall(summary.own_rows)
    swept = sweeps(summary)
    # What comes before any time, the most pressing first.
    leading: list[Finder] = [answers.not_steady, *(() if swept else (gaps.cannot_follow, answers.not_as_expected))]
    leading += [traffic.leaks, traffic.ageing]
    leading += [] if pairs else [gaps.failures, speed.random_work]
    where = targets.in_short(summary)
    leading += [contents.sizes] if summary.only_inspected and not where else []
    for text in (text for finder in leading for text in finder(summary)):
        return text
    if swept:
        clauses = _of_sweeps(swept, summary)
    elif pairs:
        clauses = _of_pairs(pairs, summary)
    elif summary.only_inspected and where:
        clauses = []
    else:
        clauses = [_of_one_binary(summary) if summary.only_inspected else _of_lone_rows(summary)]
    overloads = traffic.overloads(summary)
    clauses = [
        *filter(None, clauses),
        *overloads[:1],
        *[f"{plural(len(overloads) - 1, 'more row')} {'are' if overloads[2:] else 'is'} overloaded"]
        * bool(overloads[1:]),
    ]
    clauses += where
    if guessed := [each.name for each in summary.workloads if each.guessed_inputs]:
        clauses.append(f"the inputs that steer {listed(guessed, 2)} are guesses, so give yours with --inputs")
    failed = {
        each.cell if isinstance(each, Result) else each.id for each in summary.outcomes if each.status == "failed"
    }
    clauses += [f"{listed(sorted(failed), 2)} had failures"] if failed else []
    clauses += ["the run is unfinished"] if any(row.unfinished for row in summary.results) else []
    return "; ".join(clauses).rstrip(".") + "."


# Pairs


def _of_pairs(pairs: list[Overall], summary: Summary) -> list[str]:
    named = next((cell for cell in summary.cells if cell.named_baseline), None)
    asked = [each for each in pairs if named and each.first.baseline == named.id]
    pair = max(asked or pairs, key=lambda each: max(map(_urgency, each.all_rows))[:-1])
    row, rows = max(pair.all_rows, key=_urgency), pair.all_rows
    lacking = [f"The baseline {named.id} was not timed"] if named and not asked and row.axis == "binary" else []
    others = _other_pairs([each for each in pairs if each is not pair])
    if row.has_wrong_outputs:
        wrong = [row, *(each for each in rows if each.has_wrong_outputs and each is not row)]
        claim = f"{names.side(row)} gives other outputs than {names.baseline(row)} on {_places(wrong[:1], rows)}"
        also = [f"they also differ on {_places(wrong[1:], rows)}"] if wrong[1:] else []
        how = names.over_examples(row) or row.divergence
        return [*lacking, claim + (f": {how}" if how else ""), *_accuracy(rows), *also, *others]
    furthest = max(rows, key=lambda each: (each.outputs is None, each.outputs == "differ", each.output_error or 0))
    outputs = "outputs agree"
    if furthest.outputs != "agree" or row.axis == "model" or (not rows[1:] and names.over_examples(furthest)):
        outputs = f"{f'on {_places([furthest], rows)}, ' if rows[1:] else ''}{names.outputs_apart(furthest)}"
    file = filter(None, [answers.file_sizes(row, summary)])
    if row.axis == "model" and any(each.accuracy and each.accuracy.interval for each in rows):
        return [_speed(pair), *file, *_accuracy(rows), *others]  # how far its outputs lie apart then matters less
    return [*lacking, _speed(pair), outputs, *_accuracy(rows), *_metrics(rows), *file, *others]


def _accuracy(rows: list[Result]) -> list[str]:
    """Of the row that may have lost most."""
    found = [(row.accuracy.interval, row.accuracy, row) for row in rows if row.accuracy and row.accuracy.interval]
    worst = sorted(found, key=lambda each: (each[1].verdict != "worse", each[0]))[:1]
    return [names.accuracy(each) + (f" on {_places([row], rows)}" if rows[1:] else "") for _, each, row in worst]


def _other_pairs(pairs: list[Overall]) -> list[str]:
    def word(pair: Overall) -> str:
        verdicts = {row.verdict for row in pair.rows}
        changed = (f"{each} rows" for each in ("slower", "faster") if each in verdicts)
        bounded = all(row.verdict == "same" or show_bound(row.interval) for row in pair.rows)
        return (
            "other outputs" if pair.differing else next(changed, "no change in time" if bounded else "unsettled rows")
        )

    counts = Counter(map(word, pairs))
    if len(counts) == 1:
        return [f"{plural(len(pairs), 'other pair')} {'have' if pairs[1:] else 'has'} {word(pairs[0])}"]
    said = [f"{count} {'has' if count == 1 else 'have'} {each}" for each, count in counts.items()]
    return [f"of {len(pairs)} other pairs, {listed(said)}"] if pairs else []


def _urgency(row: Result) -> tuple[bool, bool, bool, bool, float]:
    worse, wrong = bool(row.changed_metrics("worse")), row.has_wrong_outputs
    return (
        wrong,
        bool(row.accuracy and row.accuracy.verdict == "worse") or row.verdict == "slower",
        worse,
        row.verdict == "faster",
        _distance(row.time_ratio),
    )


def _distance(ratio: float | None) -> float:
    return abs(math.log(ratio or 1))


def _places(rows: list[Result], among: Sequence[Result] = ()) -> str:
    modes = {row.mode for row in (*rows, *among)} != {"inference"}
    return listed(list(dict.fromkeys(names.task(row) if modes else row.workload for row in rows)), 3)


def _speed(pair: Overall) -> str:
    ours, theirs, rows = names.side(pair.first), names.baseline(pair.first), pair.rows

    def where(some: list[Result]) -> str:
        return f"with {names.subject(some[0])}" if pair.first.axis == "model" else f"on {_places(some, rows)}"

    slower, faster = ([row for row in rows if row.verdict == word] for word in ("slower", "faster"))
    if changed := slower or faster:
        row = max(changed, key=lambda each: _distance(each.time_ratio))
        cause = likely_cause(row.operators or [], bool(slower), row.threshold)
        rest = {
            word: [each for each in some if each is not row] for word, some in (("slower", slower), ("faster", faster))
        }
        also = "".join(f", and {word} on {_places(some, rows)}" for word, some in rest.items() if some)
        amount = show_times(row.time_ratio or 1, "slower", "faster")
        return f"{ours} is {amount} than {theirs} {where([row])}{f', from {cause.op}' if cause else ''}{also}"
    assert pair.interval
    if all(row.verdict == "same" for row in rows):
        return f"{ours} is as fast as {theirs} {where(rows)}"
    if pair.verdict == "same":
        return f"{ours} is as fast as {theirs} overall ({show_interval(pair.interval)})"
    return f"{ours} {show_known(pair.interval)} {theirs} {'overall' if rows[1:] else where(rows)}"


def _changed(rows: list[Result], verdict: MetricVerdict, metrics: Iterable[str]) -> dict[str, str]:
    """The largest change in each, with the row that it is of."""
    changed = {}
    for name in metrics:
        if some := [row for row in rows if name in row.changed_metrics(verdict)]:
            row, metric = max(some, key=lambda each: _distance(each.metrics[name].ratio)), METRICS[name]
            where = f" on {_places([row], rows)}" if rows[1:] else ""
            changed[name] = f"{metric.title} is {metric.unit.show_times(row.metrics[name].ratio or 1)}{where}"
    return changed


def _metrics(rows: list[Result]) -> list[str]:
    """What is worse, and load and memory where they are better. Where nothing is, those that are the same."""
    changed = _changed(rows, "worse", dict.fromkeys(["peak", *METRICS]))  # it is what a container's limit counts
    changed |= _changed(rows, "better", [name for name in ("load", "memory") if name not in changed])
    same = [name for name in ("load", "memory") if all(row.judged(name).verdict == "same" for row in rows)]
    if changed or not same:
        return list(changed.values())[:MOST_METRICS_NAMED]
    return [f"{listed(same)} {'are' if same[1:] else 'is'} the same"]


# Sweeps


def _of_sweeps(swept: list[Sweep], summary: Summary) -> list[str]:
    alone = len({names.without_settings(each.best) for each in swept}) == 1 and not swept[0].best.on_software
    places: dict[str, list[str]] = defaultdict(list)  # by their answer
    answered = _at_one_rate(swept)
    for sweep in (each for each in answered if each.ranked[1:]):
        place = _sized(sweep.best, summary) + ("" if alone else f" with {names.without_settings(sweep.best)}")
        places[speed.best_of(sweep, 2 if swept[1:] else 4)].append(place)
    clauses = [
        f"{'on' if at else 'On'} {listed(where, 3)}, {answer}" for at, (answer, where) in enumerate(places.items())
    ]
    if more := len(clauses[MOST_SWEEPS_NAMED:]):
        clauses[MOST_SWEEPS_NAMED:] = [f"{plural(more, 'more answer')} below"]
    if differing := [row for each in swept for row in each.differing]:
        changing = list(dict.fromkeys(map(names.settings, differing)))
        clauses.append(
            f"{listed(changing, 3)} {'change' if changing[1:] else 'changes'} the outputs of {_places(differing)}"
        )
    if unrun := list(dict.fromkeys(names.settings(row) for row in summary.results if row.cannot_follow)):
        clauses.append(f"{listed(unrun, 3)} cannot run")
    clauses += _accuracy(
        [row for each in swept for row in each.rows if row.accuracy and row.accuracy.verdict == "worse"]
    )
    if any(row.expected_outputs == "differ" for each in swept for row in each.rows):
        clauses.append("the outputs are not the expected ones")
    winners = [each.best for each in answered if each.rows[0] not in each.ties]
    clauses += [f"with that, {listed(costs)}"] if (costs := list(_changed(winners, "worse", METRICS).values())) else []
    return [*clauses, *_thriftiest(swept), *_most_samples([each.best for each in swept], summary)]


def _at_one_rate(swept: list[Sweep]) -> list[Sweep]:
    """For each task, the highest rate that some row holds, or else the lowest. The table has the others."""
    rows = sorted((each.best for each in swept), key=lambda row: -row.rate if row.is_overloaded else row.rate)
    rates = {names.task(row): row.rate for row in rows}
    return [each for each in swept if each.best.rate == rates[names.task(each.best)]]


def _thriftiest(swept: list[Sweep]) -> list[str]:
    """At a given rate the times may tie where the cost does not."""
    for sweep in (each for each in swept if each.best.rate and each.best.traffic):
        cores = {names.choice(row): row.traffic.cores_used for row in sweep.ranked if row.traffic and row.latency}
        if cores and any(row.judged("cpu").verdict in ("better", "worse") for row in sweep.rows):
            least, most = map(show_cores, (min(cores.values()), max(cores.values())))
            return [f"{min(cores, key=cores.__getitem__)} uses the fewest cores, {least} against up to {most}"]
    return []


def _sized(row: Result, summary: Summary) -> str:
    """Only its sizes, where the run has one model."""
    workload = summary.workload_of(row.workload)
    models, modes = {each.model_sha256 for each in summary.workloads}, {each.mode for each in summary.results}
    one_task = len(models) == 1 and len(modes) == 1
    rate = f" at {show_rate(row.rate)} requests a second" if row.rate else ""
    if workload and workload.sizes and one_task:
        return " ".join(f"{name}={size}" for name, size in workload.sizes.items()) + rate
    return _places([row]) + rate


def _most_samples(rows: list[Result], summary: Summary) -> list[str]:
    """Where one model ran in several batch sizes."""
    workloads = [each for row in rows if (each := summary.workload_of(row.workload))]
    if len({each.model_sha256 for each in workloads}) > 1 or len({each.batch for each in workloads}) < 2:
        return []
    best = max(rows, key=lambda row: row.samples_per_second or 0)
    return [f"{_sized(best, summary)} takes the most samples a second"]


# Nothing to compare


def _of_lone_rows(summary: Summary) -> str:
    timed = [row for row in summary.results if row.seconds_per_step]
    if served := [row for row in summary.results if row.traffic]:
        held = max((row for row in served if not row.is_overloaded), key=lambda row: row.rate, default=None)
        return f"On {names.task(held)}, {names.at_any_rate(held)} {names.service(held)}" if held else ""
    if not timed:
        reasons = [each.reason for each in summary.outcomes if each.reason and each.status != "unsupported"]
        reasons += [each.reason for each in summary.outcomes if each.reason]
        return f"Nothing was timed{f': {reasons[0]}' if reasons else ''}"
    first = names.subject(timed[0])
    own = [row for row in timed if names.subject(row) == first]
    times = [f"{show_seconds(row.seconds_per_step)} on {names.task(row)}{_beside_a_step(row)}" for row in own]
    subjects = {names.subject(row) for row in timed}
    unrun = [row for row in summary.results if row.reason and names.subject(row) not in subjects][:1]
    lacking = [f"{names.subject(row)} is {row.status}: {str(row.reason).partition('. ')[0]}" for row in unrun]
    return "; ".join([f"A step of {first} takes {listed(times, 3)}", *_most_samples(own, summary), *lacking])


def _beside_a_step(row: Result) -> str:
    said = names.generation(row) or (row.accuracy and names.accuracy(row.accuracy))
    return f" ({said})" if said else ""


def _of_one_binary(summary: Summary) -> str:
    cell = next((cell for cell in summary.cells if cell.size), None)
    if cell is None or cell.size is None:
        return "No binary could be inspected"
    holds = f", with {listed(cell.usable_providers)}" if cell.usable_providers else ""
    kind = " ".join(filter(None, ["the", cell.flavor, "build"])) + (f" of {cell.version}" if cell.version else "")
    return f"{cell.id} is {kind}{holds}, and loads {show_bytes(cell.size.runtime_bytes)}"
