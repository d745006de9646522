"""A GPU build that cannot be timed here still runs each workload on its CPU provider, beside a CPU cell."""

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.check import check, compare_answers
from ortmatrix.measure.entrant import Entrant, SaveLog
from ortmatrix.measure.lineup import Lineup
from ortmatrix.records import CPU_CHECK, Row
from ortmatrix.system.progress import tick
from ortmatrix.workloads.workload import Workload

MODES = ("inference", "training")


def check_on_cpu(lineup: Lineup, workload: Workload, rows: list[Row], launcher: Launcher, save_log: SaveLog) -> None:
    """Writes the outcome into the rows of such builds."""
    timed = {row.cell for row in rows if row.status == "ok"}
    untimed = [row for row in rows if row.cell not in timed and row.provider != "cpu" and row.mode in MODES]
    untimed = [row for row in untimed if lineup.cells[row.cell].record.origin == "built"]
    twins = {row.cell: twin for row in untimed if (twin := lineup.on_cpu(row)).status == "ok"}
    peers = {cell: _peer(twin, rows, lineup) for cell, twin in twins.items()}
    wanted = list({row.key: row for row in [*peers.values(), *twins.values()] if row}.values())
    if not wanted:
        return
    entrants = {entrant.row.key: entrant for entrant in lineup.comparison(workload, wanted, launcher).entrants}
    for entrant in (each for each in entrants.values() if each.ok):
        tick(f"{entrant.row.workload}, {entrant.row.mode}: checking {entrant.row.cell} on the CPU")
        with entrant.bearing_setbacks():
            check(entrant, workload, launcher)
    for row in (row for row in untimed if row.cell in twins):
        entrant, peer = entrants[twins[row.cell].key], peers[row.cell]
        entrant.baseline = entrants[peer.key] if peer and entrants[peer.key].ok else None
        _record(row, entrant, workload, save_log)


def _peer(twin: Row, rows: list[Row], lineup: Lineup) -> Row | None:
    """The CPU cell that is most like it."""
    cell = lineup.cells[twin.cell].record

    def unlikeness(row: Row) -> tuple[bool, ...]:
        other = lineup.cells[row.cell].record
        return other.version != cell.version, other.origin != cell.origin, other.flavor != cell.flavor

    return min((row for row in rows if row.status == "ok" and row.provider == "cpu"), key=unlikeness, default=None)


def _record(row: Row, twin: Entrant, workload: Workload, save_log: SaveLog) -> None:
    if twin.row.status == "failed":
        row.status, row.reason = "failed", f"on its CPU provider: {twin.row.reason}"
        row.log = save_log("-".join(row.key), f"{twin.log}\n{row.reason}\n".lstrip())
        return
    if not twin.ok:
        row.checks[CPU_CHECK] = f"it did not run: {twin.row.reason}"
        return
    compare_answers(twin, workload)
    answers = "losses" if twin.trains else "outputs"
    if twin.baseline is None or twin.row.outputs is None:
        row.checks[CPU_CHECK] = f"it ran, with no CPU cell's {answers} to compare"
        return
    row.outputs_on_cpu = twin.row.outputs
    relation = "differ from" if twin.row.divergence else "agree with"
    row.checks[CPU_CHECK] = f"its {answers} {relation} those of {twin.baseline.row.cell}"
    if found := twin.row.divergence:
        found.detail += ", on the CPU provider"
        row.outputs, row.divergence, row.baseline = "differ", found, twin.baseline.row.cell
