"""Binaries that can be read here, but not run: for another processor, for Android, or in a Debian package."""

import platform
from pathlib import Path

from ortmatrix.binaries.archives import unpack
from ortmatrix.binaries.binary import LIBRARY_NAME, Binary, distinct_files, elf_machine, find_module
from ortmatrix.binaries.installed import interpreter_of
from ortmatrix.binaries.obtain import fetch
from ortmatrix.binaries.requirements import platform_of
from ortmatrix.errors import Failed
from ortmatrix.plan.binary_names import is_url
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.progress import warn
from ortmatrix.system.tools import run_tool


def foreign_binaries(named: str, python: str) -> tuple[list[Binary], bool]:
    """One for each processor; and whether what was named is also, or only, for the ordinary way."""
    if not (named.startswith("/") or is_url(named)) or interpreter_of(Path(named)):
        return [], True
    path, sha256 = (Path(named), "") if Path(named).is_dir() else fetch(named, python)
    if path.suffix == ".whl" and "linux" in path.name and platform.machine() in path.name:
        return [], True
    binaries = _by_processor(_files(path, sha256), path if path.is_file() and elf_machine(path) is None else None)
    binaries = [each for each in binaries if not binaries[1:] or _is_readable(each)]
    foreign = [each for each in binaries if path.suffix == ".deb" or not _can_run(each)]
    return foreign, len(foreign) < len(binaries) or not binaries


def _files(path: Path, sha256: str) -> list[Path]:
    if path.is_dir():
        return distinct_files(path)
    if elf_machine(path) is not None:
        return [path, *sorted(path.parent.glob("libonnxruntime_providers_*.so"))]
    if ".so" in path.suffixes:
        return []
    extract = _unpack_deb if path.suffix == ".deb" else unpack
    return distinct_files(cached("unpacked", sha256, path.name, lambda folder: extract(path, folder)))


def _unpack_deb(package: Path, folder: Path) -> None:
    archive, cure = folder / ".data.tar", "It takes dpkg-deb, and a package that is whole."
    run_tool(["sh", "-c", 'dpkg-deb --fsys-tarfile "$0" > "$1"', package, archive], f"read {package.name}", cure)
    unpack(archive, folder)
    archive.unlink()


def _by_processor(files: list[Path], package: Path | None) -> list[Binary]:
    native = [path for path in files if elf_machine(path) is not None]
    mains = [path for path in native if LIBRARY_NAME.fullmatch(path.name) or find_module([path])]
    folders = list(dict.fromkeys(path.parent for path in mains))
    binaries = []
    for folder in folders:
        beside = [path for path in native if path.parent == folder]
        library = next((path for path in beside if LIBRARY_NAME.fullmatch(path.name)), None)
        own = [path for path in files if path.is_relative_to(folder) or not folders[1:]]
        sha256 = digest_of([file_digest(path) for path in beside])
        binaries.append(Binary(sha256, own, find_module(beside), library, package))
    return binaries


def _is_readable(binary: Binary) -> bool:
    """One processor's damaged library does not cost an archive its others."""
    try:
        platform_of(binary)
    except Failed as failure:
        warn(f"In {'/'.join(binary.main.parts[-3:-1])}, {failure.cause}. It is left out.")
        return False
    return True


def _can_run(binary: Binary) -> bool:
    needed = platform_of(binary)
    return (needed.os, needed.machine) == ("linux", platform.machine())
