"""Binaries that can be read here, but not run: for another processor or system, or in a Debian package."""

import platform
from pathlib import Path

from ortmatrix.binaries.archives import unpack, unpacked
from ortmatrix.binaries.binary import (
    ANY_LIBRARY_NAME,
    Binary,
    digests_of,
    distinct_files,
    find_module,
    with_providers,
)
from ortmatrix.binaries.choices import different_builds, only_one
from ortmatrix.binaries.installed import interpreter_of
from ortmatrix.binaries.native.facts import SEVERAL_PROCESSORS, system_of
from ortmatrix.binaries.obtain import fetch
from ortmatrix.binaries.requirements import platform_of
from ortmatrix.errors import Failed
from ortmatrix.plan.binary_names import is_url
from ortmatrix.system.cache import made_from
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import warn
from ortmatrix.system.tools import run_tool


def foreign_binaries(named: str, python: str) -> tuple[list[Binary], bool]:
    """One for each processor; and whether what was named is also, or only, for the ordinary way."""
    if not (named.startswith("/") or is_url(named)) or interpreter_of(Path(named)):
        return [], True
    path, sha256 = (Path(named), "") if Path(named).is_dir() else fetch(named, python)
    if path.suffix == ".whl" and "linux" in path.name and platform.machine() in path.name:
        return [], True
    folder, files = _files(path, sha256)
    binaries = _by_processor(files, path if path.is_file() and not system_of(path) else None)
    binaries = [each for each in binaries if not binaries[1:] or _is_readable(each)]
    foreign = [each for each in binaries if path.suffix == ".deb" or not _can_run(each)]
    runs = len(foreign) < len(binaries) or not binaries
    return _one_for_each_platform(foreign, folder, path), runs


def _files(path: Path, sha256: str) -> tuple[Path, list[Path]]:
    """And, first, the folder that they are in."""
    if path.is_dir():
        return path, distinct_files(path)
    if system_of(path):
        return path.parent, with_providers(path)
    if ".so" in path.suffixes:
        return path.parent, []
    if path.suffix == ".deb":
        folder = made_from("unpacked", path, sha256, lambda into: _unpack_deb(path, into))
    else:
        folder = unpacked(path, sha256)
    return folder, distinct_files(folder)


def _unpack_deb(package: Path, folder: Path) -> None:
    archive, cure = folder / ".data.tar", "It takes dpkg-deb, and a package that is whole."
    run_tool(["sh", "-c", 'dpkg-deb --fsys-tarfile "$0" > "$1"', package, archive], f"read {package.name}", cure)
    unpack(archive, folder)
    archive.unlink()


def _by_processor(files: list[Path], package: Path | None) -> list[Binary]:
    files = [each for path in files if ".dSYM/" not in str(path) for each in _for_one_processor(path)]
    native = [path for path in files if system_of(path)]
    mains = [path for path in native if ANY_LIBRARY_NAME.fullmatch(path.name) or find_module([path])]
    folders = list(dict.fromkeys(path.parent for path in mains))
    binaries = []
    for folder in folders:
        beside = [path for path in native if path.parent == folder]
        libraries: list[Path | None] = [path for path in beside if ANY_LIBRARY_NAME.fullmatch(path.name)]
        own = [path for path in files if path.is_relative_to(folder) or not folders[1:]]
        digests = digests_of(beside)
        sha256 = digest_of(list(digests.values()))
        binaries += [
            Binary(sha256, own, find_module(beside), each, package, digests=digests) for each in libraries or [None]
        ]
    return binaries


def _for_one_processor(path: Path) -> list[Path]:
    with path.open("rb") as file:
        if "onnxruntime" not in path.name or file.read(4) != SEVERAL_PROCESSORS:
            return [path]
    from ortmatrix.binaries.native.others import slices

    return slices(path)


def _one_for_each_platform(binaries: list[Binary], folder: Path, named: Path) -> list[Binary]:
    by_platform: dict[str, dict[Path, Binary]] = {}
    for binary in binaries:
        needed = platform_of(binary)
        by_platform.setdefault(f"{needed.os} {needed.machine}", {})[binary.library or binary.main] = binary
    return [
        found[only_one(different_builds(list(found)), f"builds for {name}", folder, named)]
        for name, found in by_platform.items()
    ]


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
