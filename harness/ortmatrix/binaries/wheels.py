"""What a wheel is for, and its installation in an environment of its own."""

import csv
import platform
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from ortmatrix.binaries.archives import check_zip, reading
from ortmatrix.binaries.binary import LIBRARY_NAME, Binary, find_library, find_module
from ortmatrix.binaries.environments import environment, recorded_files, site_packages, spelt_for_record
from ortmatrix.errors import Failed
from ortmatrix.system.cache import discard, entry_path
from ortmatrix.system.digests import bytes_digest, file_digest, require_unchanged
from ortmatrix.system.progress import warn
from ortmatrix.targets.releases import NEEDS_NUMPY_1, within

_SYSTEMS = {"win": "Windows", "macosx": "macOS"}  # by the start of a platform tag


def other_platform(wheel: Path) -> str | None:
    """What it is for, if its name says that it cannot run here."""
    tag = wheel.stem.rpartition("-")[2]
    system = next((name for start, name in _SYSTEMS.items() if tag.startswith(start)), None)
    return system or ("another kind of processor" if "linux" in tag and platform.machine() not in tag else None)


def holds_library(wheel: Path, library: Path) -> bool:
    check_zip(wheel)
    with reading(wheel), zipfile.ZipFile(wheel) as zipped:
        names = (name for name in zipped.namelist() if LIBRARY_NAME.fullmatch(PurePosixPath(name).name))
        return any(_member_digest(zipped, name) == file_digest(library) for name in names)


def from_wheel(wheel: Path, sha256: str, python: str, extras: Sequence[str]) -> Binary:
    try:
        name, version, _, tags = parse_wheel_filename(wheel.name)
    except InvalidWheelFilename as error:
        raise Failed(f"{wheel.name} is not named like a wheel", "Give it back its original file name.") from error
    if other := other_platform(wheel):
        cure = f"Name a wheel for Linux on {platform.machine()}. `ortmatrix inspect` reads this one."
        raise Failed(f"{wheel.name} is for {other}", cure)
    check_zip(wheel)
    made_for = {f"3.{tag.interpreter[3:]}" for tag in tags if tag.interpreter.startswith("cp3") and tag.abi != "abi3"}
    python = python if python in made_for or not made_for else min(made_for)
    pins = [*extras, "numpy<2" if within(str(version), NEEDS_NUMPY_1) else "numpy"]  # not every wheel declares it
    label = " ".join([f"{name} {version}", *extras])
    for _ in range(2):
        interpreter = environment(python, [wheel, *pins], (sha256, pins), label)
        site = site_packages(interpreter)
        files = _installed_files(site, wheel.name.partition("-")[0])
        unlike = _unlike_the_wheel(files, site, wheel)
        require_unchanged({wheel: sha256})
        if not unlike:
            break
        # uv links an environment's files to those in a cache of its own, so damage to one is damage to both.
        warn(f"The installed {unlike.name} is not the one in {wheel.name}, and is installed again.")
        discard(interpreter.parents[1])
        discard(entry_path("uv", "downloads"))
    else:
        raise Failed(f"{wheel.name} does not install as it is", "Run `uv cache clean`.")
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


def _unlike_the_wheel(files: list[Path], site: Path, wheel: Path) -> Path | None:
    """The wheel's RECORD spares unpacking it. That of a wheel which was patched by hand is out of date."""
    with reading(wheel), zipfile.ZipFile(wheel) as zipped:
        members = {site / name: name for name in zipped.namelist()}
        records = (zipped.read(name).decode() for name in members.values() if name.endswith(".dist-info/RECORD"))
        recorded = {tuple(row[:2]) for text in records for row in csv.reader(text.splitlines())}
        for path in (path for path in files if path in members):
            sha256 = file_digest(path)
            as_recorded = spelt_for_record(sha256)
            if (members[path], as_recorded) not in recorded and sha256 != _member_digest(zipped, members[path]):
                return path
    return None


def _member_digest(zipped: zipfile.ZipFile, name: str) -> str:
    return bytes_digest(zipped.read(name))
