"""A cached environment for each binary: every ORT package installs under the same name."""

import base64
import csv
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uv import find_uv_bin

from ortmatrix.errors import Skipped
from ortmatrix.system.cache import discard, entry_path, fill, is_complete, working_folder
from ortmatrix.system.digests import file_digest
from ortmatrix.system.index import NETWORK_CURE, ca_bundle, pip_settings
from ortmatrix.system.progress import say
from ortmatrix.system.tools import ToolError, run_tool

_UV_NAMES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def environment(python: str, requirements: Sequence[str | Path], key: object, label: str) -> Path:
    """The interpreter of an environment that holds the requirements."""
    path = entry_path("environments", (python, key))
    if not (path / "bin" / "python").exists() and is_complete(path):
        discard(path)  # the Python that it was made from is gone

    def make(folder: Path) -> None:
        say(f"Installing {label}")
        _create(folder, python)
        install = ["pip", "install", "--python", folder / "bin" / "python", *_sources(), "--", *requirements]
        with suppress(ToolError):
            _uv(install, f"install {label}")
            if _is_as_recorded(site_packages(folder / "bin" / "python")):
                return
        # uv links files out of a cache of its own, which may be damaged too.
        _uv([*install[:2], "--no-cache", "--reinstall", *install[2:]], f"install {label}")

    return fill(path, label, make) / "bin" / "python"


def recorded_files(record: Path) -> dict[str, str]:
    """The files that a distribution has installed, and their hashes as it spells them."""
    rows = (row for row in csv.reader(record.read_text().splitlines()) if len(row) == 3)
    return {name: digest for name, digest, _ in rows}


def spelt_for_record(sha256: str) -> str:
    return "sha256=" + base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")


def _is_as_recorded(site: Path) -> bool:
    try:
        files = [each for folder in site.glob("*.dist-info") for each in recorded_files(folder / "RECORD").items()]
        hashed = ((name, digest) for name, digest in files if digest.startswith("sha256="))
        return all(spelt_for_record(file_digest(site / name)) == digest for name, digest in hashed)
    except OSError:
        return False


def site_packages(python: Path) -> Path:
    return next(python.parents[1].glob("lib/python*/site-packages"))


def conda_prefix(packages: Sequence[str], label: str, platform: str | None = None, glibc: str | None = None) -> Path:
    """A folder with these programs from conda-forge, for this machine unless a platform or a glibc is named."""
    packages = [*packages, *([f"--platform={platform}", "--no-pyc"] if platform else [])]
    path = entry_path("conda", packages)

    def make(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise Skipped(f"{label} comes from conda-forge, and micromamba is not installed", "Install micromamba.")
        say(f"Installing {label} from conda-forge")
        channel = ["--override-channels", "--channel", "conda-forge"]
        prefix = ["--prefix", str(folder / "prefix"), "--relocate-prefix", str(path / "prefix")]
        command = ["micromamba", "create", "--yes", *channel, *prefix, *packages]
        run_tool(command, f"install {label}", NETWORK_CURE, {"CONDA_OVERRIDE_GLIBC": glibc} if glibc else {})

    return fill(path, label, make) / "prefix"


def _create(folder: Path, python: str) -> None:
    venv: list[str | Path] = ["venv", "--no-project", "--allow-existing", folder, "--python"]
    own = f"3.{sys.version_info.minor}" == python
    try:
        # The base interpreter outlasts the environment that ortmatrix runs in. uv fetches any other Python.
        _uv([*venv, os.path.realpath(sys.executable) if own else python], f"find or fetch Python {python}")
    except ToolError as error:
        if not shutil.which("micromamba"):
            raise Skipped(error.cause, f"Install Python {python}, or choose another with --python.") from error
        _uv([*venv, conda_prefix([f"python={python}"], f"Python {python}") / "bin" / "python"], "make an environment")


def _sources() -> list[str]:
    settings = pip_settings()
    links = [link for link in settings.get("find-links", "").split() if "://" in link or os.path.exists(link)]
    offline = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return [*(f"--find-links={link}" for link in links), *(["--no-index"] if offline else [])]


def _uv(arguments: Sequence[str | Path], doing: str) -> None:
    """uv reads none of pip's settings, so they are handed over: in variables, which `ps` does not show."""
    settings = {name: " ".join(pip_settings()[key].split()) for key, name in _UV_NAMES.items() if key in pip_settings()}
    settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # as pip chooses among indexes
    settings["UV_CACHE_DIR"] = str(working_folder("uv", "downloads", "uv's downloads") / "cache")
    if bundle := ca_bundle():
        settings["SSL_CERT_FILE"] = bundle
    unset = {name: value for name, value in settings.items() if name not in os.environ or name == "SSL_CERT_FILE"}
    run_tool([find_uv_bin(), "--no-config", *arguments], doing, NETWORK_CURE, env=unset)
