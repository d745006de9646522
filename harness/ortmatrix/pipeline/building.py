"""`ortmatrix build`: only the container builds."""

from collections.abc import Callable
from pathlib import Path

from ortmatrix.binaries.size import measure_size
from ortmatrix.compiling.builds import LOG, built_binary, read_manifest
from ortmatrix.compiling.bundle import export_build
from ortmatrix.compiling.compile import with_source
from ortmatrix.compiling.compilers import with_one_compiler
from ortmatrix.compiling.dependencies import fetch_dependencies, fill_mirror
from ortmatrix.compiling.faults import find_faults
from ortmatrix.errors import StatusError
from ortmatrix.pipeline.compiles import compile_cells, prepare_compilation, require_engine_for
from ortmatrix.pipeline.planning import plan_cell
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord
from ortmatrix.store.writer import check_writable, save_log, writing_to
from ortmatrix.units import plural


def build(plan: Plan, results: Path, out: Path | None, with_image: bool = True) -> list[CellRecord]:
    with workspace(plan.settings) as launcher:
        require_engine_for(plan)
        if out:
            check_writable(out)
        compiled = {}
        for cell, outcome in compile_cells(plan, launcher):
            compiled[cell.id] = outcome
            if out and cell.recipe:
                with writing_to(out):
                    export_build(cell.id, cell.recipe, outcome, out, with_image)
        return _for_each_build(plan, results, lambda record, recipe: _describe(record, compiled[record.id]))


def _describe(record: CellRecord, outcome: Path | StatusError) -> None:
    if isinstance(outcome, StatusError):
        raise outcome
    binary = built_binary(outcome)
    record.version = record.version or read_manifest(outcome).version
    record.build, record.sha256, record.log = binary.build, binary.sha256, str(outcome / LOG)
    record.size = measure_size(binary, record.provider)


def configure(plan: Plan, results: Path) -> list[CellRecord]:
    def configure_one(record: CellRecord, recipe: Recipe) -> None:
        compilation = prepare_compilation(record.id, recipe, launcher)
        record.version, record.build = record.version or compilation.recipe.version, compilation.configure()

    with workspace(plan.settings) as launcher:
        require_engine_for(plan)
        return _for_each_build(plan, results, configure_one)


def download(plan: Plan, results: Path) -> list[CellRecord]:
    def download_one(record: CellRecord, recipe: Recipe) -> None:
        recipe, tree = with_source(recipe, launcher.scratch)
        archives = fetch_dependencies(recipe, tree.path, find_faults(tree.path, recipe.patches(), recipe.mirror).found)
        if recipe.mirror:
            with writing_to(recipe.mirror):
                fill_mirror(recipe.mirror, archives)
        record.notes.append(f"fetched its source and {plural(len(archives), 'archive')}")

    with workspace(plan.settings) as launcher:
        return _for_each_build(plan, results, download_one)


def _for_each_build(plan: Plan, results: Path, work: Callable[[CellRecord, Recipe], None]) -> list[CellRecord]:
    plan = with_one_compiler(plan)
    records = [plan_cell(cell, plan) for cell in plan.cells]
    for cell, record in zip(plan.cells, records, strict=True):
        try:
            if record.origin == "built" and cell.recipe:
                work(record, cell.recipe)
        except StatusError as problem:
            record.status, record.reason = problem.status, str(problem)
            record.log = str(results.absolute() / save_log(results, cell.id, problem.log)) if problem.log else None
    return records
