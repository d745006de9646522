"""The package index, reached through pip so that its configuration, proxies and certificates apply."""

import ast
import functools
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from packaging.version import Version

from ortmatrix.errors import PrerequisiteError
from ortmatrix.system.cache import entry_path, working_folder
from ortmatrix.system.files import write_file
from ortmatrix.system.progress import warn
from ortmatrix.system.secrets import remember_setting
from ortmatrix.system.tools import ToolError, run_tool

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input"]
NETWORK_CURE = "Check the network, and pip's index, proxy and certificate settings."


@functools.cache
def pip_settings() -> dict[str, str]:
    """What pip would use for an install, from its files and variables."""
    listed = re.findall(r"^([^.\s]+)\.([\w-]+)=(.*)$", run_tool([*PIP, "config", "list"], "read pip's settings"), re.M)
    for _, name, value in listed:
        remember_setting(name, ast.literal_eval(value))
    return {
        name: ast.literal_eval(value)
        for wanted in ("global", "install", ":env:")
        for section, name, value in listed
        if section == wanted
    }


def run_pip(arguments: Sequence[str | Path], doing: str, cure: str) -> str:
    pip_settings()  # so that the credentials in them are known, and kept out of the log
    return run_tool([*PIP, *arguments], doing, cure)


def ca_bundle() -> str | None:
    """The certificates that the user has told any of the usual tools to trust."""
    named = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"))
    return next((path for path in (pip_settings().get("cert"), *named) if path and os.path.isfile(path)), None)


@dataclass(frozen=True)
class Listing:
    versions: list[str]  # final releases, oldest first
    date: str = ""  # of the index's answer, where that is an earlier one


def published_versions(package: str, python: str) -> list[str]:
    found = listing(package, python)
    if found.date:
        warn(f"The index does not answer: going by the releases of {package} that it had on {found.date}.")
    return found.versions


def listing(package: str, python: str, platforms: tuple[str, ...] = ()) -> Listing:
    """As the index has it now, for this machine or for these tags. Without a network, the last answer stands."""
    return _listing(package, python, platforms, _listing_file(package, python, platforms))


def last_listing(package: str, python: str, platforms: tuple[str, ...] = ()) -> Listing:
    path = _listing_file(package, python, platforms)
    with suppress(OSError, ValueError):
        return Listing(json.loads(path.read_bytes()), f"{datetime.fromtimestamp(path.stat().st_mtime):%F}")
    return Listing([])


def _listing_file(package: str, python: str, platforms: tuple[str, ...]) -> Path:
    return entry_path("listings", (package, python, *platforms)) / "versions.json"


@functools.cache  # so that a name means one release throughout a command
def _listing(package: str, python: str, platforms: tuple[str, ...], path: Path) -> Listing:
    last = last_listing(package, python, platforms)
    options = ["--json", "--only-binary=:all:", "--retries=1", f"--python-version={python}"]
    options += [f"--platform={each}" for each in platforms]
    try:
        output = run_pip(["index", "versions", package, *options], f"list the releases of {package}", NETWORK_CURE)
    except ToolError:
        if last.versions:
            return last
        raise
    versions = sorted(json.loads(output)["versions"], key=Version)
    # pip passes over an index that is down as long as another, or a folder of wheels, has the package.
    if last.versions and Version(last.versions[-1]) > Version(versions[-1]):
        warn(f"{package} {last.versions[-1]} was listed on {last.date}, but now the newest is {versions[-1]}.")
    with suppress(OSError, PrerequisiteError):  # a cache that is only read still serves
        working_folder("listings", (package, python, *platforms), package)
        write_file(path, json.dumps(versions))
    return Listing(versions)
