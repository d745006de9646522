"""Which workloads a run has, and what each is called."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan.matrix.sections import INTEROP_WORKLOAD, FinetuneSection, WorkloadSection, local_path
from ortmatrix.plan.matrix.spelling import BUILT_IN_WORKLOADS, FULL_SIZE_WORKLOADS
from ortmatrix.plan.sweeps import Shape, combinations, could_be_one_shape, show_shape
from ortmatrix.system.progress import warn

# The names of a model's inputs. The plan asks only where they decide what a list of numbers means.
InputNames = Callable[[str], Collection[str]]
# For each input or dimension, the list of sizes from each time that it was named.
AskedShapes = Mapping[str, Sequence[Sequence[Shape]]]

DEFAULT_ENCODER = WorkloadSection(model="hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx", finetune=FinetuneSection())
DEFAULT_ENCODER_SHAPES: dict[str, Shape] = {"input_ids": (8, 32)}
DECODER, NEW_TOKENS = "decoder", 32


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
    shapes: dict[str, Shape] = field(default_factory=dict)
    train: bool = True
    finetune: FinetuneSpec | None = None
    only_mode: str | None = None
    sizes: dict[str, str] = field(default_factory=dict)  # those of its shapes that a sweep varies
    tokenizer: str | None = None  # named as the model is
    new_tokens: int | None = None  # None where it does not generate
    for_gpus: bool = False

    @property
    def is_small(self) -> bool:
        return self.model is None and self.name not in FULL_SIZE_WORKLOADS

    @property
    def family(self) -> str:
        """Its name without its sizes."""
        return self.name.removesuffix(sizes_suffix(self.sizes))

    def runs_in(self, mode: str) -> bool:
        able = {
            "training": self.train,
            "generate": self.new_tokens is not None,
            "finetune": self.finetune is not None,
            "ortmodule": self.is_small,
        }
        return able.get(mode, True) and self.only_mode in (None, mode)


def sizes_suffix(sizes: Mapping[str, str]) -> str:
    return "".join(f"@{name}={size}" for name, size in sizes.items())


def workload_of(section: WorkloadSection, folder: Path, train: bool) -> WorkloadSpec:
    """Without its shapes, which `in_each_size` adds."""
    if section.model is None and section.name == DECODER:
        return WorkloadSpec(DECODER, train=False, new_tokens=section.new_tokens or NEW_TOKENS)
    if section.model is None:
        return WorkloadSpec(str(section.name), only_mode="ortmodule" if section.name == INTEROP_WORKLOAD else None)
    repository = re.match(r"hf://[^/]+/([^/@]+(@(refs/\w+/)?[^/]+)?)", section.model)  # with its revision
    name = unquote(repository[1]) if repository else PurePosixPath(section.model.replace("\\", "/")).stem
    return WorkloadSpec(
        name=section.name or name,
        model=_located(section.model, folder),
        inputs=local_path(section.inputs, folder) if section.inputs else None,
        train=section.train or train,
        finetune=_finetune(section.finetune, folder) if section.finetune else None,
        tokenizer=_located(section.tokenizer, folder) if section.tokenizer else None,
        new_tokens=section.new_tokens,
    )


def _located(named: str, folder: Path) -> str:
    return named if named.startswith("hf://") else str(local_path(named, folder))


def section_of(model: str, inputs: str | None, tokenizer: str | None) -> WorkloadSection:
    """What follows --model: a file or, where there is no such file, a built-in workload."""
    if model.lower() in BUILT_IN_WORKLOADS and not (Path(model).is_file() or any(Path(model).glob("*.onnx"))):
        if inputs or tokenizer:
            cure = f"Leave out --{'inputs' if inputs else 'tokenizer'}."
            raise InputError(f"the built-in model {model} has its own inputs", cure)
        return WorkloadSection(name=model)
    return WorkloadSection.model_construct(model=model, inputs=inputs, tokenizer=tokenizer)


def _finetune(section: FinetuneSection, folder: Path) -> FinetuneSpec:
    keep = local_path(section.keep, folder) if section.keep else None
    return FinetuneSpec(**section.model_dump(exclude={"keep"}), keep=keep)


def in_each_size(spec: WorkloadSpec, asked: AskedShapes, input_names: InputNames) -> list[WorkloadSpec]:
    def meant(name: str, sizes: Sequence[Shape]) -> Sequence[Shape]:
        is_one = could_be_one_shape(sizes) and name in input_names(str(spec.model))
        return [tuple(size for (size,) in sizes)] if is_one else sizes

    if asked and spec.model is None:
        raise InputError(f"the built-in model {spec.name} has its own sizes", "Leave out --shape.")
    values = {
        name: list(dict.fromkeys(shape for sizes in lists for shape in meant(name, sizes)))
        for name, lists in asked.items()
    }
    found = []
    for shapes in combinations(values, "shapes"):
        sizes = {name: show_shape(shape) for name, shape in shapes.items() if values[name][1:]}
        found.append(replace(spec, name=spec.name + sizes_suffix(sizes), shapes=shapes, sizes=sizes))
    return found


def with_unique_names(workloads: list[WorkloadSpec]) -> list[WorkloadSpec]:
    """Namesakes go by their files' stems, then by their endings or folders, and else get numbers."""
    found: dict[str, WorkloadSpec] = {}
    for spec in workloads:
        file = PurePosixPath(str(spec.model))
        namesakes = [PurePosixPath(str(each.model)) for each in workloads if each.name.lower() == spec.name.lower()]
        stem = file.stem if len({each.stem for each in namesakes}) > 1 else spec.name
        ending = [f"{stem}-{file.suffix[1:]}"] if file.suffix != namesakes[0].suffix else []
        folder = [f"{stem}-{file.parent.name}"] if file.parent.name != namesakes[0].parent.name else []
        names = (stem, *ending, *folder, *(f"{stem}-{number}" for number in range(2, len(workloads) + 2)))
        name = next(name for name in names if name.lower() not in found)
        found[name.lower()] = replace(spec, name=name)
    return list(found.values())


