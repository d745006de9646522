"""Joins a matrix, or a list of binaries, with the options into a plan."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan.binary_names import locate_binary
from ortmatrix.plan.cells import Cell, Expansion, given_cells, matches, may_join, select
from ortmatrix.plan.matrix import INTEROP_WORKLOAD, FinetuneSection, Matrix, WorkloadSection, load_matrix, local_path
from ortmatrix.plan.pairs import Pairing
from ortmatrix.plan.yaml_file import Document
from ortmatrix.records import Settings, SettingValue
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import warn
from ortmatrix.system.shipped import shipped
from ortmatrix.targets.providers import CPU, split_providers

DEFAULT_ENCODER = WorkloadSection(
    model="hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx", shapes={"input_ids": (8, 32)}, finetune=FinetuneSection()
)


@dataclass(frozen=True)
class Options:
    """What the command line adds to a matrix, or changes in it."""

    matrix: Path | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    workloads: Sequence[str] = ()
    models: Sequence[str] = ()
    inputs: str | None = None
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    train: bool = False
    providers: Sequence[str] = ()
    plugins: Sequence[str] = ()
    threads: Sequence[int] = ()  # several make a row each; by default, that of the settings
    across: str | None = None
    modes: Sequence[str] = ()
    drivers: Sequence[str] = ()
    python: str | None = None
    build: bool = False
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True)
class FinetuneSpec:
    layers: int | None  # how many of the encoder's last layers are trained with the head; None for all weights
    classes: int | None
    batch: int | None
    epochs: int
    learning_rate: float | None
    keep: Path | None


@dataclass(frozen=True)
class WorkloadSpec:
    name: str
    model: str | None = None  # an absolute path or hf://; None for a built-in one
    inputs: Path | None = None
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    train: bool = True
    finetune: FinetuneSpec | None = None
    only_mode: str | None = None

    def runs_in(self, mode: str) -> bool:
        able = {"training": self.train, "finetune": self.finetune is not None, "ortmodule": self.model is None}
        return able.get(mode, True) and self.only_mode in (None, mode)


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
    sweep: list[tuple[tuple[str, SettingValue], ...]]  # the settings of each row
    across: str = "binary"
    matrix_file: Path | None = None  # as the user named it

    @property
    def digest(self) -> str:
        cells = [(cell.id, cell.provider, cell.plugins, cell.recipe and cell.recipe.identity) for cell in self.cells]
        return digest_of(
            cells, self.workloads, self.modes, self.drivers, self.pairing, self.sweep, self.settings.model_dump()
        )

    @property
    def pairing(self) -> Pairing:
        return Pairing(self.across, self.baseline, across_drivers=len(self.drivers) > 1)

    def modes_of(self, workload: WorkloadSpec) -> list[str]:
        return [mode for mode in self.modes if workload.runs_in(mode)]

    @property
    def build_command(self) -> str:
        matrix = ["--matrix", str(self.matrix_file)] if self.matrix_file else []
        # Under nox, `ortmatrix` itself is not on the user's PATH.
        run = "nox -s matrix --" if os.environ.get("NOX_CURRENT_SESSION") == "matrix" else "ortmatrix run"
        return f"{run} {shlex.join(['--build', *matrix])}"


def plan_matrix(options: Options) -> Plan:
    path = options.matrix or Path("matrix.yaml")
    built_in = options.matrix is None and not path.exists()
    matrix, document = load_matrix(shipped("matrix.yaml") if built_in else path, str(path))
    folder = path.absolute().parent
    cells = Expansion(matrix, document, folder).cells()
    if matrix.baseline and not any(matches(cell.id, matrix.baseline) for cell in cells):
        cure = suggest(matrix.baseline, (cell.id for cell in cells))
        raise document.error(("baseline",), f"the baseline '{matrix.baseline}' is not a cell", cure)
    cells = select(cells, options.only, options.skip)
    if options.providers:
        cells = _with_providers(cells, options)
    if not all(cell.reference for cell in cells):
        cells = [cell for cell in cells if not cell.reference or may_join(cell, cells)]
    plan = replace(_plan(cells, matrix, document, folder, options), matrix_file=options.matrix)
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
    return _plan(cells, Matrix(), Document(""), Path.cwd(), options)


def _plan(cells: list[Cell], matrix: Matrix, document: Document, folder: Path, options: Options) -> Plan:
    modes = [*(options.modes or matrix.modes), *(["training"] if options.train else [])]
    named = (cell.id for cell in cells if matrix.baseline and matches(cell.id, matrix.baseline))
    plugins = tuple(locate_binary(typed, Path.cwd()) for typed in options.plugins)
    threads = list(dict.fromkeys(options.threads or [options.settings.threads]))
    values = {
        "binary": [cell for cell in cells if not cell.reference],
        "provider": options.providers,
        "settings": threads,
    }
    across = options.across or matrix.across or next((axis for axis in values if values[axis][1:]), "binary")
    if across == "settings" and not threads[1:]:
        raise InputError("--across settings has only one value to compare", "Give several, as in --threads 1,2.")
    if across != "binary" and matrix.baseline and (options.across or matrix.across):
        warn(f"The baseline '{matrix.baseline}' has no part in a comparison across {across}.")
    return Plan(
        cells=[cell if cell.reference else replace(cell, plugins=cell.plugins + plugins) for cell in cells],
        sweep=[(("threads", count),) for count in threads],
        across=across,
        workloads=_chosen(_for_modes(_workloads(matrix, document, folder, options), modes, options), modes, options),
        modes=list(dict.fromkeys(modes)),
        drivers=list(dict.fromkeys(options.drivers or matrix.drivers)),
        baseline=next(named, None),
        python=options.python or matrix.python,
        build=options.build,
        settings=options.settings,
    )


def _workloads(matrix: Matrix, document: Document, folder: Path, options: Options) -> list[WorkloadSpec]:
    train = options.train or "training" in options.modes
    if options.models:
        sections = [
            WorkloadSection.model_construct(model=model, inputs=options.inputs, shapes=options.shapes)
            for model in dict.fromkeys(options.models)
        ]
        return _with_unique_names([_workload(section, Path.cwd(), train) for section in sections])
    if options.inputs or options.shapes:
        raise InputError("--inputs and --shape describe a model, and none is named", "Add --model PATH.")
    workloads: dict[str, WorkloadSpec] = {}
    for index, section in enumerate(matrix.workloads):
        spec = _workload(section, folder, options.train)
        if workloads.setdefault(spec.name.lower(), spec) != spec:
            cause = f"two workloads have the name '{spec.name}'"
            raise document.error(("workloads", index), cause, "Give this one a `name` of its own.")
    return list(workloads.values())


def _with_unique_names(workloads: list[WorkloadSpec]) -> list[WorkloadSpec]:
    found: dict[str, WorkloadSpec] = {}
    for spec in workloads:
        names = (spec.name, *(f"{spec.name}-{number}" for number in range(2, len(workloads) + 2)))
        name = next(name for name in names if name.lower() not in found)
        found[name.lower()] = replace(spec, name=name)
    return list(found.values())


def _for_modes(workloads: list[WorkloadSpec], modes: list[str], options: Options) -> list[WorkloadSpec]:
    """Fine-tuning needs an encoder, and ORTModule a model that calls back into PyTorch. Each brings its own."""
    if "finetune" in modes and not any(spec.finetune for spec in workloads):
        default = _finetune(FinetuneSection(), Path.cwd())
        workloads = [replace(spec, finetune=default) if spec.model else spec for spec in workloads]
        if not any(spec.finetune for spec in workloads):
            workloads.append(replace(_workload(DEFAULT_ENCODER, Path.cwd(), False), only_mode="finetune"))
    if "ortmodule" in modes and options.models:
        raise InputError("ORTModule trains PyTorch models, and --model names an ONNX file", "Use --train for that.")
    if "ortmodule" in modes and INTEROP_WORKLOAD not in (spec.name for spec in workloads):
        workloads = [*workloads, _workload(WorkloadSection(name=INTEROP_WORKLOAD), Path.cwd(), False)]
    return workloads


def _chosen(workloads: list[WorkloadSpec], modes: list[str], options: Options) -> list[WorkloadSpec]:
    known = {spec.name.lower(): spec for spec in workloads}
    for name in options.workloads:
        if name.lower() not in known:
            raise InputError(f"unknown workload '{name}'", suggest(name, known))
    wanted = {name.lower() for name in options.workloads}
    named = [spec for name, spec in known.items() if not wanted or name in wanted]
    running = [spec for spec in named if any(map(spec.runs_in, modes))]
    if wanted and not running:
        cause = f"the workload '{named[0].name}' does not run in the mode {' or '.join(modes)}"
        raise InputError(cause, "`ortmatrix plan` without --workload lists those that do.")
    for spec in (spec for spec in named if wanted and spec not in running):
        warn(f"The workload '{spec.name}' does not run in the mode {' or '.join(modes)}, and is left out.")
    return running


def _finetune(section: FinetuneSection, folder: Path) -> FinetuneSpec:
    keep = local_path(section.keep, folder) if section.keep else None
    return FinetuneSpec(**section.model_dump(exclude={"keep"}), keep=keep)


def _workload(section: WorkloadSection, folder: Path, train: bool) -> WorkloadSpec:
    if section.model is None:
        return WorkloadSpec(str(section.name), only_mode="ortmodule" if section.name == INTEROP_WORKLOAD else None)
    from_hub = section.model.startswith("hf://")
    parts = section.model.removeprefix("hf://").split("/")
    name = parts[1] if from_hub and len(parts) > 1 else PurePosixPath(section.model.replace("\\", "/")).stem
    return WorkloadSpec(
        name=section.name or name,
        model=section.model if from_hub else str(local_path(section.model, folder)),
        inputs=local_path(section.inputs, folder) if section.inputs else None,
        shapes=section.shapes,
        train=section.train or train,
        finetune=_finetune(section.finetune, folder) if section.finetune else None,
    )
