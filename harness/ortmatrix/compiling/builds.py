"""Finished builds in the cache. Nothing here needs the engine."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ortmatrix.binaries.binary import Binary, distinct_files, find_library, find_module
from ortmatrix.compiling.source import present_digest
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.records import Build
from ortmatrix.system.cache import LABEL, cache_root, is_complete

MANIFEST, LOG, SYMBOLS = "build.json", "build.log", "symbols.json"


class Manifest(BaseModel):
    recipe: str  # its digest
    version: str | None = None  # as the source told it
    files: str = ""  # the digest of those that the matrix names
    sha256: str
    build: Build
    components: dict[str, dict[str, int]]
    kernel_classes: list[str] | None = None  # of all providers, from the link maps

    def follows(self, recipe: Recipe) -> bool:
        return self.recipe == replace(recipe, version=self.version).digest


def read_manifest(folder: Path) -> Manifest:
    return Manifest.model_validate_json((folder / MANIFEST).read_text())


def find_build(recipe: Recipe, check_tree: bool = True) -> Path | None:
    """The newest build of this recipe. Of a local tree or a branch, only one of it as it is now."""
    folders = [label.parent for label in cache_root().glob(f"builds/*/{LABEL}")]
    matching = [folder for folder in folders if _follows(folder, recipe) and is_complete(folder)]
    if matching and (files := recipe.files_digest):
        matching = [folder for folder in matching if read_manifest(folder).files == files]
    if matching and check_tree and (digest := present_digest(recipe.source)):
        matching = [folder for folder in matching if read_manifest(folder).build.source_digest == digest]
    return max(matching, key=lambda folder: (folder / MANIFEST).stat().st_mtime, default=None)


def files_read(recipe: Recipe) -> set[str] | None:
    """The sources and headers that went into a bisection's build."""
    folder = find_build(recipe)
    return set(json.loads((folder / "read.json").read_bytes())) if folder and (folder / "read.json").exists() else None


def _follows(folder: Path, recipe: Recipe) -> bool:
    with suppress(OSError, ValidationError):  # it is damaged, and will be made again
        return read_manifest(folder).follows(recipe)
    return False


def built_binary(folder: Path) -> Binary:
    (folder / LABEL).touch()
    manifest, site = read_manifest(folder), folder / "site"
    files = distinct_files(site if site.exists() else folder / "lib")
    library = find_library(files) or folder / "lib" / "libonnxruntime.so"  # wheels before 1.19 leave it out
    return Binary(
        sha256=manifest.sha256,
        files=list(dict.fromkeys([*files, library])),
        module=find_module(files),
        library=library,
        package=next(folder.glob("*.whl"), None),
        site=site if site.exists() else None,
        build=manifest.build,
        components=manifest.components,
        kernel_classes=manifest.kernel_classes,
        program=next(folder.glob("lib/program"), None),
        linked_symbols=next(folder.glob(SYMBOLS), None),
        dependencies=next(folder.glob("dependencies"), None),
    )
