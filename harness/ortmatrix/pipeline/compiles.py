"""Compiles a plan's cells before any is used, since what one of them meets can decide how the others are built."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ortmatrix.compiling.compilers import remember_that_clang_fails, with_one_compiler
from ortmatrix.compiling.diagnosis import CompileError
from ortmatrix.errors import StatusError, file_failure
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.files.conversion import with_operator_list
from ortmatrix.pipeline.planning import plan_cell
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.plan.cells import Cell
from ortmatrix.plan.plan import Plan
from ortmatrix.system.progress import warn

if TYPE_CHECKING:
    from ortmatrix.compiling.compile import Compilation

Compiled = Path | StatusError  # the folder of a build, or why there is none


def require_engine_for(plan: Plan) -> None:
    if plan.build and any(plan_cell(cell, plan).origin == "built" for cell in plan.cells):
        from ortmatrix.system import engine

        engine.client()


def prepare_compilation(name: str, recipe: Recipe, launcher: Launcher) -> "Compilation":
    from ortmatrix.compiling.compile import Compilation

    return Compilation.prepare(name, recipe, launcher.scratch, lambda known: with_operator_list(known, launcher))


def compile_cells(plan: Plan, launcher: Launcher, leave_out: Collection[str] = ()) -> Iterator[tuple[Cell, Compiled]]:
    """Each cell as it finishes, and again after a change of compiler. A file that fails is the next cell's first."""
    suspects: list[str] = []
    for cell in with_one_compiler(plan).cells if plan.build else ():
        if cell.recipe is None or cell.id in leave_out or plan_cell(cell, plan).origin != "built":
            continue
        outcome: Compiled
        try:
            outcome = prepare_compilation(cell.id, cell.recipe, launcher).compile(suspects)
        except CompileError as error:
            if _only_clang_fails(cell.id, cell.recipe, error, launcher):
                remember_that_clang_fails(cell.recipe.source)
                warn(
                    f"With clang, {cell.id} {error.cause}. Going on with g++, for every cell that it is compared with."
                )
                yield from compile_cells(plan, launcher, leave_out)
                return
            outcome, suspects = error, [*suspects, *error.objects]
        except (StatusError, OSError) as error:
            outcome = error if isinstance(error, StatusError) else file_failure(error)
        yield cell, outcome


def _only_clang_fails(name: str, recipe: Recipe, error: CompileError, launcher: Launcher) -> bool:
    if recipe.falls_back or not recipe.may_fall_back:
        return False
    try:
        prepare_compilation(name, replace(recipe, falls_back=True), launcher).configure(error.objects)
    except StatusError:
        return False
    return True
