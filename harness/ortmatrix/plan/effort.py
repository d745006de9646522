"""How many rows a plan has, and how long they take, as far as that is known before any binary is probed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ortmatrix.plan.cells import Cell
from ortmatrix.plan.pairs import LONE_SHARE
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.rows import list_rows
from ortmatrix.plan.sweeps import rate_of
from ortmatrix.records import Settings, Variant
from ortmatrix.system.devices import has_hardware
from ortmatrix.targets.drivers import MODES, PYTHON
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import CPU, provider_named, split_providers

STARTS_SECONDS = 0.6  # for the three processes that a row gets however small its budget


class Effort(NamedTuple):
    rows: int
    seconds: float  # of measuring; installing and compiling come on top


def effort_of(comparisons: Iterable[Mapping[Variant, Variant | None]], settings: Settings) -> Effort:
    """Each comparison gives the baseline of each of its rows."""
    rows, shares = 0, 0.0
    for baselines in filter(None, comparisons):
        rows += len(baselines)
        compared = sum(baseline not in (None, row) for row, baseline in baselines.items())
        shares += compared or LONE_SHARE * len({rate_of(row.settings) for row in baselines})
    return Effort(rows, max(shares * settings.budget, rows * STARTS_SECONDS) + rows * settings.soak)


def likely_effort(plan: Plan, cells: Sequence[Cell]) -> Effort:
    """`cells` are those that will have a binary."""
    native = {cell.id: cell for cell in cells if not (cell.recipe and cell.recipe.is_cross)}
    providers = {name: _timed_providers(cell, plan) for name, cell in native.items()}
    trainers = {name for name, cell in native.items() if _may_train(cell)}

    def runs(row: Variant) -> bool:
        return row.cell in trainers or not MODES[row.mode].trains

    comparisons = (
        list_rows(plan, providers, [each.name for each in specs], mode, lambda *_: PYTHON.name, runs)
        for specs, mode in plan.tasks
    )
    return effort_of((plan.pairing.baselines(list(filter(runs, rows))) for rows in comparisons), plan.settings)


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
