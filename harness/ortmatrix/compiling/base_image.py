"""Gets a base image: from the engine, from its registry or, for Debian, from Debian's packages."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ortmatrix.errors import Skipped
from ortmatrix.system import engine
from ortmatrix.system.cache import entry_path, locked
from ortmatrix.system.progress import say
from ortmatrix.system.tools import ToolError, run_tool
from ortmatrix.targets.toolkits import DEBIAN_IMAGE, DEBIAN_SUITE

BOOTSTRAPPED = f"ortmatrix-base:{DEBIAN_SUITE}"
BOOTSTRAP_CURE = (
    "Bootstrapping needs apt, Debian's keyring and, for a user who is not root, the uidmap package. "
    "ORTMATRIX_DEBIAN_MIRROR names a mirror; `base_image` names an image that you have."
)


def base_image(name: str, scratch: Path) -> Any:
    is_debian = name == DEBIAN_IMAGE
    with locked(entry_path("images", name), name):
        image = engine.find_image(name) or (engine.find_image(BOOTSTRAPPED) if is_debian else None)
        if image:
            return image
        try:
            return engine.pull(name, "Pull or load it yourself, or name another with `base_image`.")
        except Skipped:
            if not is_debian:
                raise
        return _bootstrap(scratch)


def image_digest(image: Any) -> str:
    """What a registry knows it by or, for a local image, its id."""
    return str(next(iter(image.attrs.get("RepoDigests") or []), image.id))


def _bootstrap(scratch: Path) -> Any:
    say(f"No registry answers: making a Debian {DEBIAN_SUITE} base from its packages")
    archive, mirror = scratch / "base.tar", os.environ.get("ORTMATRIX_DEBIAN_MIRROR")
    # As in Debian's own image, dpkg does not wait for the disk after every package.
    options = ["--variant=apt", "--include=ca-certificates", "--dpkgopt=force-unsafe-io", DEBIAN_SUITE, str(archive)]
    try:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            run_tool([_mmdebstrap(Path(folder)), *options, *filter(None, [mirror])], "bootstrap a Debian base")
    except (ToolError, Skipped) as error:
        raise Skipped(f"no registry answers, and {error.cause}", BOOTSTRAP_CURE, error.log) from error
    repository, tag = BOOTSTRAPPED.split(":")
    with engine.talking("import the base image"):
        engine.client().api.import_image_from_file(str(archive), repository, tag)
    archive.unlink()
    return engine.find_image(BOOTSTRAPPED)


def _mmdebstrap(folder: Path) -> str:
    """The installed one or, as it is a script, one unpacked from its package: that needs no root."""
    if installed := shutil.which("mmdebstrap"):
        return installed
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
    try:
        run_tool([*apt, "update"], "list Debian's packages")
    except ToolError as error:  # one unreachable source among several does no harm
        say(error.cause)
    run_tool([*apt, "download", "mmdebstrap"], "download mmdebstrap", cwd=folder)
    run_tool(["dpkg-deb", "--extract", next(folder.glob("mmdebstrap*.deb")), folder], "unpack mmdebstrap")
    return str(folder / "usr" / "bin" / "mmdebstrap")