def for_modes(workloads: list[WorkloadSpec], modes: list[str]) -> list[WorkloadSpec]:
    """Fine-tuning needs an encoder, and ORTModule a model that calls back into PyTorch. Each brings its own.

    So does generation, which is for every model of the user's unless some have `new_tokens`.
    """
    if "generate" in modes and not any(spec.model and spec.new_tokens for spec in workloads):
        workloads = [replace(spec, new_tokens=NEW_TOKENS) if spec.model else spec for spec in workloads]
        if not any(spec.new_tokens and not spec.for_gpus for spec in workloads):
            decoder = workload_of(WorkloadSection(name=DECODER), Path.cwd(), False)
            workloads = [*(spec for spec in workloads if spec.name != DECODER), replace(decoder, only_mode="generate")]
    if "finetune" in modes and not any(spec.finetune for spec in workloads):
        default = _finetune(FinetuneSection(), Path.cwd())
        workloads = [replace(spec, finetune=default) if spec.model else spec for spec in workloads]
        if not any(spec.finetune for spec in workloads):
            encoder = workload_of(DEFAULT_ENCODER, Path.cwd(), False)
            workloads.append(replace(encoder, shapes=DEFAULT_ENCODER_SHAPES, only_mode="finetune"))
    if "ortmodule" in modes and INTEROP_WORKLOAD not in (spec.name for spec in workloads):
        workloads = [*workloads, workload_of(WorkloadSection(name=INTEROP_WORKLOAD), Path.cwd(), False)]
    return workloads


def with_built_ins(workloads: list[WorkloadSpec], asked: Sequence[str]) -> list[WorkloadSpec]:
    """One that is asked for by name need not be in the matrix."""
    known = {spec.family.lower() for spec in workloads}
    names = (name for name in BUILT_IN_WORKLOADS if name in map(str.lower, asked) and name not in known)
    return [*workloads, *(workload_of(WorkloadSection(name=name), Path.cwd(), False) for name in names)]


def chosen(workloads: list[WorkloadSpec], modes: list[str], asked: Sequence[str]) -> list[WorkloadSpec]:
    """A name without sizes stands for all of them."""
    known = dict.fromkeys(name.lower() for spec in workloads for name in (spec.family, spec.name))
    for name in asked:
        if name.lower() not in known:
            raise InputError(f"unknown workload '{name}'", suggest(name, [*known, *FULL_SIZE_WORKLOADS]))
    wanted = {name.lower() for name in asked}
    named = [spec for spec in workloads if not wanted or wanted & {spec.name.lower(), spec.family.lower()}]
    running = [spec for spec in named if any(map(spec.runs_in, modes))]
    if wanted and not running:
        cause = f"the workload '{named[0].name}' does not run in the mode {' or '.join(modes)}"
        raise InputError(cause, "`ortmatrix plan` without --workload lists those that do.")
    for spec in (spec for spec in named if wanted and spec not in running):
        warn(f"The workload '{spec.name}' does not run in the mode {' or '.join(modes)}, and is left out.")
    return running
