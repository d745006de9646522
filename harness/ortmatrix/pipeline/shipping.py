"""Writes a build into a folder with all that a program needs to use it, and the matrix that builds it again."""

import filecmp
import io
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from ruamel.yaml import YAML

from ortmatrix.binaries.requirements import platform_of
from ortmatrix.binaries.size import ALWAYS_THERE
from ortmatrix.compiling.builds import built_binary
from ortmatrix.errors import InputError
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.files.artifact_maker import makers
from ortmatrix.measure.files.conversion import Converter, without_avx512
from ortmatrix.pipeline.compiles import prepare_compilation
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.builds.recipe import OPERATOR_LIST, Recipe
from ortmatrix.plan.cells import Cell
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.store.writer import writing_to
from ortmatrix.system.files import together
from ortmatrix.system.machine import has_avx512
from ortmatrix.system.private_paths import without_home
from ortmatrix.targets.drivers import TRAINING
from ortmatrix.workloads.artifacts import FILES, training_artifacts
from ortmatrix.workloads.model_file import open_model
from ortmatrix.workloads.workload import prepare_workload

LIBRARY, MATRIX = "libonnxruntime.so", "matrix.yaml"
STATIC = ["libonnxruntime.a", "libonnxruntime.pc"]
MATRIX_HEADING = "# `ortmatrix build --matrix` with this file builds the library beside it again.\n"
HEADERS = ("include/onnxruntime/core/session/onnxruntime_*.h", "include/onnxruntime/core/providers/cpu/*.h")
TRAINING_HEADERS = "orttraining/orttraining/training_api/include/*.h"
MODEL_FILES = ("*.onnx", "*.ort", "*/*.onnx", "*/*.ort")
PLAIN_CONVOLUTIONS = (
    "The model's convolutions keep their slow, plain layout, as this processor's own would not suit a minimal build. "
    "Install qemu-user and run shrink again to give them a fast one."
)


class Shipment(BaseModel):
    folder: Path
    files: list[str]
    needs: list[str]  # the libraries that it loads, beyond glibc and the compiler's own
    glibc: str | None  # the oldest that it loads on
    needs_libstdcxx: bool
    notes: list[str]


def ship(cell: Cell, plan: Plan, out: Path) -> Shipment:
    assert cell.recipe
    trains, specs = TRAINING.name in plan.modes, list({spec.family: spec for spec in plan.workloads}.values())
    with workspace(plan.settings) as launcher, writing_to(out):
        compilation = prepare_compilation(cell.id, cell.recipe, launcher)
        binary, recipe, tree = built_binary(compilation.compile()), compilation.recipe, compilation.tree.path
        assert binary.library and binary.build
        models = {name: path for spec in specs for name, path in _model_files(spec, recipe, trains, launcher)}
        headers = [
            path for pattern in (*HEADERS, *([TRAINING_HEADERS] if trains else [])) for path in tree.glob(pattern)
        ]
        libraries = {name: binary.library.with_name(name) for name in (STATIC if binary.program else [LIBRARY])}
        files = {**libraries, **models, **{f"include/{path.name}": path for path in headers}}
        files |= {OPERATOR_LIST: recipe.operator_list} if recipe.operator_list else {}
        deliver(files, str(recipe.version), _matrix(cell.id, recipe, specs, plan), out)
    kernels = recipe.operator_list.read_text() if recipe.operator_list else ""
    lacks_blocks = recipe.is_minimal and recipe.machine == "x86_64" and has_avx512() and not without_avx512()
    notes = [PLAIN_CONVOLUTIONS] if lacks_blocks and "Conv" in kernels else []
    found = (str(path.relative_to(out)) for pattern in MODEL_FILES for path in sorted(out.glob(pattern)))
    if others := [name for name in found if name not in files]:
        notes.append(f"Also in the folder, and not checked with this build: {', '.join(others)}.")
    return Shipment(
        folder=out,
        files=[*files, MATRIX],
        needs=sorted(name for name in binary.build.needed_libraries or {} if not ALWAYS_THERE.fullmatch(name)),
        glibc=platform_of(binary).glibc,
        needs_libstdcxx=not recipe.is_self_contained,
        notes=notes,
    )


def holds_a_shipment(out: Path) -> bool:
    """Refuses a folder in which a matrix of the user's would be lost."""
    matrix = out / MATRIX
    if matrix.exists() and not (matrix.is_file() and matrix.read_bytes().startswith(MATRIX_HEADING.strip().encode())):
        raise InputError(f"{out} has a {MATRIX} that shrink did not write", "Name another folder with --out.")
    return matrix.exists()


