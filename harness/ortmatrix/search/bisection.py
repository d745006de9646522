"""`ortmatrix bisect`: the first published release that shows a symptom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from packaging.version import Version
from pydantic import BaseModel

from ortmatrix.analysis.result import Result
from ortmatrix.errors import Failed, InputError
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.binary_names import check_release
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.report.units import show_change
from ortmatrix.system.index import published_versions
from ortmatrix.system.progress import say
from ortmatrix.targets.releases import PACKAGES

Symptom = Literal["fails", "differs", "slower"]
CHECK_BUDGET = 0.5  # seconds; a failure or a difference shows at once


class Step(BaseModel):
    version: str
    outcome: Literal["good", "bad", "skipped"]
    evidence: str


class Bisection(BaseModel):
    symptom: Symptom | None = None
    last_good: str | None = None
    first_bad: str | None = None
    workload: str | None = None
    mode: str | None = None
    evidence: str = ""
    skipped: list[str] = []  # between last_good and first_bad: the change may be in any of these
    steps: list[Step] = []


@dataclass(frozen=True)
class Trials:
    package: str
    options: Options
    run_options: RunOptions

    def rows(self, versions: Sequence[str]) -> list[tuple[Result, Result]]:
        """The first release's rows beside the last one's. Raises Failed where one cannot be installed."""
        names = [f"{self.package}=={version}" for version in versions]
        summary = run(plan_binaries(names, replace(self.options, across="binary")), self.run_options)
        if broken := next((cell for cell in summary.cells if cell.status != "ok"), None):
            raise Failed(f"{broken.id} cannot be used: {broken.reason}")
        rows = {row.variant: row for row in summary.results}
        first = [row for row in summary.results if row.cell == names[0]]
        return [(row, rows[other]) for row in first if (other := row.variant._replace(cell=names[-1])) in rows]


def bisect(good: str, bad: str, options: Options, run_options: RunOptions) -> Bisection:
    python = options.python or "3.11"
    if len(set(options.drivers)) > 1:  # their rows would be set against each other, not against GOOD
        raise InputError("bisect follows one driver at a time", "Give --driver once.")
    for version in (good, bad):
        check_release(version, python)
    if Version(good) == Version(bad):
        raise InputError("GOOD and BAD are the same release", "Name two, such as 1.19.2 1.22.0.")
    trains = options.train or any(mode != "inference" for mode in options.modes)
    key = "training" if trains else "inference", "+".join(options.providers) or "cpu"
    if key not in PACKAGES:
        raise InputError(f"upstream publishes no {key[1]} wheels to search", "Use --provider cpu or cuda.")
    trials = Trials(PACKAGES[key][0], options, run_options)
    pairs = [
        pair for pair in trials.rows([good, bad]) if pair[0].status != "unsupported" or pair[0].mode == "inference"
    ]
    if not any(ours.status == "ok" for ours, _ in pairs):
        raise Failed(f"GOOD ({good}) does not run: {pairs[0][0].reason if pairs else ''}", "Name a release that does.")
    found = _symptom([theirs for ours, theirs in pairs if ours.status == "ok"])
    if found is None:
        unsure = [row.budget_to_settle for _, row in pairs if row.budget_to_settle]
        advice = f"; its speed is inconclusive, which --budget {max(unsure):g} should settle" if unsure else ""
        return Bisection(evidence=f"{bad} does not fail, differ or run slower than {good}{advice}")
    return _search(good, bad, *found, trials, python)


def _symptom(rows: list[Result]) -> tuple[Symptom, Result] | None:
    slowest_first = sorted(rows, key=lambda row: -(row.time_ratio or 0))
    shown: list[tuple[Symptom, Result]] = [
        *(("fails", row) for row in rows if row.status in ("failed", "unsupported")),
        *(("differs", row) for row in rows if row.outputs == "differ"),
        *(("slower", row) for row in slowest_first if row.verdict == "slower"),
    ]
    return next(iter(shown), None)


def _search(good: str, bad: str, symptom: Symptom, row: Result, trials: Trials, python: str) -> Bisection:
    settings = trials.options.settings
    budget = settings.budget if symptom == "slower" else min(settings.budget, CHECK_BUDGET)
    narrowed: dict[str, Any] = {
        "modes": [row.mode],
        "drivers": [row.driver],
        "workloads": [row.workload],
        "train": False,
    }
    narrowed["sweep"] = {name: [value] for name, value in row.settings.items()}
    options = replace(trials.options, **narrowed, settings=settings.model_copy(update={"budget": budget}))
    trials = replace(trials, options=options)
    low, high = sorted([Version(good), Version(bad)])
    between = [each for each in published_versions(trials.package, python) if low < Version(each) < high]
    # GOOD may be the newer one, to find the release that mended something.
    releases = [good, *(between if low == Version(good) else reversed(between)), bad]
    candidates, steps = list(releases), []
    while len(candidates) > 2:
        middle = len(candidates) // 2
        step = _try(good, candidates[middle], symptom, row, trials)
        say(f"{step.version} is {step.outcome}: {step.evidence}")
        steps.append(step)
        if step.outcome == "skipped":
            del candidates[middle]
        else:
            candidates = candidates[middle:] if step.outcome == "good" else candidates[: middle + 1]
    last_good, first_bad = candidates
    return Bisection(
        symptom=symptom,
        last_good=last_good,
        first_bad=first_bad,
        workload=row.workload,
        mode=row.mode,
        evidence=next((step.evidence for step in steps if step.version == first_bad), _evidence(row)),
        skipped=releases[releases.index(last_good) + 1 : releases.index(first_bad)],
        steps=steps,
    )


def _try(good: str, version: str, symptom: Symptom, bad: Result, trials: Trials) -> Step:
    try:
        pairs = trials.rows([version] if symptom == "fails" else [good, version])
    except Failed as error:
        return Step(version=version, outcome="skipped", evidence=error.cause)
    row = next(row for _, row in pairs if row.variant._replace(cell=bad.cell) == bad.variant)
    shows: bool | None
    if symptom == "fails":
        shows = None if row.status == "skipped" and not row.needs_inputs else row.status != "ok"
    elif not row.is_compared:
        shows = None  # it has a fault of another kind, which hides this one
    elif symptom == "differs":
        shows = row.outputs == "differ"
    else:
        shows = (row.time_ratio or 1) > (1 + (bad.time_ratio or 1)) / 2
    return Step(
        version=version, outcome="skipped" if shows is None else "bad" if shows else "good", evidence=_evidence(row)
    )


def _evidence(row: Result) -> str:
    if row.status != "ok":
        return str(row.reason)
    if row.divergence:
        return f"'{row.divergence.output}' differs, {row.divergence.detail}"
    return f"outputs agree, time {show_change(row.time_ratio)}" if row.is_compared else "it runs"
