"""`ortmatrix inspect`: what named binaries hold. Those that cannot run here are read."""

from contextlib import suppress
from pathlib import Path

from ortmatrix.analysis.result import Summary
from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.foreign import foreign_binaries
from ortmatrix.binaries.native import native_facts
from ortmatrix.binaries.requirements import gpu_architectures, platform_of
from ortmatrix.binaries.size import measure_size
from ortmatrix.binaries.strings import is_minimal, read_feature
from ortmatrix.errors import InputError, OrtmatrixError, StatusError, file_failure
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import SaveLog
from ortmatrix.measure.probing.kernels import kernels_by_their_names, missing_by_loading
from ortmatrix.pipeline.inspection import inspect_cell, refuse_unknown_providers
from ortmatrix.pipeline.on_processors import try_processors
from ortmatrix.pipeline.on_systems import read_systems
from ortmatrix.pipeline.planning import plan_cell
from ortmatrix.pipeline.preparing import prepare_workloads
from ortmatrix.pipeline.size_splits import add_size_splits
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.cells import Cell, version_in
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord
from ortmatrix.store.writer import save_log
from ortmatrix.targets.flavors import FEATURES, flavor_with
from ortmatrix.targets.providers import CPU, PROVIDERS
from ortmatrix.targets.systems import PROCESSORS
from ortmatrix.workloads.model_file import ModelFile, open_model
from ortmatrix.workloads.needed_operators import missing_kernels

BY_THEIR_LIBRARIES = {"CoreML": "/coreml.framework/", "Dml": "directml.dll"}  # providers that are linked in


def inspect(plan: Plan, results: Path, model: str | None = None, all_providers: bool = False) -> Summary:
    """With `all_providers`, a binary's size counts those that it has, and not those of the plan."""
    file = open_model(model) if model else None
    if file and file.model is None:
        raise InputError(f"the operators of {model} cannot be read from the .ort format", "Name its .onnx file.")

    def keep_log(name: str, text: str) -> str | None:
        with suppress(OrtmatrixError):  # inspecting needs no folder to write to
            return str(results / save_log(results, name, text))
        return None

    with workspace(plan.settings) as launcher:
        cells = [each for cell in plan.cells for each in _inspect(cell, plan, launcher, keep_log, all_providers, file)]
        refuse_unknown_providers(cells)
        if PROCESSORS.keys() & plan.runs_on:
            try_processors(cells, [*prepare_workloads(plan, {}).values()], plan, launcher)
    add_size_splits(cells, against_first=True)
    return Summary(cells=[cell.record for cell in cells], settings=plan.settings)


def _inspect(
    cell: Cell, plan: Plan, launcher: Launcher, keep_log: SaveLog, all_providers: bool, file: ModelFile | None
) -> list[Inspected]:
    try:
        foreign, runs = foreign_binaries(str(cell.binary), plan.python)
        read = [_read(plan_cell(cell, plan), each, plan, several=runs or len(foreign) > 1) for each in foreign]
    except (StatusError, OSError) as error:
        problem = error if isinstance(error, StatusError) else file_failure(error)
        return [Inspected(plan_cell(cell, plan).model_copy(update={"status": problem.status, "reason": str(problem)}))]
    probed = [inspect_cell(cell, plan, launcher, keep_log, all_providers=all_providers)] if runs else []
    if file and file.model:
        for record in (each.record for each in [*probed, *read]):
            record.missing_kernels = missing_kernels(file.model, record.kernels) if record.kernels else None
        for each in probed:
            _try_loading(each, file, launcher)
    return [*probed, *read]


def _try_loading(cell: Inspected, file: ModelFile, launcher: Launcher) -> None:
    """A binary may have no list of its kernels. And a list names operators, but not the types that each takes."""
    missing, on_cpu = cell.record.missing_kernels, (cell.record.kernels or {}).get(CPU.name)
    if missing and on_cpu and not missing[CPU.name] and cell.binary and not cell.loads_only_ort:
        try:
            missing[CPU.name] = missing_by_loading(cell.binary, file, launcher)
        except StatusError as problem:
            on_cpu.evidence += f"; and it does not load the model: {problem.cause}"


def _read(record: CellRecord, binary: Binary, plan: Plan, several: bool) -> Inspected:
    record.platform, record.gpu_architectures = platform_of(binary), gpu_architectures(binary)
    if several:
        record.id += f":{record.platform.os}-{record.platform.machine}"
    record.providers = [name for name in PROVIDERS if name == CPU.name or name in binary.provider_libraries]
    record.provider = "+".join(record.providers[1:]) or CPU.name
    needs = " ".join(native_facts(binary.main).needs).lower()
    record.other_providers = [name for name, library in BY_THEIR_LIBRARIES.items() if library in needs]
    record.other_providers += [name for name in binary.provider_libraries if name not in PROVIDERS]
    marked = native_facts(binary.library or binary.main).version
    record.version = marked or (version_in(binary.package.name) if binary.package else None)
    record.sha256, record.size = binary.sha256, measure_size(binary, record.provider)
    record.extent = "minimal" if is_minimal(binary) else None
    record.features = {name: read_feature(name, binary, record.extent) for name in FEATURES}
    record.flavor = flavor_with({name for name, each in record.features.items() if each.present})
    record.kernels = kernels_by_their_names(binary, record.providers)
    read_systems(record, binary, plan)
    record.notes.append("it cannot run here, so this is what its files show")
    return Inspected(record, binary)