def deliver(files: Mapping[str, Path], version: str, matrix: str, out: Path) -> None:
    """An earlier result stays as it is until this one is whole."""
    is_earlier = holds_a_shipment(out)
    was_static = is_earlier and "link: static" in (out / MATRIX).read_text("utf-8")
    for name in (name for name in files if name != LIBRARY and not name.startswith("include/")):
        is_ours = was_static if name in STATIC else is_earlier
        if not is_ours and (out / name).is_file() and not filecmp.cmp(files[name], out / name, shallow=False):
            cause = f"shrink would replace {out / name}, which it did not write"
            raise InputError(cause, "Name another folder with --out.")
    # A program asks for the library under the name that it was linked with, which depends on the release.
    links = {f"{LIBRARY}.1", f"{LIBRARY}.{version}"} if LIBRARY in files else set()
    with together(out) as staged:
        for name, path in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, staged / name)
        for name in links:
            (staged / name).symlink_to(LIBRARY)
        (staged / MATRIX).write_text(MATRIX_HEADING + matrix, "utf-8")
    for link in out.glob(f"{LIBRARY}.*"):  # an earlier release's name must not lead to this library
        if link.name not in links and link.is_symlink() and os.readlink(link) == LIBRARY:
            link.unlink()
    for name in STATIC if was_static else [LIBRARY]:
        if is_earlier and name not in files:  # it was linked the other way
            (out / name).unlink(missing_ok=True)


def _model_files(spec: WorkloadSpec, recipe: Recipe, trains: bool, launcher: Launcher) -> Iterator[tuple[str, Path]]:
    """In the form that this build loads, each with its name in the folder."""
    converter = Converter.of(recipe.version, recipe.machine, launcher, trains) if recipe.is_minimal else None
    if trains:
        files = training_artifacts(prepare_workload(spec), recipe.version, makers(launcher)).files
        for role, path in (converter.files_to_ort(files) if converter else files).items():
            yield f"{spec.family}/{Path(FILES[role]).stem}{path.suffix}", path
        return
    model = open_model(spec.model).path if spec.model else prepare_workload(spec).model
    model = converter.to_ort(model) if converter else model
    beside = [path for path in model.parent.rglob("*") if path.is_file() and path != model]
    weights = [path for path in beside if not path.name.startswith(".ortmatrix")]
    folder = f"{spec.family}/" if weights else ""  # two models' external data may have one name
    yield f"{folder}{spec.family}{model.suffix}", model
    yield from ((f"{folder}{path.relative_to(model.parent)}", path) for path in weights)


def _matrix(name: str, recipe: Recipe, specs: list[WorkloadSpec], plan: Plan) -> str:
    """Its paths are whole or start with ~, since it does not lie where the user's matrix did."""
    build = recipe.options.model_dump(mode="json", exclude_unset=True, exclude={"source", "models"})
    build["flags"] = [recipe.on_this_machine(word) for word in recipe.options.flags]
    source = recipe.source
    sources = {
        "debian": "debian",
        "path": {"path": source.location},
        "git": {"git": source.location, "ref": source.ref},
    }
    build = {"source": sources[source.kind]} | {
        key: value for key, value in build.items() if value not in (None, [], {})
    }
    build |= {"models": [_workload(spec) for spec in specs]} if recipe.models else {}
    matrix = {
        "flavors": [],
        "include": [{"id": name, "flavor": recipe.flavor, "build": build}],
        "workloads": [_workload(spec) for spec in specs],
        "modes": plan.modes,
    }
    text = io.StringIO()
    YAML().dump(_portable(matrix), text)
    return text.getvalue()


def _portable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: each if key == "defines" else _portable(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_portable, value))
    return without_home(str(value)) if isinstance(value, str) else value


def _workload(spec: WorkloadSpec) -> str | dict[str, Any]:
    shapes = {name: show_shape(shape) for name, shape in spec.shapes.items()}
    keys = {"name": spec.family, "model": spec.model, "inputs": spec.inputs and str(spec.inputs), "shapes": shapes}
    more = {"tokenizer": spec.tokenizer, "new_tokens": spec.new_tokens, "train": spec.train}
    return {key: value for key, value in (keys | more).items() if value} if spec.model else spec.name
