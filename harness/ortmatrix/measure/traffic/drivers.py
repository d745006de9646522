"""Chooses the C driver where callers would queue for Python's lock."""

import math
from dataclasses import replace

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.check import check
from ortmatrix.measure.examples import compare_answers
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.measure.traffic.requests import has_compiler
from ortmatrix.records import Row
from ortmatrix.stats.traffic import lock_shows
from ortmatrix.system import machine
from ortmatrix.system.progress import say
from ortmatrix.targets.drivers import PYTHON, C
from ortmatrix.workloads.workload import Workload


def rows_past_the_lock(planner: RowPlanner, workloads: list[Workload], mode: str, launcher: Launcher) -> list[Row]:
    """The rows of one comparison. A driver that the user has named stays, and so does one that is to be soaked."""
    names = [each.spec.name for each in workloads]
    rows = planner.rows(names, mode)
    crowded = [row for row in rows if row.status == "ok" and row.driver == PYTHON.name and row.callers > 1]
    if planner.plan.drivers or planner.plan.settings.soak or not crowded or not has_compiler():
        return rows
    trial = planner.comparison(workloads, crowded[:1], launcher)
    at_once = min(max(row.callers for row in crowded), len(machine.cores()))
    highest = max(row.rate or math.inf for row in crowded)
    try:
        for look in (check, compare_answers):  # the first example may be the smallest
            look(trial.alive(), launcher)
            if not any(lock_shows(min(at_once / each.step_seconds, highest)) for each in trial.alive()):
                return rows
    finally:
        trial.discard_answers()
    say(f"{names[0]}: its requests are so short that Python's lock would show, so the C driver calls it.")
    return replace(planner, plan=replace(planner.plan, drivers=[C.name])).rows(names, mode)
