"""clang is quicker, but upstream tests only g++. Cells that are compared all get the same one."""

from dataclasses import replace

from ortmatrix.plan.builds.recipe import Source
from ortmatrix.plan.plan import Plan
from ortmatrix.system.cache import cached, entry_path, is_complete


def remember_that_clang_fails(source: Source) -> None:
    cached("compilers", _key(source), f"that {source} needs g++", lambda folder: None)


def _key(source: Source) -> str:
    return str(replace(source, ref="") if source.one_tree else source)


def with_one_compiler(plan: Plan) -> Plan:
    recipes = [cell.recipe for cell in plan.cells if cell.recipe]
    sources = {each.source for each in recipes if each.may_fall_back}
    # Only a named baseline is compared with another provider's cells, and a vendor's image has no clang.
    beside_a_vendor = plan.baseline and any(each.in_vendors_image and not each.options.compiler for each in recipes)
    if not (beside_a_vendor or any(is_complete(entry_path("compilers", _key(each))) for each in sources)):
        return plan
    cells = [
        replace(cell, recipe=replace(cell.recipe, falls_back=True))
        if cell.recipe and cell.recipe.may_fall_back
        else cell
        for cell in plan.cells
    ]
    return replace(plan, cells=cells)
