"""Bisect's measurements: ordinary runs of one row, kept in a journal so that an interrupted search goes on."""

import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.operators import likely_cause
from ortmatrix.errors import Failed
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Plan
from ortmatrix.records import RowKey
from ortmatrix.search.answer import Trial
from ortmatrix.search.candidates import Candidates
from ortmatrix.search.halving import Change, Range
from ortmatrix.search.symptoms import TIMED, Symptom, change_in, evidence
from ortmatrix.store.writer import writing_to
from ortmatrix.system.files import write_file
from ortmatrix.system.progress import say
from ortmatrix.units import plural, show_duration

CHECK_BUDGET = 0.5  # seconds; a failure, a difference or a size shows at once


class Reading(BaseModel):
    changes: list[Change] | None  # None: the candidate cannot be tried
    evidence: list[str]  # for each change, or of why there is none
    operator: str | None = None
    seconds: float = 0.0


class Target(BaseModel):
    """What the two ends showed."""

    symptom: Symptom
    row: RowKey
    total: Change
    evidence: str
    platform: dict[str, str]


class Journal(BaseModel):
    target: Target | None = None
    readings: dict[str, Reading] = {}

    @classmethod
    def read(cls, path: Path) -> "Journal":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def write(self, path: Path) -> None:
        with writing_to(path.parent):
            write_file(path, self.model_dump_json())


def plan_for(plan: Plan, symptom: str | None) -> Plan:
    if symptom is None or symptom in TIMED:
        return plan
    return replace(plan, settings=plan.settings.model_copy(update={"budget": min(plan.settings.budget, CHECK_BUDGET)}))


def compare(candidates: Candidates, indices: list[int], plan: Plan, attempt: int, options: RunOptions) -> Summary:
    """The first is the baseline. Each attempt has twice the budget of the one before."""
    cells = [candidates.cell(candidates.names[index]) for index in indices]
    # The ends and the last pair give the culprit's share, so they need exact ratios, as an unclear step does.
    exact = plan.settings.full_budget or attempt > 0 or len(indices) == 2
    settings = plan.settings.model_copy(update={"budget": plan.settings.budget * 2**attempt, "full_budget": exact})
    plan = replace(plan, cells=cells, across="binary", baseline=None, settings=settings)
    summary = run(plan, replace(options, is_trial=True))
    for outcome in (each for each in summary.outcomes if each.resumable):  # no candidate is to blame for that
        raise Failed(f"the bisection was cut off: {outcome.reason}", "The same command goes on with it.")
    return summary


@dataclass
class Trials:
    """The judge of a search."""

    candidates: Candidates
    target: Target
    journal: Journal
    path: Path
    options: RunOptions
    steps: list[Trial] = field(default_factory=list)
    latest: Reading = field(default_factory=lambda: Reading(changes=None, evidence=[]))

    def halves(self, span: Range, middle: int, attempt: int) -> tuple[Change, Change] | None:
        self.latest = self._reading([middle, *span], attempt)
        return (self.latest.changes[0], self.latest.changes[1]) if self.latest.changes else None

    def whole(self, span: Range, attempt: int) -> Change:
        self.latest = self._reading([*span], attempt)
        return self.latest.changes[0] if self.latest.changes else Change(0)

    def decided(self, middle: int, is_bad: bool | None, candidates_left: int) -> None:
        outcome = "skipped" if is_bad is None else "bad" if is_bad else "good"
        step = Trial(version=self.candidates.names[middle], outcome=outcome, evidence="; ".join(self.latest.evidence))
        self.steps.append(step)
        left = math.ceil(math.log2(candidates_left + 1)) + 1  # the last one confirms
        # A candidate that cannot be built says so sooner than the others will be judged.
        judged = sum(each.outcome != "skipped" for each in self.steps)
        spent = sum(each.seconds for each in self.journal.readings.values() if each.changes or not judged)
        seconds = spent / (judged or len(self.steps))
        say(f"{step.version[:12]} is {outcome}: {step.evidence}")
        say(f"{plural(left, 'step')} left, in about {show_duration(left * seconds)}.")

    def _reading(self, indices: list[int], attempt: int) -> Reading:
        key = f"{indices} {attempt}"
        if key not in self.journal.readings:
            started = time.monotonic()
            reading = self._halves(indices, attempt) if indices[2:] else self._whole(indices, attempt)
            self.journal.readings[key] = reading.model_copy(update={"seconds": time.monotonic() - started})
            self.journal.write(self.path)
        return self.journal.readings[key]

    def _halves(self, indices: list[int], attempt: int) -> Reading:
        symptom = self.target.symptom
        # The ends are known to work and not to. Otherwise the middle is the baseline of both.
        summary, (middle, *ends) = self._compare(indices[:1] if symptom.needs_no_baseline else indices, attempt)
        broken = next((cell for cell in summary.cells if cell.status != "ok"), None)
        if broken or (middle.status != "ok" and symptom.name != "fails"):
            return Reading(changes=None, evidence=[str((broken or middle).reason)])
        if symptom.needs_no_baseline:
            fails = change_in(symptom, middle, summary)
            return Reading(
                changes=fails and [fails, Change(1 - fails.value)], evidence=[evidence(symptom, middle, summary)]
            )
        good, bad = (change_in(symptom, row, summary) for row in ends)
        said = [f"{row.cell}: {evidence(symptom, row, summary)}" for row in ends]
        if not (good and bad):
            return Reading(changes=None, evidence=said)
        before = good if symptom.name == "differs" else Change(-good.value, good.margin)
        return Reading(changes=[before, bad], evidence=[f"against it, {said[0]}", said[1]])

    def _whole(self, indices: list[int], attempt: int) -> Reading:
        symptom = self.target.symptom
        summary, (good, bad) = self._compare(indices, attempt, operators=symptom.name == "slower")
        found = change_in(symptom, bad, summary) if good.status == "ok" else None
        cause = likely_cause(bad.operators or [], True, summary.settings.threshold)
        parted = bad.divergence.first_op if bad.divergence and symptom.name == "differs" else None
        return Reading(
            changes=found and [found],
            evidence=[evidence(symptom, bad, summary)],
            operator=cause.op if cause else parted,
        )

    def _compare(self, indices: list[int], attempt: int, operators: bool = False) -> tuple[Summary, list[Result]]:
        row, name = self.target.row, self.target.symptom.name
        plan = plan_for(self.candidates.plan, name)
        narrowed = replace(
            plan,
            workloads=[spec for spec in plan.workloads if spec.name == row.workload],
            modes=[row.mode],
            drivers=plan.drivers or [row.driver],
            sweep=[row.variant.settings],
            settings=plan.settings.model_copy(
                update={"operators": operators, "awaited": [name] if name in TIMED else []}
            ),
        )
        summary = compare(self.candidates, indices, narrowed, attempt, self.options)
        rows = {each.variant: each for each in summary.results}
        variants = (row.variant._replace(cell=cell.id) for cell in summary.cells)
        return summary, [
            rows.get(each) or Result.of(each, status="skipped", reason="it did not run") for each in variants
        ]
