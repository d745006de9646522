"""`ortmatrix build`: only the container builds."""

from dataclasses import replace
from pathlib import Path

from ortmatrix.binaries.size import measure_size
from ortmatrix.compiling.builds import LOG, built_binary
from ortmatrix.compiling.bundle import export_build
from ortmatrix.errors import Setback
from ortmatrix.launch.launcher import Launcher
from ortmatrix.pipeline.inspection import prepare_compilation, require_engine_for
from ortmatrix.pipeline.planning import plan_cell
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.cells import Cell
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord
from ortmatrix.store.writer import check_writable, writing_to
from ortmatrix.system.cache import working_folder
from ortmatrix.system.files import write_file


def build(plan: Plan, configure_only: bool, out: Path | None) -> list[CellRecord]:
    plan = replace(plan, build=True)
    with workspace(plan.settings) as launcher:
        require_engine_for(plan)
        if out:
            check_writable(out)
        return [_build_cell(cell, plan, launcher, configure_only, out) for cell in plan.cells]


def _build_cell(cell: Cell, plan: Plan, launcher: Launcher, configure_only: bool, out: Path | None) -> CellRecord:
    record = plan_cell(cell, plan)
    if record.origin != "built" or cell.recipe is None:
        return record
    outcome: Path | Setback
    try:
        compilation = prepare_compilation(cell.id, cell.recipe, launcher)
        record.version = record.version or compilation.recipe.version
        if configure_only:
            record.build = compilation.configure()
            return record
        outcome = compilation.compile()
        binary = built_binary(outcome)
        record.build, record.sha256, record.log = binary.build, binary.sha256, str(outcome / LOG)
        record.size = measure_size(binary, cell.provider)
    except Setback as setback:
        outcome, record.status, record.reason = setback, setback.status, str(setback)
        if setback.log:
            log = working_folder("logs", cell.id, f"log of {cell.id}") / LOG
            write_file(log, setback.log)
            record.log = str(log)
    if out:
        with writing_to(out):
            export_build(cell.id, cell.recipe, outcome, out)
    return record
