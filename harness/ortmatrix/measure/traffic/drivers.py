"""Chooses the C driver where callers would queue for Python's lock."""

from dataclasses import replace

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.check import check
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.measure.traffic.requests import has_compiler
from ortmatrix.records import Row
from ortmatrix.system import machine
from ortmatrix.system.progress import say
from ortmatrix.targets.drivers import PYTHON, C
from ortmatrix.units import show_seconds
from ortmatrix.workloads.workload import Workload

LOCK_SECONDS, LOCK_SHARE = 1e-5, 0.1  # about how long a request holds it, and the share of the time at which that shows


def rows_past_the_lock(planner: RowPlanner, workloads: list[Workload], mode: str, launcher: Launcher) -> list[Row]:
    """The rows of one comparison. A driver that the user has named stays."""
    names = [each.spec.name for each in workloads]
    rows = planner.rows(names, mode)
    crowded = [row for row in rows if row.status == "ok" and row.driver == PYTHON.name and row.callers > 1]
    if planner.plan.drivers or not crowded or not has_compiler():
        return rows
    trial = planner.comparison(workloads, crowded[:1], launcher)
    check(trial.alive(), launcher)
    trial.discard_answers()
    at_once = min(max(row.callers for row in crowded), len(machine.cores()))
    for step in (
        each.step_seconds for each in trial.alive() if LOCK_SHARE * each.step_seconds < at_once * LOCK_SECONDS
    ):
        say(f"{names[0]}: its steps take {show_seconds(step)}, so Python's lock would show. The C driver calls it.")
        return replace(planner, plan=replace(planner.plan, drivers=[C.name])).rows(names, mode)
    return rows
