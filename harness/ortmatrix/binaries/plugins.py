"""Libraries that a binary registers while it runs: plugin providers, and custom operators."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ortmatrix.binaries.archives import unpack
from ortmatrix.binaries.binary import distinct_files, elf_machine, runs_here
from ortmatrix.binaries.elf import exports
from ortmatrix.binaries.obtain import fetch
from ortmatrix.errors import Failed, InputError
from ortmatrix.plan.binary_names import DOCKER
from ortmatrix.system.cache import cached


@dataclass(frozen=True)
class Kind:
    noun: str
    entry_point: str
    example: str


PLUGIN = Kind("plugin provider", "CreateEpFactories", "onnxruntime-ep-webgpu")
CUSTOM_OPS = Kind("library of custom operators", "RegisterCustomOps", "onnxruntime-extensions")


@dataclass(frozen=True)
class PluginLibrary:
    path: Path
    sha256: str  # of what was named


def obtain_library(kind: Kind, named: str, python: str, for_container: bool) -> PluginLibrary:
    """`named` is a requirement, a URL or the absolute path of a library, wheel or archive."""
    cure = f"Name a package such as {kind.example}, or its library."
    if named.startswith(DOCKER) or (named.startswith("/") and Path(named).is_dir()):
        raise InputError(f"{named} is a folder or an image, and no {kind.noun}", cure)
    path, sha256 = fetch(named, python)
    try:
        if elf_machine(path) is None:
            files = distinct_files(cached("unpacked", sha256, path.name, lambda folder: unpack(path, folder)))
        elif for_container:  # which sees only the cache
            files = [cached("plugins", sha256, path.name, lambda folder: shutil.copy(path, folder)) / path.name]
        else:
            files = [path]
        for file in files:
            if runs_here(file) and exports(file, kind.entry_point):
                return PluginLibrary(file, sha256)
    except Failed as failure:  # no binary is to blame for it
        raise InputError(failure.cause, cure) from failure
    raise InputError(
        f"{path.name} is no {kind.noun} for this processor: nothing in it exports {kind.entry_point}", cure
    )
