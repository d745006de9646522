"""Bisect's first step: what BAD shows against GOOD, and what could not be seen."""

from collections.abc import Iterator

from ortmatrix.analysis.names import guessed_inputs, how_to_settle, random_work, task
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.errors import Failed, InputError
from ortmatrix.pipeline.run import RunOptions
from ortmatrix.records import RowKey
from ortmatrix.search.answer import Bisection
from ortmatrix.search.candidates import Candidates
from ortmatrix.search.halving import ATTEMPTS, Change
from ortmatrix.search.platform import platform_of
from ortmatrix.search.symptoms import TIMED, UNASKED, Symptom, change_in, evidence, figures, symptoms_named, verdict
from ortmatrix.search.trials import Target, compare, plan_for
from ortmatrix.targets.drivers import MODES
from ortmatrix.units import show_change


def target_of(candidates: Candidates, asked: str | None, options: RunOptions) -> Target | Bisection:
    """What the ends show; or, where they show nothing, the answer."""
    names, plan = candidates.names, plan_for(candidates.plan, asked)
    symptoms = [symptom for each in ([asked] if asked else UNASKED) for symptom in symptoms_named(each)]
    for attempt in range(ATTEMPTS if asked else 1):
        summary = compare(candidates, [0, len(names) - 1], plan, attempt, options)
        rows = _rows_of_bad(summary)
        for symptom in symptoms:
            if showing := [row for row in rows if verdict(symptom, row, summary)]:
                return _strongest(symptom, showing, summary, plan.python)
        unsettled = [(symptom, row) for symptom in symptoms for row in rows if verdict(symptom, row, summary) is None]
        if not any(figures(symptom, row, summary) for symptom, row in unsettled):
            break  # more time would show no more
    found = Bisection(good=names[0], bad=names[-1], fix=candidates.for_a_fix)
    doubts = [*(doubt(symptom, row, summary) for symptom, row in unsettled), *_left_out(symptoms, summary)]
    found.unchecked = list(dict.fromkeys(doubts))
    if not doubts:
        found.evidence = _all_clear(found, asked, symptoms, rows, summary)
    return found


def _rows_of_bad(summary: Summary) -> list[Result]:
    """Those that GOOD runs."""
    if broken := next((cell for cell in summary.cells if cell.status != "ok"), None):
        raise Failed(f"{broken.id} cannot be used: {broken.reason}")
    good, bad = (cell.id for cell in summary.cells)
    running = {row.variant._replace(cell=bad) for row in summary.results if row.cell == good and row.status == "ok"}
    if not running:
        clearest = min((row for row in summary.results if row.cell == good), key=lambda row: _is_idle(row, summary))
        if clearest.needs_inputs:
            raise InputError(f"{clearest.workload}: {clearest.reason}")
        bad_runs = any(row.status == "ok" for row in summary.results)
        cure = "BAD does: to find where that changed, swap the two." if bad_runs else "Nor does BAD."
        raise Failed(f"GOOD ({good}) does not run: {clearest.reason}", cure)
    # Where the user names a driver that is a layer, the row beneath it is there too, and is the one to compare.
    rows = (row for row in summary.results if row.variant in running)
    return [row for row in rows if row.status != "ok" or not row.shows_a_drivers_cost]


def _is_idle(row: Result, summary: Summary) -> bool:
    """Nobody expects an inference build to train."""
    return row.status == "unsupported" and MODES[row.mode].trains and summary.cells[0].flavor == "inference"


def _strongest(symptom: Symptom, rows: list[Result], summary: Summary, python: str) -> Target:
    total, row = max(
        ((change_in(symptom, row, summary) or Change(1), row) for row in rows), key=lambda pair: pair[0].value
    )
    # A row that failed has no device.
    running = next(each for each in summary.results if each.variant == row.variant._replace(cell=summary.cells[0].id))
    return Target(
        symptom=symptom,
        row=RowKey.of(row.variant),
        total=total,
        evidence=evidence(symptom, row, summary),
        platform=platform_of(running, summary.cells[-1], python),
    )


def doubt(symptom: Symptom, row: Result, summary: Summary) -> str:
    seen = f"{task(row)}: {evidence(symptom, row, summary).rstrip('.')}"
    if verdict(Symptom("fails"), row, summary):
        return f"{seen}. `--symptom fails` finds since when."
    if row.random_work and symptom.name in TIMED:
        return random_work(row.workload)
    if symptom.name not in TIMED or not figures(symptom, row, summary):
        return f"{seen}."
    advice = (
        how_to_settle([row]) if row.budget_to_settle and not symptom.metric else "A larger --budget may settle that."
    )
    return f"{seen} is inconclusive. {advice}"


def _left_out(symptoms: list[Symptom], summary: Summary) -> Iterator[str]:
    """What was asked for, and has no figures that could clear BAD."""
    names = {symptom.name for symptom in symptoms}
    for row in summary.results if names != {"bigger"} else ():
        if row.cell == summary.cells[0].id and row.status != "ok" and not _is_idle(row, summary):
            yield f"{task(row)}: GOOD does not run it: {row.reason}"
    if "slower" in names:
        yield from (guessed_inputs(each) for each in summary.workloads if each.guessed_inputs)


def _all_clear(
    found: Bisection, asked: str | None, symptoms: list[Symptom], rows: list[Result], summary: Summary
) -> str:
    good, bad = found.good[:12], found.bad[:12]
    bounds = [each[1][1] for symptom in symptoms for row in rows if (each := figures(symptom, row, summary))]
    bound = f" (at most {show_change(max(bounds))})" if bounds else ""
    if asked:
        return f"{bad} does not show the symptom '{asked}' against {good}{bound}"
    others = "--symptom can also name load, memory or bigger"
    return f"{bad} does not fail, differ or run slower than {good}{bound}; {others}"
