"""A build that cannot be timed here still runs each workload: on its CPU provider, or under emulation."""

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.check import check
from ortmatrix.measure.examples import compare_answers
from ortmatrix.measure.measurement import Measurement, SaveLog
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.records import Row
from ortmatrix.targets.drivers import MODES
from ortmatrix.workloads.workload import Workload

_ANSWERS: tuple[str, ...] = (
    "outputs",
    "outputs_reason",
    "output_error",
    "divergence",
    "expected_outputs",
    "expected_divergence",
)
_ANSWERS += ("losses", "steady", "unsteadiness", "examples", "tally", "accuracy_reason", "generation")


def check_on_cpu(
    planner: RowPlanner, workload: Workload, rows: list[Row], launcher: Launcher, save_log: SaveLog
) -> None:
    """Writes the outcome into the rows of such builds."""
    rows = [row for row in rows if row.workload == workload.spec.name]
    timed = {row.cell for row in rows if row.status == "ok"}
    built = {name: cell for name, cell in planner.cells.items() if cell.record.origin == "built" and name not in timed}
    emulated = [name for name, cell in built.items() if cell.is_emulated]
    untimed = [row for row in rows if row.cell in built and MODES[row.mode].cpu_check]
    untimed = [row for row in untimed if row.provider != "cpu" or row.cell in emulated]
    twins = {row.cell: twin for row in reversed(untimed) if (twin := planner.on_cpu(row)).status == "ok"}
    first_emulated = next((twins[cell] for cell in emulated if cell in twins), None)
    peers = {
        cell: _peer(twin, rows, planner) or (first_emulated if cell in emulated else None)
        for cell, twin in twins.items()
    }
    wanted = list({row.variant: row for row in [*peers.values(), *twins.values()] if row}.values())
    if not wanted or workload.spec.for_gpus:  # the smaller workloads show as much, and far sooner
        return
    measurements = {
        measurement.row.variant: measurement
        for measurement in planner.comparison([workload], wanted, launcher).measurements
    }
    check([each for each in measurements.values() if each.ok], launcher)
    for cell, peer in peers.items():
        ran = peer and measurements[peer.variant].ok
        measurements[twins[cell].variant].baseline = measurements[peer.variant] if peer and ran else None
    compare_answers([each for each in measurements.values() if each.ok], launcher)
    for row in (row for row in untimed if row.cell in twins):
        _record(row, measurements[twins[row.cell].variant], row.cell in emulated, save_log)


def _peer(twin: Row, rows: list[Row], planner: RowPlanner) -> Row | None:
    """The CPU cell that is most like it."""
    cell = planner.cells[twin.cell].record

    def unlikeness(row: Row) -> tuple[bool, ...]:
        other = planner.cells[row.cell].record
        return other.version != cell.version, other.origin != cell.origin, other.flavor != cell.flavor

    return min((row for row in rows if row.status == "ok" and row.provider == "cpu"), key=unlikeness, default=None)


def _record(row: Row, twin: Measurement, emulated: bool, save_log: SaveLog) -> None:
    """Under emulation it ran as the row asks, so all that it showed is the row's. On the CPU, only a fault is."""
    found, how = twin.row, "under emulation" if emulated else "on the CPU"
    if found.status == "failed" or (emulated and not twin.ok):
        row.status, row.reason, row.resumable = found.status, f"{how}: {found.reason}", found.resumable
        row.log = twin.keep_log(save_log)
        return
    row.checked_on = "emulator" if emulated else "cpu"
    if not twin.ok:
        row.checks[how] = f"it did not run: {found.reason}"
        return
    row.checks[how] = f"it ran, but {found.outputs_reason or f'no CPU cell gave {twin.scenario.answer} to compare'}"
    if twin.baseline and found.outputs:
        relation = "differ from" if found.divergence else "agree with"
        row.checks[how] = f"its {twin.scenario.answer} {relation} those of {twin.baseline.row.cell}"
        if emulated or found.divergence:
            row.set_baseline(twin.baseline.row.variant)
    if emulated:
        for name in _ANSWERS:
            setattr(row, name, getattr(found, name))
    else:
        row.outputs_on_cpu = found.outputs
        if found.divergence:
            found.divergence.detail += ", on the CPU provider"
            row.outputs, row.divergence = "differ", found.divergence
