"""Splits a plan into jobs. Never by binary: a ratio needs both of its sides on one machine."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan.cells import Cell, may_join
from ortmatrix.plan.plan import Plan
from ortmatrix.system.digests import digest_of
from ortmatrix.targets.hardware import FLEET_HARDWARE
from ortmatrix.targets.providers import hardware_of, split_providers

HARDWARE = FLEET_HARDWARE
# The job of the cells that share a compiler, without and with --build. `build --job` is told nothing but the name.
UNPUBLISHED_CPU_CELLS, ALL_CPU_CELLS = "unpublished-cpu-cells", "all-cpu-cells"


@dataclass(frozen=True)
class Shard:
    name: str
    hardware: str
    plan: Plan
    untimed_cells: Sequence[str] = ()  # its cells that no runner can time


def job_name(text: str) -> str:
    """Users' text as a name that means nothing to a shell, a glob or a file system, and stays distinct."""
    plain = re.sub(r"[^a-z0-9.@+_-]+", "-", text.lower())[:60].strip("-.")
    is_free = plain == text and text not in (UNPUBLISHED_CPU_CELLS, ALL_CPU_CELLS)
    return plain if is_free else f"{plain}-{digest_of(text)[:8]}".lstrip("-")


def shards_of(plan: Plan, hardware: Sequence[str]) -> list[Shard]:
    """One shard for each workload on each kind of `hardware` that has cells to time."""
    own = {kind: [cell for cell in plan.cells if _is_timed_on(cell, [kind])] for kind in HARDWARE if kind in hardware}
    kinds = [kind for kind, cells in own.items() if cells]
    if not kinds:
        cure = "Add the hardware that the cells need to --hardware, or cells for this hardware to the matrix."
        raise InputError(f"no cell can be timed on {' or '.join(hardware)}", cure)
    # What nobody can time rides with the first kind, so that the report has its size, its features and the reason.
    untimed = [cell for cell in plan.cells if not cell.reference and not _is_timed_on(cell, kinds)]
    shards = []
    for kind in kinds:
        baseline = [cell for cell in plan.cells if cell.id == plan.baseline and _is_timed_on(cell, [kind, "cpu"])]
        timed = [*own[kind], *baseline]
        references = [cell for cell in plan.cells if cell.reference and may_join(cell, timed)]
        untimed_cells = [cell.id for cell in untimed if kind == kinds[0]]
        wanted = {*(cell.id for cell in [*timed, *references]), *untimed_cells}
        cells = [cell for cell in plan.cells if cell.id in wanted]
        shards += [
            Shard(f"{kind}-{job_name(specs[0].name)}", kind, replace(plan, cells=cells, workloads=specs), untimed_cells)
            for specs in plan.on_machine(has_gpu=kind != HARDWARE[0]).workload_groups
            if any(map(plan.modes_of, specs))
        ]
    if not shards:
        raise InputError("no workload runs in the chosen modes", "Add `train: true` to one, or the inference mode.")
    return shards


def find_shard(shards: list[Shard], name: str) -> Shard:
    named = {shard.name: shard for shard in shards}
    if name not in named:
        raise InputError(f"--shard: there is no shard '{name}'", suggest(name, named))
    return named[name]


def builds_of(plan: Plan, hardware: Sequence[str]) -> dict[str, list[Cell]]:
    """By job name: the cells that would be timed and have no binary or, with --build, all that can be compiled."""
    cells = [each for each in _compilable(plan) if plan.build or _is_needed(each, plan, hardware)]
    # Where clang fails, one command moves all of these to g++. In jobs of their own they would get unlike compilers.
    shared = [cell for cell in cells if cell.recipe and cell.recipe.may_fall_back]
    builds = {ALL_CPU_CELLS if plan.build else UNPUBLISHED_CPU_CELLS: shared} if len(shared) > 1 else {}
    return builds | {job_name(cell.id): [cell] for cell in cells if not (builds and cell in shared)}


def build_job(plan: Plan, name: str) -> Plan:
    """A job that `plan --hardware` names, or any one cell."""
    builds = {job_name(cell.id): [cell] for cell in _compilable(plan)}
    for everything in (False, True):
        builds |= builds_of(replace(plan, build=everything), HARDWARE)
    if name not in builds:
        raise InputError(f"--job: there is no build '{name}'", suggest(name, builds))
    return replace(plan, cells=builds[name])


def describe_jobs(plan: Plan, hardware: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """Two lists that a CI can take as job matrices."""
    builds = builds_of(plan, hardware)
    job_of = {cell.id: name for name, cells in builds.items() for cell in cells}
    return {
        "builds": [
            {"name": name, "cell": ", ".join(cell.id for cell in cells), "hardware": _hardware_of(cells[0])}
            for name, cells in builds.items()
        ],
        "shards": [
            {
                "name": shard.name,
                "hardware": shard.hardware,
                "workload": shard.plan.workloads[0].name,
                "cells": [cell.id for cell in shard.plan.cells],
                "providers": _device_providers(shard),
                "builds": list(dict.fromkeys(job_of[cell.id] for cell in shard.plan.cells if cell.id in job_of)),
            }
            for shard in shards_of(plan, hardware)
        ],
    }


def _device_providers(shard: Shard) -> list[str]:
    cells = [cell for cell in shard.plan.cells if _is_timed_on(cell, [shard.hardware])]
    return sorted({name for cell in cells for name in split_providers(cell.provider)} - {"cpu"})


def _hardware_of(cell: Cell) -> str:
    """A GPU of any vendor is looked for on the CPU's runners."""
    name = hardware_of(cell.provider).name
    return name if name in HARDWARE else HARDWARE[0]


def _compilable(plan: Plan) -> list[Cell]:
    return [cell for cell in plan.cells if cell.recipe and _is_possible(cell)]


def _is_needed(cell: Cell, plan: Plan, hardware: Sequence[str]) -> bool:
    """A CPU baseline is timed on every kind of hardware."""
    return not cell.binary and _is_timed_on(cell, [*hardware, "cpu"] if cell.id == plan.baseline else hardware)


def _is_possible(cell: Cell) -> bool:
    return not (cell.recipe and cell.recipe.why_impossible())


def _is_timed_on(cell: Cell, hardware: Sequence[str]) -> bool:
    return not cell.reference and _is_possible(cell) and _hardware_of(cell) in hardware
