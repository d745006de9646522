"""Where each cell's binary would come from. Downloads nothing and starts nothing."""

from pathlib import Path
from shlex import quote

from ortmatrix.compiling.builds import find_build
from ortmatrix.plan.builds.cost import estimate_compile
from ortmatrix.plan.cells import Cell
from ortmatrix.plan.effort import Effort, likely_effort
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord
from ortmatrix.system.private_paths import without_home


def plan_cell(cell: Cell, plan: Plan) -> CellRecord:
    record = CellRecord(
        id=cell.id, flavor=cell.flavor, provider=cell.provider, version=cell.version, reference=cell.reference
    )
    record.named_baseline, recipe = cell.id == plan.baseline, cell.recipe
    if recipe and (reason := recipe.why_impossible()):
        record.status, record.reason = "unsupported", reason
        return record
    if recipe:
        record.build = recipe.describe()
    if cell.binary and not (recipe and plan.build):
        record.origin, record.binary = "published" if cell.published else "given", shown_source(cell.binary)
    elif recipe and (plan.build or find_build(recipe, check_tree=False)):
        record.origin, record.notes = "built", recipe.notes()
    else:
        mark_uncompiled(record, cell, plan)
    return record


def planned_effort(plan: Plan) -> Effort:
    return likely_effort(plan, [cell for cell in plan.cells if plan_cell(cell, plan).status == "ok"])


def mark_uncompiled(record: CellRecord, cell: Cell, plan: Plan) -> None:
    assert cell.recipe
    command = plan.build_command
    record.status, record.reason = "skipped", f"no published binary; build it with `{command} --only {quote(cell.id)}`"
    record.origin, record.to_compile = None, estimate_compile(cell.recipe, command)


def shown_source(binary: str) -> str:
    """Results get published, so they do not say more of a path than they must."""
    path = Path(binary)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else without_home(str(binary))
