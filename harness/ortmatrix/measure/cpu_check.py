"""A build that cannot be timed here still runs each workload: on its CPU provider, or under emulation."""

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers.rows import compare_answers
from ortmatrix.measure.check import check
from ortmatrix.measure.measurement import Measurement, SaveLog
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.records import CPU_CHECK, EMULATED_CHECK, Row
from ortmatrix.targets.drivers import MODES
from ortmatrix.workloads.workload import Workload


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
    if not wanted:
        return
    measurements = {
        measurement.row.variant: measurement
        for measurement in planner.comparison([workload], wanted, launcher).measurements
    }
    check([each for each in measurements.values() if each.ok], launcher)
    for row in (row for row in untimed if row.cell in twins):
        measurement, peer = measurements[twins[row.cell].variant], peers[row.cell]
        measurement.baseline = measurements[peer.variant] if peer and measurements[peer.variant].ok else None
        (_record_emulated if row.cell in emulated else _record)(row, measurement, save_log)


def _peer(twin: Row, rows: list[Row], planner: RowPlanner) -> Row | None:
    """The CPU cell that is most like it."""
    cell = planner.cells[twin.cell].record

    def unlikeness(row: Row) -> tuple[bool, ...]:
        other = planner.cells[row.cell].record
        return other.version != cell.version, other.origin != cell.origin, other.flavor != cell.flavor

    return min((row for row in rows if row.status == "ok" and row.provider == "cpu"), key=unlikeness, default=None)


def _record(row: Row, twin: Measurement, save_log: SaveLog) -> None:
    if twin.row.status == "failed":
        row.status, row.reason, row.resumable = "failed", f"on its CPU provider: {twin.row.reason}", twin.row.resumable
        row.log = twin.keep_log(save_log)
        return
    if not twin.ok:
        row.checks[CPU_CHECK] = f"it did not run: {twin.row.reason}"
        return
    compare_answers(twin)
    answers = "losses" if twin.trains else "outputs"
    if twin.baseline is None or twin.row.outputs is None:
        reason = twin.row.outputs_reason
        row.checks[CPU_CHECK] = (
            f"it ran, but {reason}" if reason else f"it ran, with no CPU cell's {answers} to compare"
        )
        return
    row.outputs_on_cpu = twin.row.outputs
    relation = "differ from" if twin.row.divergence else "agree with"
    row.checks[CPU_CHECK] = f"its {answers} {relation} those of {twin.baseline.row.cell}"
    if found := twin.row.divergence:
        found.detail += ", on the CPU provider"
        row.outputs, row.divergence = "differ", found
        row.set_baseline(twin.baseline.row.variant)


def _record_emulated(row: Row, twin: Measurement, save_log: SaveLog) -> None:
    if not twin.ok:
        row.status, row.reason, row.resumable = (
            twin.row.status,
            f"{EMULATED_CHECK}: {twin.row.reason}",
            twin.row.resumable,
        )
        row.log = twin.keep_log(save_log)
        return
    compare_answers(twin)
    compared = ("outputs", "outputs_reason", "output_error", "divergence", "expected_outputs", "expected_divergence")
    for name in (*compared, "losses", "steady", "unsteadiness"):
        setattr(row, name, getattr(twin.row, name))
    row.checks[EMULATED_CHECK] = "it ran"
    if twin.baseline and twin.row.outputs:
        relation = "differ from" if twin.row.divergence else "agree with"
        answers = "losses" if twin.trains else "outputs"
        row.checks[EMULATED_CHECK] = f"its {answers} {relation} those of {twin.baseline.row.cell}"
        row.set_baseline(twin.baseline.row.variant)
