"""Bisect's first step: what BAD shows against GOOD, and what could not be seen."""

from collections.abc import Iterator

from ortmatrix.analysis.result import Result, Summary
from ortmatrix.errors import Failed, InputError
from ortmatrix.pipeline.run import RunOptions
from ortmatrix.records import RowKey
from ortmatrix.report.bisection import Bisection
from ortmatrix.report.bug_report import platform_of
from ortmatrix.report.names import task
from ortmatrix.report.sentences import guessed_inputs, random_work
from ortmatrix.report.units import show_change
from ortmatrix.search.candidates import Candidates
from ortmatrix.search.halving import ATTEMPTS, Rise
from ortmatrix.search.symptoms import TIMED, UNASKED, Sign, evidence, figures, rise, signs_of, verdict
from ortmatrix.search.trials import Target, compare, plan_for
from ortmatrix.targets.drivers import MODES


def target_of(candidates: Candidates, symptom: str | None, options: RunOptions) -> Target | Bisection:
    """What the ends show; or, where they show nothing, the answer."""
    names, plan = candidates.names, plan_for(candidates.plan, symptom)
    signs = [sign for each in ([symptom] if symptom else UNASKED) for sign in signs_of(each)]
    for attempt in range(ATTEMPTS if symptom else 1):
        summary = compare(candidates, [0, len(names) - 1], plan, attempt, options)
        rows = _rows_of_bad(summary)
        for sign in signs:
            if showing := [row for row in rows if verdict(sign, row, summary)]:
                return _strongest(sign, showing, summary, plan.python)
        unsettled = [(sign, row) for sign in signs for row in rows if verdict(sign, row, summary) is None]
        if not any(figures(sign, row, summary) for sign, row in unsettled):
            break  # more time would show no more
    found = Bisection(good=names[0], bad=names[-1], fix=candidates.for_a_fix)
    doubts = [*(_doubt(sign, row, summary) for sign, row in unsettled), *_left_out(signs, summary)]
    found.unchecked = list(dict.fromkeys(doubts))
    if not doubts:
        found.evidence = _all_clear(found, symptom, signs, rows, summary)
    return found


def _rows_of_bad(summary: Summary) -> list[Result]:
    """Those that GOOD runs."""
    if broken := next((cell for cell in summary.cells if cell.status != "ok"), None):
        raise Failed(f"{broken.id} cannot be used: {broken.reason}")
    good, bad = (cell.id for cell in summary.cells)
    running = {row.variant._replace(cell=bad) for row in summary.results if row.cell == good and row.status == "ok"}
    if not running:
        telling = min((row for row in summary.results if row.cell == good), key=lambda row: _is_idle(row, summary))
        if telling.needs_inputs:
            raise InputError(f"{telling.workload}: {telling.reason}")
        bad_runs = any(row.status == "ok" for row in summary.results)
        cure = "BAD does: to find where that changed, swap the two." if bad_runs else "Nor does BAD."
        raise Failed(f"GOOD ({good}) does not run: {telling.reason}", cure)
    # Where the user names a driver that is a layer, the row beneath it is there too, and is the one to compare.
    rows = (row for row in summary.results if row.variant in running)
    return [row for row in rows if row.status != "ok" or not row.shows_a_drivers_cost]


def _is_idle(row: Result, summary: Summary) -> bool:
    """Nobody expects an inference build to train."""
    return row.status == "unsupported" and MODES[row.mode].trains and summary.cells[0].flavor == "inference"


def _strongest(sign: Sign, rows: list[Result], summary: Summary, python: str) -> Target:
    total, row = max(((rise(sign, row, summary) or Rise(1), row) for row in rows), key=lambda pair: pair[0].value)
    # A row that failed has no device.
    running = next(each for each in summary.results if each.variant == row.variant._replace(cell=summary.cells[0].id))
    return Target(
        sign=sign,
        row=RowKey.of(row.variant),
        total=total,
        evidence=evidence(sign, row, summary),
        platform=platform_of(running, summary.cells[-1], python),
    )


def _doubt(sign: Sign, row: Result, summary: Summary) -> str:
    seen = f"{task(row)}: {evidence(sign, row, summary).rstrip('.')}"
    if verdict(Sign("fails"), row, summary):
        return f"{seen}. `--symptom fails` finds since when."
    if row.random_work and sign.symptom in TIMED:
        return random_work(row.workload)
    if sign.symptom not in TIMED or not figures(sign, row, summary):
        return f"{seen}."
    budget = row.budget_to_settle if sign.metric is None else None
    return f"{seen} is inconclusive. `--budget {budget or 2 * summary.settings.budget:g}` may settle that."


def _left_out(signs: list[Sign], summary: Summary) -> Iterator[str]:
    """What was asked for, and has no figures that could clear BAD."""
    symptoms = {sign.symptom for sign in signs}
    for row in summary.results if symptoms != {"bigger"} else ():
        if row.cell == summary.cells[0].id and row.status != "ok" and not _is_idle(row, summary):
            yield f"{task(row)}: GOOD does not run it: {row.reason}"
    if "slower" in symptoms:
        yield from (guessed_inputs(each) for each in summary.workloads if each.guessed_inputs)


def _all_clear(found: Bisection, symptom: str | None, signs: list[Sign], rows: list[Result], summary: Summary) -> str:
    good, bad = found.good[:12], found.bad[:12]
    bounds = [each[1][1] for sign in signs for row in rows if (each := figures(sign, row, summary))]
    bound = f" (at most {show_change(max(bounds))})" if bounds else ""
    if symptom:
        return f"{bad} does not show the symptom '{symptom}' against {good}{bound}"
    others = "--symptom can also name load, memory or bigger"
    return f"{bad} does not fail, differ or run slower than {good}{bound}; {others}"
