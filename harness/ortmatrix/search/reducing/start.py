"""The first step: an ordinary comparison, which says what there is to look for, and on which example."""

import tempfile
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ortmatrix.analysis.names import guessed_inputs
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.operators import likely_cause
from ortmatrix.errors import Failed, InputError
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Plan
from ortmatrix.records import RowKey
from ortmatrix.search.ends import doubt
from ortmatrix.search.platform import platform_of
from ortmatrix.search.symptoms import TIMED, UNASKED, UNSTEADY, Symptom, symptoms_named, verdict
from ortmatrix.search.trials import plan_for
from ortmatrix.workloads.examples.example import Arrays
from ortmatrix.workloads.storing import read_arrays
from ortmatrix.workloads.workload import Workload


class Start(BaseModel):
    symptom: Symptom
    good: RowKey
    bad: RowKey
    versions: list[str]  # of GOOD and BAD
    commits: list[str | None]  # that they were built from
    platform: dict[str, str]
    example: str | None = None  # its name, or the start of a reason that has its place
    first_node: str | None = None
    operator: str | None = None


class NoSymptom(BaseModel):
    unchecked: list[str]


def find_start(plan: Plan, asked: str | None) -> Start | NoSymptom:
    """What fails or differs shows at once, so the model is timed only if neither does."""
    doubts: list[str] = []
    for names in [[asked]] if asked else [list(UNASKED[:2]), list(UNASKED[2:])]:
        summary = _compare(plan_for(plan, names[0]), names[0])
        good, bad = summary.results[0], summary.results[-1]
        for symptom in (each for name in names for each in symptoms_named(name)):
            shows = bad.steady is False if symptom == UNSTEADY else good is not bad and verdict(symptom, bad, summary)
            if shows:
                return _start(symptom, good, bad, summary, plan.python)
            doubts += [doubt(symptom, bad, summary)] if shows is None else []
        if good is bad:  # alone, it can only be unsteady
            return NoSymptom(unchecked=[] if bad.steady else ["Its outputs could not show whether it is steady."])
    if "slower" in names:
        doubts += [guessed_inputs(each) for each in summary.workloads if each.guessed_inputs]
    return NoSymptom(unchecked=list(dict.fromkeys(doubts)))


def _compare(plan: Plan, symptom: str) -> Summary:
    wanted = {"operators": symptom == "slower", "awaited": [symptom] if symptom in TIMED else []}
    with tempfile.TemporaryDirectory() as results:
        plan = replace(plan, settings=plan.settings.model_copy(update=wanted))
        summary = run(plan, RunOptions(Path(results), is_trial=True))
    for cell in (cell for cell in summary.cells if cell.status != "ok"):
        raise Failed(f"{cell.id} cannot be used: {cell.reason}")
    good, bad = summary.results[0], summary.results[-1]
    if good.needs_inputs:
        raise InputError(f"{good.workload}: {good.reason}")
    if good.status != "ok" or bad.resumable:
        cure = "BAD does: swap the two." if bad.status == "ok" else ""
        raise Failed(f"GOOD does not run the model: {good.reason}" if good.reason else str(bad.reason), cure)
    return summary


def _start(symptom: Symptom, good: Result, bad: Result, summary: Summary, python: str) -> Start:
    cause, found = likely_cause(bad.operators or [], True, summary.settings.threshold), bad.divergence
    differs = found if symptom == Symptom("differs") else None
    cells = summary.cells[0], summary.cells[-1]
    return Start(
        symptom=symptom,
        good=RowKey.of(good.variant),
        bad=RowKey.of(bad.variant),
        versions=[str(each.version) for each in cells],
        commits=[each.build.commit if each.build else None for each in cells],
        platform=platform_of(good, summary.cells[-1], python),
        example=(differs and differs.example) or bad.reason or (bad.examples and bad.examples.slowest) or None,
        first_node=differs.first_node if differs else None,
        operator=cause.op if cause else None,
    )


def inputs_of(workload: Workload, start: Start) -> Arrays:
    """The example that showed it, or else the largest."""
    if not (examples := workload.examples):
        return read_arrays(workload.inputs)
    for example in (examples[number] for number in range(len(examples)) if start.example):
        if start.example == example.name or str(start.example).startswith(f"on {example.place}:"):
            return example.arrays
    return examples[examples.largest].arrays
