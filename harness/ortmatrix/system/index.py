"""The package index, reached through pip so that its configuration, proxies and certificates apply."""

import ast
import functools
import json
import os
import re
import sys
import time

from packaging.version import Version

from ortmatrix.system.cache import discard, entry_path, fill, is_complete
from ortmatrix.system.tools import ToolError, run_tool

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input"]
NETWORK_CURE = "Check the network, and pip's index, proxy and certificate settings."
LISTING_LIFETIME_SECONDS = 3600


@functools.cache
def pip_settings() -> dict[str, str]:
    """What pip would use for an install, from its files and variables."""
    listed = re.findall(r"^([^.\s]+)\.([\w-]+)=(.*)$", run_tool([*PIP, "config", "list"], "read pip's settings"), re.M)
    return {
        name: ast.literal_eval(value)
        for wanted in ("global", "install", ":env:")
        for section, name, value in listed
        if section == wanted
    }


def ca_bundle() -> str | None:
    """The certificates that the user has told any of the usual tools to trust."""
    named = (os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"))
    return next((path for path in (pip_settings().get("cert"), *named) if path and os.path.isfile(path)), None)


def published_versions(package: str, python: str) -> list[str]:
    """Final releases for that Python, oldest first. Without a network, the last answer stands."""
    listing = entry_path("listings", (package, python)) / "versions"
    known = listing.read_text().split() if is_complete(listing.parent) else []
    if known and time.time() - listing.stat().st_mtime < LISTING_LIFETIME_SECONDS:
        return known
    try:
        versions = _ask_index(package, python)
    except ToolError:
        if known:
            return known
        raise
    discard(listing.parent)
    fill(listing.parent, package, lambda folder: (folder / listing.name).write_text("\n".join(versions)))
    return versions


def _ask_index(package: str, python: str) -> list[str]:
    options = ["--json", "--only-binary=:all:", "--retries=1", f"--python-version={python}"]
    output = run_tool([*PIP, "index", "versions", package, *options], f"list the releases of {package}", NETWORK_CURE)
    return sorted(json.loads(output)["versions"], key=Version)
