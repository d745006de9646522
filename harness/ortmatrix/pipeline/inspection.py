"""Gets a cell's binary, sizes it and probes it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.downloads import NoWheel
from ortmatrix.binaries.installed import from_image
from ortmatrix.binaries.obtain import obtain
from ortmatrix.binaries.plugins import CUSTOM_OPS, PLUGIN, obtain_library
from ortmatrix.binaries.requirements import gpu_architectures, platform_of
from ortmatrix.binaries.size import measure_size
from ortmatrix.compiling.builds import LOG, built_binary, find_build
from ortmatrix.errors import (
    Failed,
    InputError,
    PrerequisiteError,
    Skipped,
    StatusError,
    error_for,
    file_failure,
    suggest,
)
from ortmatrix.launch.launcher import Launcher, default_driver, prepare_launch
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import SaveLog
from ortmatrix.measure.probing.features import identify
from ortmatrix.measure.probing.kernels import read_kernels
from ortmatrix.measure.probing.plugins import probe_plugin
from ortmatrix.pipeline.on_systems import read_systems
from ortmatrix.pipeline.planning import mark_uncompiled, plan_cell, shown_source
from ortmatrix.plan.binary_names import DOCKER
from ortmatrix.plan.cells import Cell
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord, CustomOps
from ortmatrix.system.progress import tick
from ortmatrix.targets.flavors import expected_features, flavor_with
from ortmatrix.targets.providers import PROVIDERS, SUFFIX, short_name, split_providers
from ortmatrix.targets.releases import same_release


def inspect_cell(
    cell: Cell,
    plan: Plan,
    launcher: Launcher,
    save_log: SaveLog,
    bundle: Path | None = None,
    compiled: Path | StatusError | None = None,
    all_providers: bool = False,
) -> Inspected:
    record = plan_cell(cell, plan)
    try:
        built = _built(cell, record, plan, bundle, compiled)
        binary = built_binary(built) if built else _named(str(cell.binary), plan.python, launcher.scratch)
        record.warnings += binary.installed.warnings if binary.installed else ()
        record.notes += record.warnings
        record.build, record.sha256 = binary.build, binary.sha256
        if built:
            record.status, record.reason, record.origin, record.binary = "ok", None, "built", None
            record.to_compile = None
            record.log = save_log(cell.id, (built / LOG).read_text())
        tick(f"Inspecting {cell.id}")
        if all_providers:
            record.provider = "+".join(name for name in PROVIDERS if name in binary.provider_libraries) or cell.provider
        record.size = measure_size(binary, record.provider)
        record.platform, record.gpu_architectures = platform_of(binary), gpu_architectures(binary)
        read_systems(record, binary, plan)  # it may run elsewhere although it does not here
        _probe(record, binary, launcher)
        if record.stated_version and record.stated_version in cell.id and not cell.version_is_assumed:
            cause = f"it was asked for as version {record.stated_version}, but the binary is {record.version}"
            raise Failed(cause, "Correct the version, or give the cell an `id` without one.")
        if cell.plugins:
            binary = _with_plugins(record, binary, cell.plugins, plan.python, launcher)
            record.size = measure_size(binary, record.provider)
        if plan.custom_ops:
            binary = _with_custom_ops(record, binary, plan.custom_ops, launcher)
        if cell.plugins or plan.custom_ops:
            read_systems(record, binary, plan)
        record.kernels = read_kernels(binary, record.usable_providers, launcher)
    except (StatusError, OSError) as error:
        problem = error if isinstance(error, StatusError) else file_failure(error)
        # Upstream need not have a wheel for every platform, but one that the user names has to exist.
        record.status = "failed" if isinstance(problem, NoWheel) and not cell.published else problem.status
        record.reason, record.resumable = str(problem), problem.resumable
        if record.status == "failed" or problem.log:
            record.log = save_log(cell.id, f"{problem.log}\n{problem}\n".lstrip())
        return Inspected(record)
    return Inspected(record, binary)


def refuse_unknown_providers(cells: Iterable[Inspected]) -> None:
    """A name without an entry counts only if a binary reports it."""
    probed = [cell.record for cell in cells if cell.binary]
    known = [*PROVIDERS, *(name for cell in probed for name in cell.all_providers)]
    for name in (name for cell in probed for name in split_providers(cell.provider) if name not in known):
        raise InputError(f"unknown provider '{name}': no binary here reports it", suggest(name, dict.fromkeys(known)))


def _named(name: str, python: str, scratch: Path) -> Binary:
    return from_image(name.removeprefix(DOCKER), scratch) if name.startswith(DOCKER) else obtain(name, python)


def _built(
    cell: Cell, record: CellRecord, plan: Plan, bundle: Path | None, compiled: Path | StatusError | None
) -> Path | None:
    """The folder of the build that this cell uses; None where it uses a binary that it names."""
    if isinstance(compiled, StatusError):
        raise compiled
    if compiled or cell.recipe is None or (record.origin == "published" and not bundle):
        return compiled
    if record.status == "unsupported" or (record.status == "skipped" and not bundle):
        raise error_for(record.status)(str(record.reason))
    from ortmatrix.compiling.bundle import Unrunnable, import_build
    from ortmatrix.system import engine

    try:
        if imported := bundle and import_build(cell.id, cell.recipe, bundle):
            return imported
        if record.origin == "published":
            return None
        folder = find_build(cell.recipe)
        if folder is None or not engine.find_image(str(built_binary(folder).image)):
            mark_uncompiled(record, cell, plan)
            raise Skipped(str(record.reason))
    except Unrunnable as lack:  # its size can still be told
        binary = built_binary(lack.built)
        record.build, record.sha256, record.size = binary.build, binary.sha256, measure_size(binary, record.provider)
        raise
    except PrerequisiteError as error:
        raise Skipped(f"a built cell runs in its image, and {error.cause}", error.cure) from error
    return folder


def _add_providers(record: CellRecord, ort_names: list[str]) -> None:
    reported = {*record.providers, *map(short_name, ort_names)}
    record.providers = [name for name in PROVIDERS if name in reported]
    others = (name.removesuffix(SUFFIX) for name in ort_names if short_name(name) not in PROVIDERS)
    record.other_providers = list(dict.fromkeys([*record.other_providers, *others]))


def _with_plugins(
    record: CellRecord, binary: Binary, sources: Sequence[str], python: str, launcher: Launcher
) -> Binary:
    paths: dict[str, Path] = {}
    digests = dict(binary.digests)
    for source in dict.fromkeys(sources):
        library = obtain_library(PLUGIN, source, python, for_container=bool(binary.image))
        plugin = probe_plugin(shown_source(source), library, binary, str(record.version), launcher)
        record.plugins.append(plugin)
        _add_providers(record, plugin.providers)
        paths |= dict.fromkeys(map(short_name, plugin.providers), library.path)
        digests[library.path] = library.file_sha256
    return replace(binary, plugins=paths, digests=digests)


def _with_custom_ops(record: CellRecord, binary: Binary, sources: Sequence[str], launcher: Launcher) -> Binary:
    with launcher.starting(prepare_launch(binary, default_driver(binary))) as worker:
        python = launcher.greeting(worker)["python"]
    libraries = {source: obtain_library(CUSTOM_OPS, source, python, bool(binary.image)) for source in sources}
    record.custom_ops = [CustomOps(source=shown_source(name), sha256=each.sha256) for name, each in libraries.items()]
    digests = binary.digests | {each.path: each.file_sha256 for each in libraries.values()}
    return replace(binary, custom_ops=tuple(each.path for each in libraries.values()), digests=digests)


def _probe(record: CellRecord, binary: Binary, launcher: Launcher) -> None:
    identity = identify(binary, launcher)
    _add_providers(record, identity.providers)
    record.features, record.extent = identity.features, identity.extent
    if not same_release(record.version, identity.version):
        record.stated_version, record.version = record.version, identity.version
    record.flavor = record.flavor or flavor_with({name for name, each in identity.features.items() if each.present})
    expected = expected_features(record.flavor, identity.version, has_library=bool(binary.library))
    for name, feature in record.features.items():
        feature.expected = name in expected
