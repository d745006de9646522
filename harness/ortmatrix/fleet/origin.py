"""Where this copy of ortmatrix came from, as something that pip can install on another machine."""

import json
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ortmatrix.errors import StatusError
from ortmatrix.system.tools import run_tool
from ortmatrix.system.urls import parse_url


def own_requirement(repository: Path) -> str | None:
    with suppress(PackageNotFoundError):
        if recorded := distribution("ortmatrix").read_text("direct_url.json"):
            return requirement_from(json.loads(recorded), repository)
    return None


def requirement_from(direct_url: dict[str, Any], repository: Path) -> str | None:
    """`direct_url` is what the installer recorded (PEP 610). None where only this machine has the source."""
    url, vcs = direct_url["url"], direct_url.get("vcs_info")
    if not url.startswith("file:"):
        located = f"{vcs['vcs']}+{without_credentials(url)}@{vcs['commit_id']}" if vcs else without_credentials(url)
        return located + (f"#subdirectory={direct_url['subdirectory']}" if "subdirectory" in direct_url else "")
    path = Path(url2pathname(urlsplit(url).path)).resolve()
    if not vcs and path.is_relative_to(repository.resolve()):
        return f"./{path.relative_to(repository.resolve()).as_posix()}".removesuffix("/.")
    return _remote_of(path) if (path / ".git").exists() else None


def without_credentials(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return str(parse_url(f"{scheme}://", rest).masked(""))


def _remote_of(clone: Path) -> str | None:
    try:
        remote = run_tool(["git", "remote", "get-url", "origin"], "read the clone's origin", cwd=clone).strip()
        # The runner can fetch only a commit that has been pushed.
        commit = run_tool(["git", "merge-base", "HEAD", "@{upstream}"], "find a pushed commit", cwd=clone).strip()
    except StatusError:
        return None
    remote = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", remote)
    return f"git+{without_credentials(remote)}@{commit}" if remote.startswith(("http", "ssh://")) else None
