"""ONNX Runtime in someone's virtual environment or Docker image. Nothing is written to either."""

import os
import re
from pathlib import Path

from pydantic import BaseModel

from ortmatrix.binaries.archives import unpack
from ortmatrix.binaries.binary import (
    RUNTIME_PACKAGE,
    Binary,
    Installation,
    digests_of,
    distinct_files,
    find_library,
    find_module,
)
from ortmatrix.errors import Failed, PrerequisiteError, Skipped
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import digest_of
from ortmatrix.system.tools import run_tool

PACKAGE = "onnxruntime"
# It imports nothing of the package. Its line is marked, since a site may print things as Python starts.
FIND_PACKAGE = f"""
import importlib.util, json, os, sys
spec = importlib.util.find_spec("{PACKAGE}")
site = spec and spec.origin and os.path.dirname(os.path.dirname(spec.origin))
print("\\nfound:", json.dumps(dict(python=sys.executable, site=site, beside=os.listdir(site) if site else [])))
"""
_RUNTIMES = re.compile(rf"({RUNTIME_PACKAGE}-[^-]+)\.dist-info")


class Found(BaseModel):
    python: Path
    site: Path | None
    beside: list[str]


def interpreter_of(path: Path) -> Path | None:
    """Where the path is an environment, or its Python. Links are kept: they decide which environment that is."""
    if any(path.glob("lib*/libonnxruntime.so*")):  # a prefix such as /usr/local, named for its library
        return None
    python = path / "bin" / "python" if path.is_dir() else path
    return python if re.fullmatch(r"python[\d.]*", python.name) and os.path.lexists(python) else None


def from_environment(python: Path) -> Binary:
    if not os.access(python, os.X_OK):
        raise Failed(f"{python} cannot be run", "If the environment was moved here, make it again on this machine.")
    found = _read(run_tool([python, "-I", "-B", "-c", FIND_PACKAGE], f"run {python}"), str(python))
    assert found.site
    return _binary(found, found.site, None)


def from_image(name: str, scratch: Path) -> Binary:
    from ortmatrix.system import engine

    try:
        image = engine.find_image(name) or engine.pull(name)
    except PrerequisiteError as error:
        raise Skipped(f"{name} is an image, and {error.cause}", error.cure) from error

    def copy_out(folder: Path) -> None:
        doing, script = f"run Python in {name}", 'exec "$(command -v python3 || command -v python)" -B -c "$0"'
        try:
            container = engine.start_container(image.id, ["sh", "-c", script, FIND_PACKAGE], scratch, {}, {}, user="")
        except Failed as error:
            raise Failed(error.cause, "The image needs a shell, and a Python on its PATH.") from error
        try:
            found = _read("\n".join(engine.follow(container, doing)), f"the image {name}")
            with engine.talking(f"read {name}"), (folder / "package.tar").open("wb") as file:
                file.writelines(container.get_archive(f"{found.site}/{PACKAGE}")[0])
        finally:
            engine.remove_container(container)
        unpack(folder / "package.tar", folder / "site")
        (folder / "package.tar").unlink()
        (folder / "found.json").write_text(found.model_dump_json())

    folder = cached("unpacked", image.id, f"ONNX Runtime of {name}", copy_out)
    return _binary(Found.model_validate_json((folder / "found.json").read_text()), folder / "site", image.id)


def _read(output: str, where: str) -> Found:
    line = re.search(r"(?m)^found: (.*)", output)
    if not line:
        raise Failed(f"{where} has no Python that runs", "It needs Python 3.8 or later on its PATH.", output)
    found = Found.model_validate_json(line[1])
    if not found.site:
        raise Failed(f"{where} has no {PACKAGE} package", "Name the environment or image that your program runs in.")
    return found


def _binary(found: Found, site: Path, image: str | None) -> Binary:
    files = distinct_files(site / PACKAGE)
    module = find_module(files)
    if module is None:
        raise Failed(f"the {PACKAGE} package in {found.site} has no native module", "Install it again.")
    packages = sorted(each[1] for name in found.beside if (each := _RUNTIMES.fullmatch(name)))
    warnings = (f"{' and '.join(packages)} are installed over each other",) if packages[1:] else ()
    digests = digests_of(files)
    return Binary(
        digest_of({str(path.relative_to(site)): sha256 for path, sha256 in digests.items()}),
        files,
        module,
        _own_library(files, site / PACKAGE),
        python=found.python,
        site=found.site,
        installed=Installation(site, image, warnings),
        digests=digests,
    )


def _own_library(files: list[Path], package: Path) -> Path | None:
    """A package that was installed over another finds that one's library still there."""
    stated = re.search(rb'__version__ = "(\d+\.\d+\.\d+)', (package / "__init__.py").read_bytes())
    endings = (".so", f".so.{stated[1].decode()}") if stated else ""
    return find_library([path for path in files if path.name.endswith(endings)])
