"""The .ort format, which is all that a minimal build loads, and the list of kernels that a small build keeps."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import Failed, StatusError, Unsupported
from ortmatrix.launch.launcher import Launch, Launcher, prepare_launch
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.files.artifact_maker import makers
from ortmatrix.plan.builds.recipe import OPERATOR_LIST, Recipe
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.system.cache import cached
from ortmatrix.system.machine import cpu_name, has_avx512
from ortmatrix.system.progress import tick
from ortmatrix.targets import companions
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.platforms import MACHINES
from ortmatrix.targets.releases import RELEASES, published_requirement
from ortmatrix.targets.settings import OPTIMIZATION_LEVELS
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.artifacts import maker_for, training_artifacts
from ortmatrix.workloads.model_file import open_model
from ortmatrix.workloads.storing import code_digest
from ortmatrix.workloads.workload import prepare_workload

CONVERTING_SECONDS = 1800


@dataclass(frozen=True)
class Converter:
    """A published wheel. A minimal build cannot convert, and the full one may be for another processor."""

    requirement: str
    machine: str
    launcher: Launcher

    @classmethod
    def of(cls, version: str | None, machine: str, launcher: Launcher, trains: bool = False) -> "Converter":
        """The build's own release, or the newest before it: a runtime reads the format of earlier ones."""
        earlier = (each for each in reversed(RELEASES) if not version or Version(each) <= Version(version))
        wheels = filter(None, (published_requirement("inference", "cpu", each) for each in earlier))
        requirement = maker_for(version) if trains else next(wheels, None)
        if requirement is None or machine not in MACHINES:
            raise Unsupported(f"no published wheel converts models for version {version} on {machine}")
        return cls(requirement, machine, launcher)

    def to_ort(self, model: Path, optimization: str = "all", for_minimal: bool = True) -> Path:
        """`model` lies in the cache, so its path stands for its content.

        On x86, convolutions get their channels in blocks: of 16 with AVX-512, and otherwise of 8. A minimal build has
        no AVX-512 code, and gives wrong answers for blocks of 16. So it gets blocks of 8, or else none.
        """
        if model.suffix == ".ort":
            return model
        blocks = self.machine == "x86_64" and optimization == "all"
        too_wide = blocks and for_minimal and has_avx512()
        emulator = without_avx512() if too_wide else []
        blocks = bool(emulator) if too_wide else blocks

        def convert(folder: Path) -> None:
            tick(f"Converting a model to the .ort format with {self.requirement}")
            job = self.launcher.job(settings={"optimization": optimization}, model=model)
            target = MACHINES[self.machine].converter
            with self._asking(emulator) as worker:
                worker.send(Requests.convert, job=job, path=folder / "model.ort", target=target, blocks=blocks)

        key = str(model), self.requirement, self.machine, optimization, blocks, emulator, cpu_name(), code_digest()
        return cached("models", key, f"{model.name} as .ort", convert) / "model.ort"

    def files_to_ort(self, artifacts: dict[str, Path]) -> dict[str, Path]:
        return {role: path if role == "checkpoint" else self.to_ort(path) for role, path in artifacts.items()}

    def operators_of(self, models: list[Path]) -> Path:
        def write(folder: Path) -> None:
            with self._asking() as worker:
                worker.send(Requests.list_operators, models=models, path=folder / OPERATOR_LIST)

        key = [str(each) for each in models], self.requirement, code_digest()
        return cached("models", key, "a list of operators", write) / OPERATOR_LIST

    @contextmanager
    def _asking(self, emulator: Sequence[str] = ()) -> Iterator[Worker]:
        """A worker for one request, whose reply is waited for."""
        try:
            with self.launcher.worker(self._launch(emulator)) as worker:
                yield worker
                worker.receive(CONVERTING_SECONDS)
        except StatusError as problem:
            if problem.resumable:
                raise
            kind = Unsupported if isinstance(problem, Unsupported) else Failed
            cause = f"{self.requirement} could not convert the model: {problem.cause}"
            raise kind(
                cause, "Convert it to .ort with a full build of your own, and name that.", problem.log
            ) from problem

    def _launch(self, emulator: Sequence[str]) -> Launch:
        launch = prepare_launch(obtain(self.requirement, companions.ARTIFACT_MAKER_PYTHON), "python")
        return replace(launch, command=[*emulator, *launch.command])


def without_avx512() -> list[str]:
    """What starts a program on an emulated processor that has only AVX2. Empty where qemu-user is not installed."""
    qemu = shutil.which("qemu-x86_64")
    return [qemu, "-cpu", "Haswell"] if qemu else []


def with_operator_list(recipe: Recipe, launcher: Launcher) -> Recipe:
    if not recipe.models:
        return recipe
    converted = [path for spec in recipe.models for path in _converted(spec, recipe, launcher)]
    lister = Converter.of(recipe.version, recipe.machine, launcher)
    return replace(recipe, operator_list=lister.operators_of(converted))


def _converted(spec: WorkloadSpec, recipe: Recipe, launcher: Launcher) -> Iterator[Path]:
    """A build that loads .onnx optimizes it step by step, and needs the kernels of each step."""
    levels = ["all"] if recipe.is_minimal else list(OPTIMIZATION_LEVELS)
    model = open_model(spec.model).path if spec.model else prepare_workload(spec).model
    converter = Converter.of(recipe.version, recipe.machine, launcher)
    yield from (converter.to_ort(model, level, recipe.is_minimal) for level in levels)
    if spec.train and "training_api" in FLAVORS[recipe.flavor].features:
        files = training_artifacts(prepare_workload(spec), recipe.version, makers(launcher)).files
        converter = Converter.of(recipe.version, recipe.machine, launcher, trains=True)
        models = (path for role, path in files.items() if role != "checkpoint")
        yield from (converter.to_ort(path, level, recipe.is_minimal) for path in models for level in levels)
