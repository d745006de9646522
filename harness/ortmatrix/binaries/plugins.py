"""Libraries that a binary registers while it runs: plugin providers, and custom operators."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ortmatrix.binaries.archives import unpacked
from ortmatrix.binaries.binary import distinct_files, elf_machine, runs_here
from ortmatrix.binaries.choices import different_files, only_one
from ortmatrix.binaries.native.elf import exports
from ortmatrix.binaries.obtain import fetch, refuse_other_systems
from ortmatrix.errors import Failed, InputError
from ortmatrix.plan.binary_names import DOCKER
from ortmatrix.system.cache import made_from
from ortmatrix.system.digests import file_digest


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
    file_sha256: str


def obtain_library(kind: Kind, named: str, python: str, for_container: bool) -> PluginLibrary:
    """`named` is a requirement, a URL or the absolute path of a library, wheel or archive."""
    cure = f"Name a package such as {kind.example}, or its library."
    if named.startswith(DOCKER) or (named.startswith("/") and Path(named).is_dir()):
        raise InputError(f"{named} is a folder or an image, and no {kind.noun}", cure)
    path, sha256 = fetch(named, python)
    try:
        refuse_other_systems(path, [path])
        if elf_machine(path) is None:
            folder = unpacked(path, sha256)
            files = distinct_files(folder)
        else:  # a container sees only the cache
            copy = partial(shutil.copy, path)
            folder = made_from("plugins", path, sha256, copy) if for_container else path.parent
            files = [folder / path.name]
        if found := [file for file in files if runs_here(file) and exports(file, kind.entry_point)]:
            file = only_one(different_files(found), f"libraries that export {kind.entry_point}", folder, path)
            return PluginLibrary(file, sha256, sha256 if file == path else file_digest(file))
        if not any(map(elf_machine, files)):
            refuse_other_systems(path, files)
    except Failed as failure:  # no binary is to blame for it
        raise InputError(failure.cause, cure) from failure
    raise InputError(
        f"{path.name} is no {kind.noun} for this processor: nothing in it exports {kind.entry_point}", cure
    )
