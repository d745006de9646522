"""The archives that ORT's CMake would download for every cell. They are fetched once, and checked."""

import functools
import hashlib
import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from ortmatrix.binaries.downloads import download
from ortmatrix.errors import CutOff, Failed, StatusError
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.system.cache import cached
from ortmatrix.system.files import copy_file
from ortmatrix.targets.dependencies import ONLY_WITH, OTHER_SYSTEMS, PROTOC
from ortmatrix.targets.patches import Patch

LIST = "cmake/deps.txt"
_LINE = re.compile(r"(?m)^([\w.-]+);(https?://[^;\s]+);([0-9a-fA-F]{40})\s*$")


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    sha1: str

    @property
    def place(self) -> PurePosixPath:
        """Within a mirror."""
        address = urlsplit(self.url)
        parts = (address.netloc.rpartition("@")[2], *address.path.split("/"))
        return PurePosixPath(*(part for part in parts if part.strip(".")))

    def is_at(self, path: Path) -> bool:
        return path.is_file() and hashlib.sha1(path.read_bytes()).hexdigest() == self.sha1

    @property
    def in_container(self) -> str:
        return f"/downloads/{self.sha1}/{self.place.name}"

    @property
    def redirection(self) -> Patch:
        """Only some releases look for a mirror, but all take a file's URL."""
        return Patch("", LIST, f";{re.escape(self.url)};", f";file://{self.in_container};", mended="")


def fetch_dependencies(recipe: Recipe, tree: Path, patches: list[Patch]) -> dict[Archive, Path]:
    """Each archive that the recipe needs, with its file in the cache."""
    if recipe.options.dependencies != "upstream" or not (tree / LIST).exists():
        return {}
    text = (tree / LIST).read_text("utf-8", "replace")
    for patch in (patch for patch in patches if patch.files == LIST):
        text = re.sub(patch.pattern, patch.replacement, text)
    archives = [Archive(name, url, sha1.lower()) for name, url, sha1 in _LINE.findall(text)]
    mirrors = tuple(filter(None, [recipe.mirror, tree / "mirror"]))
    found = {}
    for archive in (each for each in archives if _is_needed(each.name, recipe.flags())):
        if isinstance(outcome := _fetched(archive, mirrors), StatusError):
            raise outcome
        found[archive] = outcome
    return found


def _is_needed(name: str, flags: list[str]) -> bool:
    if name in ONLY_WITH:
        return any(flag.partition("=")[0] in ONLY_WITH[name] for flag in flags)
    return PROTOC.get(name, platform.machine()) == platform.machine() and not re.fullmatch(OTHER_SYSTEMS, name)


@functools.cache  # a failure too, so that the next cell does not wait for it again
def _fetched(archive: Archive, mirrors: tuple[Path, ...]) -> Path | StatusError:
    def fetch(folder: Path) -> None:
        target = folder / archive.place.name
        for copy in (mirror / archive.place for mirror in mirrors):
            if archive.is_at(copy):
                shutil.copyfile(copy, target)
                return
        try:
            found = download(archive.url, target, "sha1", archive.sha1)
        except Failed as failure:
            cure = "Without a network, name a `mirror` that `ortmatrix build --download-only` has filled."
            raise CutOff(f"the dependency {archive.name}: {failure.cause}", cure) from failure
        if found != archive.sha1:
            cause = (
                f"the dependency {archive.name} has changed: {archive.url} has the SHA-1 {found}, not {archive.sha1}"
            )
            cure = f"Put the original at {archive.place} in a `mirror`; or check the new one, and correct {LIST}."
            raise Failed(cause, cure)

    try:
        return cached("downloads", (archive.sha1, archive.place.name), archive.name, fetch) / archive.place.name
    except StatusError as problem:
        return problem


def fill_mirror(mirror: Path, archives: dict[Archive, Path]) -> None:
    for archive, path in archives.items():
        copy = mirror / archive.place
        if not archive.is_at(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy_file(path, copy)
