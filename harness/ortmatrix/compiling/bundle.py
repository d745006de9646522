"""Carries builds to another machine: `build --out` writes a bundle, and `run --from` reads it."""

import io
import os
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ortmatrix.binaries.archives import unpack
from ortmatrix.compiling.builds import LOG, MANIFEST, built_binary, read_manifest
from ortmatrix.compiling.remade_image import remake_image
from ortmatrix.errors import CutOff, Failed, Skipped, StatusError, error_for
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.records import Status
from ortmatrix.system import engine
from ortmatrix.system.cache import CONTENTS, LABEL, cached
from ortmatrix.system.devices import has_hardware
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.files import beside, write_file
from ortmatrix.system.private_paths import without_private_paths
from ortmatrix.system.progress import say
from ortmatrix.system.scratch import scratch_folder
from ortmatrix.targets.providers import hardware_of

SUFFIX = ".cell.json"


class Note(BaseModel):
    """One for each cell, so that bundles of several jobs can be poured into one folder."""

    cell: str
    request: str = ""
    status: Status = "ok"
    reason: str = ""
    log: str = ""
    archive: str = ""
    sha256: str = ""
    with_image: bool = True


class Unrunnable(Skipped):
    """A build that this machine could not time, and has no image for. It can still be sized."""

    def __init__(self, cause: str, cure: str, log: str, built: Path) -> None:
        super().__init__(cause, cure, log)
        self.built = built


def _note_name(cell: str) -> str:
    return digest_of(cell)[:16] + SUFFIX


def _image_file(image: str) -> str:
    return f"{image.replace(':', '-')}.image.tar"


def export_build(cell: str, recipe: Recipe, built: Path | StatusError, out: Path, with_image: bool = True) -> None:
    """A build that did not come about travels too, with its reason."""
    if isinstance(built, StatusError):
        reason, log = map(without_private_paths, (str(built), built.log))
        note = Note(cell=cell, status=built.status, reason=reason, log=log)
    else:
        archive, image = out / f"{built.name}.build.tar", str(read_manifest(built).build.image)
        _pack(built, archive)
        if with_image and not (out / _image_file(image)).exists():
            _save_image(image, out / _image_file(image))
        sha256 = file_digest(archive)
        note = Note(cell=cell, request=recipe.request, archive=archive.name, sha256=sha256, with_image=with_image)
    write_file(out / _note_name(cell), note.model_dump_json())


def _pack(built: Path, archive: Path) -> None:
    """A tar keeps what a CI's artifact store loses: modes and hidden files. One build always gives the same bytes."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.mtime, member.uid, member.gid, member.uname, member.gname = 0, 0, 0, "", ""
        return None if member.name.removeprefix("./") in (LABEL, CONTENTS, MANIFEST, LOG) else member

    with beside(archive) as partial, tarfile.open(partial, "w") as tar:
        tar.add(built, ".", filter=plain)
        for name in (MANIFEST, LOG):
            content, member = without_private_paths((built / name).read_text()).encode(), tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def _save_image(image: str, path: Path) -> None:
    say(f"Saving the image {image}")
    with beside(path) as partial, partial.open("wb") as file, engine.talking(f"save {image}"):
        file.writelines(engine.client().api.get_image(image))


def has_cell(bundle: Path, cell: str) -> bool:
    return any(bundle.rglob(_note_name(cell)))


def import_build(cell: str, recipe: Recipe, bundle: Path) -> Path | None:
    """The build's folder in this machine's cache; None where the bundle does not have the cell."""
    path = next(bundle.rglob(_note_name(cell)), None)
    if path is None:
        return None
    cure = "Copy the whole folder that `ortmatrix build --out` wrote."
    try:
        note = Note.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise Failed(f"{path.name} in the bundle is damaged", cure) from error
    if note.status != "ok":
        raise error_for(note.status)(note.reason, log=note.log)
    if note.request != recipe.request:
        cause = "the bundle's cell of this name was built with other settings than the matrix has"
        raise Failed(cause, "Give the --matrix that `build --out` was given, or build it again.")

    def copy(folder: Path) -> None:
        archive = path.parent / Path(note.archive).name
        if not archive.is_file() or file_digest(archive) != note.sha256:
            raise Failed(f"{archive.name} in the bundle is missing or damaged", cure)
        unpack(archive, folder)

    folder = cached("builds", note.sha256, cell, copy)
    image = built_binary(folder).image  # None on the processor that a cross build is for
    if image and engine.find_image(image) is None:
        saved = next(bundle.rglob(_image_file(image)), None)
        if saved is None and not note.with_image:
            return _in_a_new_image(cell, recipe, folder)
        if saved is None:
            raise Failed(f"the bundle lacks the image {image}", cure)
        say(f"Loading the image {image}")
        with saved.open("rb") as file, engine.talking(f"load {image}"):
            engine.client().images.load(file)
    return folder


def _in_a_new_image(cell: str, recipe: Recipe, built: Path) -> Path:
    """The same files, with a manifest that names the image that will run."""
    manifest = read_manifest(built)
    try:
        with scratch_folder() as scratch:
            manifest.build = remake_image(manifest.build, replace(recipe, version=manifest.version), scratch)
    except StatusError as problem:
        cure = f"{problem.cure} A bundle from `build --out DIR --image` brings its own image.".lstrip()
        if not has_hardware(hardware_of(recipe.provider)):
            raise Unrunnable(problem.cause, cure, problem.log, built) from problem
        raise (CutOff if isinstance(problem, CutOff) else Failed)(problem.cause, cure, problem.log) from problem

    def link(folder: Path) -> None:
        own = shutil.ignore_patterns(LABEL, CONTENTS, MANIFEST)
        shutil.copytree(built, folder, symlinks=True, ignore=own, copy_function=os.link, dirs_exist_ok=True)
        write_file(folder / MANIFEST, manifest.model_dump_json())

    return cached("builds", (built.name, manifest.build.image), cell, link)
