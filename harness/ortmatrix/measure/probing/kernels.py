"""Which operators each provider of a binary has kernels for."""

import json
from collections import defaultdict
from pathlib import Path

import onnx

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.kernels import operator_name, operators_by_provider
from ortmatrix.binaries.native import native_facts
from ortmatrix.errors import Skipped, StatusError
from ortmatrix.launch.failures import NoKernel
from ortmatrix.launch.launcher import Launcher, default_driver, prepare_launch
from ortmatrix.records import Kernels
from ortmatrix.system.cache import cached
from ortmatrix.system.devices import has_hardware
from ortmatrix.targets.providers import provider_named, short_name
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.model_file import ModelFile
from ortmatrix.workloads.needed_operators import without_operator

NO_NAMES = "its files are stripped of the kernels' names"


def read_kernels(binary: Binary, providers: list[str], launcher: Launcher) -> dict[str, Kernels]:
    """The Python module's own list counts where it can be had. Else the kernels' names in the files do."""
    source, named = _from_names(binary)
    try:
        listed, refusal = _from_module(binary, providers, launcher), ""
    except StatusError as problem:
        listed, refusal = {}, problem.cause

    def kernels(provider: str) -> Kernels:
        if provider in listed:
            return Kernels(
                operators=listed[provider], evidence=_evidence(listed[provider], named.get(provider), source)
            )
        if provider in named:
            return Kernels(operators=named[provider], evidence=f"named by {source}")
        return Kernels(operators=None, evidence=f"{NO_NAMES}, and {refusal or 'its Python module lists none'}")

    return {provider: kernels(provider) for provider in providers}


def kernels_by_their_names(binary: Binary, providers: list[str]) -> dict[str, Kernels]:
    source, named = _from_names(binary)
    evidence = {True: f"named by {source}", False: f"{NO_NAMES}, and it cannot run here"}
    return {name: Kernels(operators=named.get(name), evidence=evidence[name in named]) for name in providers}


def _evidence(listed: list[str], named: list[str] | None, source: str) -> str:
    if named is None:
        return "listed by the Python module"
    if unlike := sorted(set(listed) ^ set(named)):
        return f"listed by the Python module, which differs from {source} in {', '.join(unlike)}"
    return f"listed by the Python module, in agreement with {source}"


def _from_names(binary: Binary) -> tuple[str, dict[str, list[str]]]:
    if binary.kernel_classes:
        return "the link map", operators_by_provider(binary.kernel_classes)
    paths = [binary.main, *binary.provider_libraries.values()]
    return "its symbols", operators_by_provider(name for path in paths for name in native_facts(path).kernel_classes)


def _from_module(binary: Binary, providers: list[str], launcher: Launcher) -> dict[str, list[str]]:
    if not binary.module:
        raise Skipped("it has no Python module to list them")
    # Without its GPU, ROCm aborts the process.
    built_in = [name for name in providers if name not in binary.plugins]
    for name in built_in:
        if not has_hardware(hardware := provider_named(name).hardware):
            raise Skipped(f"its Python module lists them only by starting {name}, which needs {hardware.needs}")
    for name in built_in if not (binary.image or binary.installed) else ():
        if provider_named(name).only_when_named:
            raise Skipped(f"its Python module lists them only by starting {name}, which takes gigabytes of libraries")

    def ask(folder: Path) -> None:
        with launcher.worker(prepare_launch(binary, "python", provider_named(built_in[-1]))) as worker:
            (folder / "kernels.json").write_text(json.dumps(worker.ask(Requests.kernels)["kernels"]))

    folder = cached("probes", ("kernels", binary.sha256), f"kernels of {binary.main.name}", ask)
    operators = defaultdict(set)
    for provider, domain, op_type in json.loads((folder / "kernels.json").read_text()):
        operators[short_name(provider)].add(operator_name(domain, op_type))
    return {provider: sorted(names) for provider, names in operators.items()}


def missing_by_loading(binary: Binary, model: ModelFile, launcher: Launcher) -> list[str]:
    """On the CPU. The runtime names only the first operator that it lacks, so it is asked again without that."""
    assert model.model
    missing, rest, path = set[str](), model.model, model.path
    launch = prepare_launch(binary, default_driver(binary))
    with launcher.folder() as folder:
        while True:
            try:
                with launcher.worker(launch) as worker:
                    worker.ask(Requests.signature, job=launcher.job(model=path))
                break
            except NoKernel as lacking:
                names, rest = without_operator(rest, lacking.operator)
                missing |= names or {operator_name("", lacking.operator)}
                if not names:  # it stands in the definition of another
                    break
                onnx.save(rest, path := folder / "rest.onnx")
            except StatusError as problem:
                if problem.resumable or not missing:
                    raise
                break  # the cut may have broken the model
    return sorted(missing)
