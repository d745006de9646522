"""Carries builds and their images to another machine: `build --out` writes a bundle, `run --from` reads it."""

import tarfile
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ortmatrix.binaries.archives import unpack
from ortmatrix.compiling.builds import built_binary, read_manifest
from ortmatrix.errors import Failed, Setback, setback_of
from ortmatrix.plan.recipe import Recipe
from ortmatrix.records import Status
from ortmatrix.system import engine
from ortmatrix.system.cache import LABEL, cached
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.files import beside, write_file
from ortmatrix.system.private_paths import without_private_paths
from ortmatrix.system.progress import say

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


def _note_name(cell: str) -> str:
    return digest_of(cell)[:16] + SUFFIX


def _image_file(image: str) -> str:
    return f"{image.replace(':', '-')}.image.tar"


def export_build(cell: str, recipe: Recipe, built: Path | Setback, out: Path) -> None:
    """A build that did not come about travels too, with its reason."""
    if isinstance(built, Setback):
        reason, log = map(without_private_paths, (str(built), built.log))
        note = Note(cell=cell, status=built.status, reason=reason, log=log)
    else:
        archive, image = out / f"{built.name}.build.tar", str(read_manifest(built).build.image)
        # A tar keeps what a CI's artifact store loses: modes and hidden files.
        with beside(archive) as partial, tarfile.open(partial, "w") as tar:
            tar.add(built, ".", filter=lambda member: None if member.name.endswith(LABEL) else member)
        if not (out / _image_file(image)).exists():
            _save_image(image, out / _image_file(image))
        note = Note(cell=cell, request=recipe.request, archive=archive.name, sha256=file_digest(archive))
    write_file(out / _note_name(cell), note.model_dump_json())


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
        raise setback_of(note.status)(note.reason, log=note.log)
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
        if saved is None:
            raise Failed(f"the bundle lacks the image {image}", cure)
        say(f"Loading the image {image}")
        with saved.open("rb") as file, engine.talking(f"load {image}"):
            engine.client().images.load(file)
    return folder
