"""How many rows a plan has, and how long they take, as far as that is known before any binary is probed."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ortmatrix.plan.cells import Cell
from ortmatrix.plan.pairs import LONE_SHARE
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import sweep_for
from ortmatrix.records import Variant
from ortmatrix.system.devices import has_hardware
from ortmatrix.targets.drivers import MODES, PYTHON, driver_beneath
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import CPU, provider_named, split_providers

STARTS_SECONDS = 0.6  # for the three processes that a row gets however small its budget


class Effort(NamedTuple):
    rows: int
    seconds: float  # of measuring; installing and compiling come on top


def effort_of(comparisons: Iterable[dict[Variant, Variant | None]], budget: float) -> Effort:
    """Each comparison gives the baseline of each of its rows."""
    rows, shares = 0, 0.0
    for baselines in filter(None, comparisons):
        rows += len(baselines)
        shares += sum(baseline not in (None, row) for row, baseline in baselines.items()) or LONE_SHARE
    return Effort(rows, max(shares * budget, rows * STARTS_SECONDS))


def likely_effort(plan: Plan, cells: Sequence[Cell]) -> Effort:
    """`cells` are those that will have a binary."""
    comparisons = (list(_variants(plan, cells, [each.name for each in specs], mode)) for specs, mode in plan.tasks)
    return effort_of(({**plan.pairing.baselines(each)} for each in comparisons), plan.settings.budget)


def _variants(plan: Plan, cells: Sequence[Cell], workloads: list[str], mode: str) -> Iterator[Variant]:
    native = [cell for cell in cells if not (cell.recipe and cell.recipe.is_cross)]
    able = [cell for cell in native if not MODES[mode].trains or _may_train(cell)]
    several = len({name for cell in cells for name in _timed_providers(cell, plan)}) > 1
    asked = plan.drivers or [PYTHON.name]
    drivers = dict.fromkeys(name for each in asked for name in (driver_beneath(mode, each), each) if name)
    sweep_on = functools.cache(lambda provider: sweep_for(provider, plan.sweep, several))
    for cell in able if any(not cell.reference for cell in able) else ():
        for workload, provider, driver in product(workloads, _timed_providers(cell, plan), drivers):
            for settings in sweep_on(provider):
                yield Variant(cell.id, workload, mode, provider, driver, settings)


def _may_train(cell: Cell) -> bool:
    """Of a binary that has yet to be probed, only upstream's name for it can speak against that."""
    if cell.flavor:
        return "training_api" in FLAVORS[cell.flavor].features
    return not re.search(r"(^|/)onnxruntime(?![-_]training)[^/]*(?<!\.so)$", str(cell.binary))


def _timed_providers(cell: Cell, plan: Plan) -> list[str]:
    names = dict.fromkeys([*([CPU.name] if plan.across == "provider" else []), *split_providers(cell.provider)])
    needed = {name: provider_named(name).hardware for name in names}
    return [
        name for name, each in needed.items() if has_hardware(each) or (each.software and plan.settings.software_gpu)
    ]
