"""Turns what the user named into a binary."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ortmatrix.binaries.archives import unpacked
from ortmatrix.binaries.binary import (
    LIBRARY_NAME,
    Binary,
    digests_of,
    distinct_files,
    elf_machine,
    runs_here,
    with_providers,
)
from ortmatrix.binaries.choices import the_runtime
from ortmatrix.binaries.downloads import download_url, download_wheel
from ortmatrix.binaries.installed import from_environment, interpreter_of
from ortmatrix.binaries.native.facts import system_of
from ortmatrix.binaries.wheels import from_wheel
from ortmatrix.errors import Failed
from ortmatrix.plan.binary_names import is_url
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.targets.systems import OS_NAMES


def obtain(named: str, python: str, extras: Sequence[str] = ()) -> Binary:
    """`named` is a requirement, an absolute path or a URL. `extras` are installed beside a wheel."""
    if named.startswith("/") and (interpreter := interpreter_of(Path(named))):
        return from_environment(interpreter)
    if named.startswith("/") and Path(named).is_dir():
        return _from_folder(Path(named), python)
    path, sha256 = fetch(named, python)
    if path.suffix in (".aar", ".deb"):
        raise Failed(f"{path.name} cannot be run as it is", "`ortmatrix inspect` reads it.")
    if path.suffix == ".whl":
        return from_wheel(path, sha256, python, extras)
    if elf_machine(path) is not None:
        return _from_library(path)
    refuse_other_systems(path, [path])
    if ".so" in path.suffixes:
        raise Failed(f"{path.name} is not a Linux library", "Download or build it again.")
    return _from_folder(unpacked(path, sha256), python, package=path)


def fetch(named: str, python: str) -> tuple[Path, str]:
    """The file, and its SHA-256."""
    if is_url(named):
        return download_url(named)
    return (Path(named), file_digest(Path(named))) if named.startswith("/") else download_wheel(named, python)


def refuse_other_systems(named: Path, files: Iterable[Path]) -> None:
    """Where these files of it are for Windows or macOS."""
    if systems := {OS_NAMES[system] for system in map(system_of, files) if system and system != "linux"}:
        cause = f"{named.name} is for {' and '.join(sorted(systems))}"
        raise Failed(cause, f"Name a build for Linux on {platform.machine()}. `ortmatrix inspect` reads this one.")


def _from_library(library: Path) -> Binary:
    if not runs_here(library):
        cure = "Measure it on a machine of its own kind. `ortmatrix inspect` reads it here."
        raise Failed(f"{library.name} is for another kind of processor", cure)
    digests = digests_of(with_providers(library))
    sha256 = digests[library] if len(digests) == 1 else digest_of(list(digests.values()))
    return Binary(sha256, list(digests), library=library, digests=digests)


def _from_folder(folder: Path, python: str, package: Path | None = None) -> Binary:
    files, named = distinct_files(folder), package or folder
    runtime = the_runtime(files, folder, named)
    if runtime is None:
        if not any(LIBRARY_NAME.fullmatch(path.name) for path in files):
            refuse_other_systems(named, (path for path in files if "onnxruntime" in path.name))
        raise Failed(f"{named.name} holds no libonnxruntime.so for this processor", "Name the library or wheel itself.")
    if runtime.suffix == ".whl":
        return obtain(str(runtime), python)
    return replace(_from_library(runtime), files=files, package=package)
