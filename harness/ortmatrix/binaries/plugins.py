"""Plugin providers: libraries that a binary registers while it runs."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ortmatrix.binaries.archives import unpack
from ortmatrix.binaries.binary import distinct_files, elf_machine, runs_here
from ortmatrix.binaries.elf import exports
from ortmatrix.binaries.obtain import fetch
from ortmatrix.errors import Failed
from ortmatrix.system.cache import cached

ENTRY_POINT = "CreateEpFactories"


@dataclass(frozen=True)
class PluginLibrary:
    path: Path
    sha256: str  # of what was named


def obtain_plugin(named: str, python: str, for_container: bool) -> PluginLibrary:
    """`named` is a requirement, a URL or the absolute path of a library, wheel or archive."""
    if named.startswith("/") and Path(named).is_dir():
        raise Failed(f"the plugin {named} is a folder", "Name its library.")
    path, sha256 = fetch(named, python)
    if elf_machine(path) is None:
        files = distinct_files(cached("unpacked", sha256, path.name, lambda folder: unpack(path, folder)))
    elif for_container:  # which sees only the cache
        files = [cached("plugins", sha256, path.name, lambda folder: shutil.copy(path, folder)) / path.name]
    else:
        files = [path]
    for file in files:
        if runs_here(file) and exports(file, ENTRY_POINT):
            return PluginLibrary(file, sha256)
    cause = f"{path.name} is no plugin provider for this processor: nothing in it exports {ENTRY_POINT}"
    raise Failed(cause, "Name a package such as onnxruntime-ep-webgpu, or its library.")
