"""`ortmatrix shrink`: compiles three builds, compares them, and leaves the smallest right one ready to ship."""

from pathlib import Path

from ortmatrix.analysis.contents.small_builds import small_builds, smallest_right
from ortmatrix.analysis.result import Summary
from ortmatrix.compiling.builds import find_build
from ortmatrix.compiling.compilers import with_one_compiler
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.pipeline.shipping import Shipment, holds_a_shipment, ship
from ortmatrix.plan.builds.cost import estimate_compile
from ortmatrix.plan.plan import Plan
from ortmatrix.store.writer import check_writable
from ortmatrix.system.progress import say
from ortmatrix.units import listed, show_duration


class Shrunk(Summary):
    chosen: str | None = None
    shipped: Shipment | None = None


def shrink(plan: Plan, out: Path, run_options: RunOptions) -> Shrunk:
    holds_a_shipment(out)  # a refusal comes before the compiles
    check_writable(out)
    _announce_compiles(plan)
    summary = run(plan, run_options)
    builds = small_builds(summary)
    shrunk = Shrunk(**dict(summary))
    if chosen := smallest_right(builds):
        shrunk.chosen = chosen.cell.id
        shrunk.shipped = ship(
            next(cell for cell in with_one_compiler(plan).cells if cell.id == shrunk.chosen), plan, out
        )
    return shrunk


def _announce_compiles(plan: Plan) -> None:
    recipes = {cell.id: cell.recipe for cell in plan.cells if cell.recipe and not cell.recipe.why_impossible()}
    waiting = {name: recipe for name, recipe in recipes.items() if not find_build(recipe, check_tree=False)}
    estimates = [estimate_compile(recipe, plan.build_command) for recipe in waiting.values()]
    if estimates:
        seconds = sum(sum(each.seconds.values()) for each in estimates)
        cost = f"{'at least' if estimates[0].at_least else 'about'} {show_duration(seconds)}"
        say(f"To compile first: {listed(list(waiting))}, in {cost} on this machine if no objects are cached.")
