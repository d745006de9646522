"""Joins a matrix, or a list of binaries, with the options into a plan."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan.binary_names import locate_binary
from ortmatrix.plan.cells import Cell, Expansion, given_cells, matches, may_join, select
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.matrix.sections import Matrix, WorkloadSection, load_matrix
from ortmatrix.plan.matrix.yaml_file import Document
from ortmatrix.plan.pairs import Pairing
from ortmatrix.plan.sweeps import RowSettings, rate_of, sweep_of
from ortmatrix.plan.workloads import (
    AskedShapes,
    InputNames,
    WorkloadSpec,
    chosen,
    for_modes,
    in_each_size,
    section_of,
    with_built_ins,
    with_unique_names,
    workload_of,
)
from ortmatrix.records import Settings
from ortmatrix.system.devices import has_hardware
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import warn
from ortmatrix.system.shipped import shipped
from ortmatrix.targets.drivers import GENERATE, INFERENCE
from ortmatrix.targets.providers import CPU, hardware_of, split_providers
from ortmatrix.targets.settings import SettingValue

MAX_ROWS = 10_000  # a day of measuring, at the default budget


@dataclass(frozen=True)
class Options:
    """What the command line adds to a matrix, or changes in it."""

    matrix: Path | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    workloads: Sequence[str] = ()
    models: Sequence[str] = ()
    inputs: str | None = None
    tokenizer: str | None = None
    new_tokens: int | None = None
    shapes: AskedShapes = field(default_factory=dict)
    input_names: InputNames = lambda model: ()
    train: bool = False
    providers: Sequence[str] = ()
    plugins: Sequence[str] = ()
    custom_ops: Sequence[str] = ()
    sweep: Mapping[str, Sequence[SettingValue]] = field(default_factory=dict)  # the values of each setting
    across: str | None = None
    runs_on: Sequence[str] = ()
    modes: Sequence[str] = ()
    drivers: Sequence[str] = ()
    python: str | None = None
    build: bool = False
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True)
class Plan:
    cells: list[Cell]
    workloads: list[WorkloadSpec]
    modes: list[str]
    drivers: list[str]  # empty: Python where a cell can, else C
    baseline: str | None
    python: str
    build: bool
    settings: Settings
    sweep: list[RowSettings]  # the settings of each row
    across: str = "binary"
    custom_ops: Sequence[str] = ()  # each named as a binary is
    runs_on: Sequence[str] = ()  # systems and processors
    matrix_file: Path | None = None  # as the user named it
    gpu_workloads: Sequence[WorkloadSpec] = ()  # they are among the workloads where a cell's GPU is at hand

    @property
    def digest(self) -> str:
        cells = [(cell.id, cell.provider, cell.plugins, cell.recipe and cell.recipe.identity) for cell in self.cells]
        rows = self.workloads, self.modes, self.drivers, self.pairing, self.sweep, self.runs_on
        return digest_of(
            cells, *rows, self.custom_ops, self.settings.model_dump(exclude={"awaited", "allow_unchecked"})
        )

    @property
    def pairing(self) -> Pairing:
        return Pairing(self.across, self.baseline, across_drivers=len(self.drivers) > 1)

    @property
    def workload_groups(self) -> list[list[WorkloadSpec]]:
        """The workloads that are measured together. Models are compared size by size."""
        if self.across != "model":
            return [[spec] for spec in self.workloads]
        by_size: dict[object, list[WorkloadSpec]] = {}
        for spec in self.workloads:
            by_size.setdefault(tuple(spec.sizes.items()), []).append(spec)
        return list(by_size.values())

    @property
    def tasks(self) -> list[tuple[list[WorkloadSpec], str]]:
        """The workloads and the mode of each comparison."""
        every = [
            ([spec for spec in specs if spec.runs_in(mode)], mode)
            for specs in self.workload_groups
            for mode in self.modes
        ]
        return [(specs, mode) for specs, mode in every if specs]

    def on_machine(self, has_gpu: bool) -> "Plan":
        common = [spec for spec in self.workloads if not spec.for_gpus]
        return replace(self, workloads=[*common, *(self.gpu_workloads if has_gpu else ())])

    def modes_of(self, workload: WorkloadSpec) -> list[str]:
        return [mode for mode in self.modes if workload.runs_in(mode)]

    @property
    def build_command(self) -> str:
        matrix = ["--matrix", str(self.matrix_file)] if self.matrix_file else []
        # Under nox, `ortmatrix` itself is not on the user's PATH.
        run = "nox -s matrix --" if os.environ.get("NOX_CURRENT_SESSION") == "matrix" else "ortmatrix run"
        return f"{run} {shlex.join(['--build', *matrix])}"


def read_matrix(options: Options) -> tuple[Matrix, Document, Path]:
    """And the folder that its paths start from."""
    path = options.matrix or Path("matrix.yaml")
    built_in = options.matrix is None and not path.exists()
    return *load_matrix(shipped("matrix.yaml") if built_in else path, str(path)), path.absolute().parent


def plan_matrix(options: Options) -> Plan:
    return plan_of(*read_matrix(options), options)


def plan_of(matrix: Matrix, document: Document, folder: Path, options: Options) -> Plan:
    cells = Expansion(matrix, document, folder).cells()
    if matrix.baseline and not any(matches(cell.id, matrix.baseline) for cell in cells):
        cure = suggest(matrix.baseline, (cell.id for cell in cells))
        raise document.error(("baseline",), f"the baseline '{matrix.baseline}' is not a cell", cure)
    cells = select(cells, options.only, options.skip)
    if options.providers:
        cells = _with_providers(cells, options)
    if not all(cell.reference for cell in cells):
        cells = [cell for cell in cells if not cell.reference or may_join(cell, cells)]
    gpus = {each.name: each for cell in cells if not cell.reference and (each := hardware_of(cell.provider)).needs}
    plan = _plan(cells, matrix if gpus else matrix.model_copy(update={"gpu_workloads": []}), document, folder, options)
    plan = replace(plan, matrix_file=options.matrix).on_machine(any(map(has_hardware, gpus.values())))
    if matrix.baseline and not plan.baseline:
        warn(f"The baseline '{matrix.baseline}' is not selected, so the first cell of each provider stands in for it.")
    return plan


def _with_providers(cells: list[Cell], options: Options) -> list[Cell]:
    """The cells that have one of the named providers. What only a plugin can bring, every CPU cell then runs."""
    own = [cell for cell in cells if not cell.reference]

    def has(cell: Cell, provider: str) -> bool:
        return set(split_providers(provider)) <= set(split_providers(cell.provider))

    lacking = [name for name in options.providers if not any(has(cell, name) for cell in own)]
    if lacking and not (options.plugins and any(cell.provider == CPU.name for cell in own)):
        raise InputError(f"no cell has the provider {lacking[0]}", "Add it to the matrix's `providers` or `include`.")
    added = "+".join(name for name in options.providers if name in (CPU.name, *lacking))
    return [
        replace(cell, provider=added) if lacking and cell in own and cell.provider == CPU.name else cell
        for cell in cells
        if cell.reference or any(has(cell, name) for name in [*options.providers, *([CPU.name] if lacking else [])])
    ]


def plan_binaries(binaries: Sequence[str], options: Options) -> Plan:
    providers = dict.fromkeys(name for each in options.providers or [CPU.name] for name in split_providers(each))
    cells = select(given_cells(binaries, "+".join(providers)), options.only, options.skip)
    return _plan(cells, Matrix(gpu_workloads=[]), Document(""), Path.cwd(), options)


def _plan(cells: list[Cell], matrix: Matrix, document: Document, folder: Path, options: Options) -> Plan:
    modes = list(dict.fromkeys([*(options.modes or matrix.modes), *(["training"] if options.train else [])]))
    if "ortmodule" in modes and options.models:
        raise InputError("ORTModule trains PyTorch models, and --model names an ONNX file", "Use --train for that.")
    named = (cell.id for cell in cells if matrix.baseline and matches(cell.id, matrix.baseline))
    plugins = tuple(locate_binary(typed, Path.cwd()) for typed in options.plugins)
    custom_ops = [
        *(Expansion(matrix, document, folder).locate(typed, ("custom_ops",)) for typed in matrix.custom_ops),
        *(locate_binary(typed, Path.cwd()) for typed in options.custom_ops),
    ]
    sweep = sweep_of({"threads": [options.settings.threads], **matrix.settings, **options.sweep})
    workloads, modes = _work(matrix, document, folder, options, modes)
    gpu_workloads, workloads = ([spec for spec in workloads if spec.for_gpus is each] for each in (True, False))
    plan = Plan(
        cells=[cell if cell.reference else replace(cell, plugins=cell.plugins + plugins) for cell in cells],
        sweep=sweep,
        across=_axis(cells, workloads, sweep, matrix, options),
        workloads=workloads,
        gpu_workloads=gpu_workloads,
        custom_ops=list(dict.fromkeys(custom_ops)),
        runs_on=spelling.targets(options.runs_on or matrix.runs_on),
        modes=modes,
        drivers=list(dict.fromkeys(options.drivers or matrix.drivers)),
        baseline=next(named, None),
        python=options.python or matrix.python,
        build=options.build,
        settings=options.settings.model_copy(update={"threads": dict(sweep[0])["threads"]}),
    )
    _check_count(plan)
    return plan


def _check_count(plan: Plan) -> None:
    factors = {
        "cells and providers": sum(len(split_providers(cell.provider)) for cell in plan.cells),
        "workloads and modes": sum(len(plan.modes_of(spec)) for spec in plan.workloads),
        "settings": len(plan.sweep),
        "drivers": len(plan.drivers) or 1,
    }
    if (count := math.prod(factors.values())) > MAX_ROWS:
        product = " by ".join(f"{number:,} {name}" for name, number in factors.items() if number > 1)
        cause = f"{product} make {count:,} rows, over the limit of {MAX_ROWS:,}"
        raise InputError(cause, "Narrow it down with --only or --workload, or give fewer values.")


def _axis(
    cells: list[Cell], workloads: list[WorkloadSpec], sweep: list[RowSettings], matrix: Matrix, options: Options
) -> str:
    models, asked = len({spec.family for spec in workloads}), options.across or matrix.across
    counts = {
        "binary": sum(not cell.reference for cell in cells),
        "provider": len(options.providers),
        "model": models if options.models else 1,  # a matrix's workloads are not meant to be compared
        "settings": len(sweep) // len({*map(rate_of, sweep)}),
    }
    if asked == "settings" and counts["settings"] == 1:
        raise InputError("--across settings has only one value to compare", "Give several, as in --threads 1,2.")
    if asked == "model" and models == 1:
        raise InputError("--across model has only one model to compare", "Give --model for two files.")
    if options.across == "binary" and counts["binary"] == 1 and len(cells) == 1:
        warn("--across binary has only one binary, so nothing is compared.")
    if asked not in (None, "binary") and matrix.baseline:
        warn(f"The baseline '{matrix.baseline}' has no part in a comparison across {asked}.")
    return asked or next((axis for axis, count in counts.items() if count > 1), "binary")


def _work(
    matrix: Matrix, document: Document, folder: Path, options: Options, modes: list[str]
) -> tuple[list[WorkloadSpec], list[str]]:
    """The workloads and the modes. A workload that is known to be a decoder generates unless --mode says otherwise."""
    specs = for_modes(with_built_ins(_workloads(matrix, document, folder, options), options.workloads), modes)
    if not options.modes and INFERENCE.name in modes and any(spec.new_tokens for spec in specs):
        modes = list(dict.fromkeys([*modes, GENERATE.name]))
    specs = [
        replace(spec, new_tokens=options.new_tokens or spec.new_tokens if GENERATE.name in modes else None)
        if spec.new_tokens
        else spec
        for spec in specs
    ]
    specs = chosen(specs, modes, options.workloads)
    if options.new_tokens and not any(spec.new_tokens for spec in specs):
        raise InputError("--new-tokens is for generation, and no workload generates", "Add --mode generate.")
    return specs, modes


def _workloads(matrix: Matrix, document: Document, folder: Path, options: Options) -> list[WorkloadSpec]:
    if options.models:
        train, models = options.train or "training" in options.modes, dict.fromkeys(options.models)
        sections = [section_of(model, options.inputs, options.tokenizer) for model in models]
        specs = with_unique_names([workload_of(section, Path.cwd(), train) for section in sections])
        return [each for spec in specs for each in in_each_size(spec, options.shapes, options.input_names)]
    if options.inputs or options.tokenizer or options.shapes:
        raise InputError("--inputs, --tokenizer and --shape describe a model, and none is named", "Add --model PATH.")
    workloads: dict[str, WorkloadSpec] = {}
    for key, sections in _workload_sections(matrix).items():
        for index, section in enumerate(sections):
            shapes = {name: [sizes] for name, sizes in section.shapes.items()}
            for spec in in_each_size(workload_of(section, folder, options.train), shapes, options.input_names):
                # One that is asked for by name runs on every cell.
                known = workloads.setdefault(
                    spec.name.lower(), replace(spec, for_gpus=key != "workloads" and not options.workloads)
                )
                if replace(known, for_gpus=False) != spec:
                    cause = f"two workloads have the name '{spec.name}'"
                    raise document.error((key, index), cause, "Give this one a `name` of its own.")
    return list(workloads.values())


def _workload_sections(matrix: Matrix) -> dict[str, list[WorkloadSection]]:
    only_own = matrix.workloads != Matrix().workloads and "gpu_workloads" not in matrix.model_fields_set
    return {"workloads": matrix.workloads, "gpu_workloads": [] if only_own else matrix.gpu_workloads}
