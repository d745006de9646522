"""`ortmatrix shrink`: builds three rungs, compares them, and leaves the smallest right one ready to ship."""

from pathlib import Path

from ortmatrix.analysis.result import Summary
from ortmatrix.analysis.rungs import rungs_of, smallest_right
from ortmatrix.errors import InputError
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.pipeline.shipping import Shipment, ship
from ortmatrix.plan.plan import Plan
from ortmatrix.report.rungs import rungs_headline
from ortmatrix.store.writer import check_writable


class Shrunk(Summary):
    chosen: str | None = None
    shipped: Shipment | None = None


def shrink(plan: Plan, out: Path, run_options: RunOptions) -> Shrunk:
    if (out / "matrix.yaml").exists() and not (out / "libonnxruntime.so").exists():
        raise InputError(f"{out} has a matrix.yaml that shrink did not write", "Name another folder with --out.")
    check_writable(out)
    summary = run(plan, run_options)
    rungs = rungs_of(summary)
    shrunk = Shrunk(**dict(summary) | {"headline": rungs_headline(rungs)})
    if chosen := smallest_right(rungs):
        shrunk.chosen = chosen.cell.id
        shrunk.shipped = ship(next(cell for cell in plan.cells if cell.id == shrunk.chosen), plan, out)
    return shrunk
