"""Turns what the user named into a binary."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ortmatrix.binaries.archives import check_zip, unpack
from ortmatrix.binaries.binary import Binary, distinct_files, elf_machine, find_library, find_module, runs_here
from ortmatrix.binaries.downloads import download_url, download_wheel
from ortmatrix.binaries.environments import environment, recorded_files, site_packages
from ortmatrix.binaries.installed import from_environment, interpreter_of
from ortmatrix.errors import Failed
from ortmatrix.plan.binary_names import is_url
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.targets.releases import NEEDS_NUMPY_1, within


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
        return _from_wheel(path, sha256, python, extras)
    if elf_machine(path) is not None:
        return _from_library(path)
    if ".so" in path.suffixes:
        raise Failed(f"{path.name} is not a Linux library", "Download or build it again.")
    folder = cached("unpacked", sha256, path.name, lambda target: unpack(path, target))
    return _from_folder(folder, python, package=path)


def fetch(named: str, python: str) -> tuple[Path, str]:
    """The file, and its SHA-256."""
    if is_url(named):
        return download_url(named)
    return (Path(named), file_digest(Path(named))) if named.startswith("/") else download_wheel(named, python)


def _from_wheel(wheel: Path, sha256: str, python: str, extras: Sequence[str]) -> Binary:
    try:
        name, version, _, tags = parse_wheel_filename(wheel.name)
    except InvalidWheelFilename as error:
        raise Failed(f"{wheel.name} is not named like a wheel", "Give it back its original file name.") from error
    check_zip(wheel)
    made_for = {f"3.{tag.interpreter[3:]}" for tag in tags if tag.interpreter.startswith("cp3") and tag.abi != "abi3"}
    python = python if python in made_for or not made_for else min(made_for)
    pins = [*extras, "numpy<2" if within(str(version), NEEDS_NUMPY_1) else "numpy"]  # not every wheel declares it
    interpreter = environment(python, [wheel, *pins], (sha256, pins), " ".join([f"{name} {version}", *extras]))
    files = _installed_files(site_packages(interpreter), wheel.name.partition("-")[0])
    module = find_module(files)
    if module is None:
        raise Failed(f"{wheel.name} holds no ONNX Runtime", "Name an onnxruntime wheel.")
    return Binary(sha256, files, module, find_library(files), package=wheel, python=interpreter)


def _installed_files(site: Path, distribution: str) -> list[Path]:
    records = (
        path
        for path in site.glob("*.dist-info/RECORD")
        if path.parent.name.lower().startswith(f"{distribution.lower()}-")
    )
    names = [name for record in records for name in recorded_files(record)]
    # What the installer added is left out: it differs from one machine to the next.
    added = ("../", "INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json")
    return [site / name for name in names if not name.startswith(added) and not name.endswith(added)]


def _from_library(library: Path) -> Binary:
    if not runs_here(library):
        raise Failed(f"{library.name} is for another kind of processor", "Measure it on a machine of its own kind.")
    files = [library, *sorted(library.parent.glob("libonnxruntime_providers_*.so"))]
    return Binary(_native_digest(files), files, library=library)


def _from_folder(folder: Path, python: str, package: Path | None = None) -> Binary:
    files = distinct_files(folder)
    if library := find_library(files):
        return Binary(_from_library(library).sha256, files, library=library, package=package)
    wheels = [path for path in files if path.name.startswith("onnxruntime") and path.suffix == ".whl"]
    if len(wheels) == 1:
        return obtain(str(wheels[0]), python)
    cause = f"{(package or folder).name} holds no libonnxruntime.so for this processor"
    raise Failed(cause, "Name the library or wheel itself.")


def _native_digest(files: list[Path]) -> str:
    digests = [file_digest(path) for path in files]
    return digests[0] if len(digests) == 1 else digest_of(digests)
