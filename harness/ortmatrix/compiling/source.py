"""Every kind of source becomes the same thing: a folder, and a digest of what is in it."""

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ortmatrix.binaries.archives import unpack
from ortmatrix.compiling.repository import RELEASE_OR_COMMIT, Repository
from ortmatrix.errors import Failed, StatusError
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.system.cache import cached, discard, working_folder
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.files import write_file
from ortmatrix.system.progress import say
from ortmatrix.system.secrets import redact
from ortmatrix.system.tools import ToolError, run_tool
from ortmatrix.targets.toolkits import DEBIAN_IMAGE, DEBIAN_SOURCE_SHA256, DEBIAN_SOURCE_VERSION

# Runs in the Debian base, whose own sources list names the mirror.
DEBIAN_FETCH = r"""
set -e
sed -i 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/*.sources 2>/dev/null || true
sed -i 's/^deb /deb-src /' /etc/apt/sources.list 2>/dev/null || true
apt-get update --quiet
cd /out && apt-get source --download-only --tar-only onnxruntime
chown "$0" ./*
"""
SETTLED_SECONDS = 2  # a file as young as this may change again without its time changing


@dataclass(frozen=True)
class Tree:
    path: Path
    digest: str
    commit: str | None = None  # where it is exactly that commit's


def fetch_source(source: Source, scratch: Path) -> Tree:
    if source.kind == "path":
        return Tree(Path(source.location), tree_digest(Path(source.location)), _clean_commit(source.location))
    if source.kind == "git":
        return _from_git(source)
    sha256 = DEBIAN_SOURCE_SHA256
    folder = cached("sources", sha256, "Debian's source", lambda target: _from_debian(target, scratch))
    return Tree(folder / "tree", sha256)


def present_digest(source: Source) -> str | None:
    """What a build must have been made from to stand for the source today. None for a source that cannot change."""
    if source.kind == "path":
        return tree_digest(Path(source.location))
    moves = source.kind == "git" and not RELEASE_OR_COMMIT.fullmatch(source.ref)
    return Repository(source.location).commit_of(source.ref) if moves else None


def _clean_commit(tree: str) -> str | None:
    git = ["git", "--no-optional-locks", "-C", tree]
    with suppress(StatusError):
        if Path(tree, ".git").exists() and not run_tool([*git, "status", "--porcelain", "-uno"], "read the tree"):
            return run_tool([*git, "rev-parse", "HEAD"], "read the tree").strip()
    return None


def tree_digest(tree: Path) -> str:
    """Of the files as they are, committed or not. Only those whose size or time has changed are read again."""
    memo = working_folder("trees", str(tree), f"digests of {tree}") / "digests.json"
    known: dict[str, str] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memo.read_text())
    found, settled = {}, {}
    for folder, folders, files in os.walk(tree):
        # The same that compile.py leaves out.
        left_out = {".git", "__pycache__", *(["build"] if folder == str(tree) else [])}
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        folders[:] = sorted(set(folders) - left_out)
        for name in {*files, *links} - {".git"}:
            path = os.path.join(folder, name)
            status = os.lstat(path)
            stamp = f"{path}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
            content = known.get(stamp) or (file_digest(Path(path)) if os.path.isfile(path) else "")
            found[path[len(str(tree)) :]] = content, status.st_mode & 0o100, os.path.islink(path) and os.readlink(path)
            if time.time() - status.st_ctime > SETTLED_SECONDS and not os.path.islink(path):
                settled[stamp] = content
    if settled != known:
        write_file(memo, json.dumps(settled))
    return digest_of(found)


def _from_git(source: Source) -> Tree:
    repository = Repository(source.location)

    def check_out() -> Tree:
        commit = source.ref if source.one_tree else repository.commit_of(source.ref)
        make = partial(repository.check_out, commit)
        path = make(repository.folder) if source.one_tree else cached("sources", commit, str(source), make) / "tree"
        return Tree(path, commit, commit)

    try:
        return check_out()
    except ToolError:
        if source.one_tree or repository.is_sound():
            raise
    discard(repository.folder)
    return check_out()


def _from_debian(folder: Path, scratch: Path) -> None:
    from ortmatrix.compiling import network
    from ortmatrix.compiling.base_image import base_image
    from ortmatrix.system import engine

    image, doing = base_image(DEBIAN_IMAGE, scratch), "fetch Debian's source"
    say("Fetching Debian's source of ONNX Runtime")
    as_root = {
        "user": "0:0",
        "cap_drop": [],
        "network_mode": network.network_mode(),
        "environment": network.proxy_settings(),
    }
    command = ["sh", "-c", DEBIAN_FETCH, engine.own_user()]
    container = engine.start_container(image.id, command, scratch, {}, {folder: "/out"}, **as_root)
    try:
        log = redact("\n".join(engine.follow(container, doing)))
        if engine.exit_status(container, doing):
            raise Failed(f"could not {doing}: {log.rpartition(chr(10))[2]}", "Check the network and the proxy.", log)
    finally:
        engine.remove_container(container)
    archive = next(folder.glob("*.orig.tar.*"))
    if file_digest(archive) != DEBIAN_SOURCE_SHA256:
        cause = f"Debian's {archive.name} is not the {DEBIAN_SOURCE_VERSION} source that this recipe is for"
        raise Failed(cause, "Upgrade ortmatrix, or unpack it and use `source: {path: DIR}`.")
    unpack(archive, folder / "unpacked")
    next((folder / "unpacked").iterdir()).rename(folder / "tree")
    shutil.rmtree(folder / "unpacked")
    archive.unlink()
