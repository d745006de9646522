"""Makes images from the Dockerfiles in containers/."""

import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ortmatrix.binaries.archives import unpack
from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.binaries.environments import conda_prefix
from ortmatrix.compiling import network
from ortmatrix.compiling.base_image import base_image, image_digest
from ortmatrix.compiling.diagnosis import diagnose
from ortmatrix.compiling.disk import require_room
from ortmatrix.errors import Failed
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.system import engine
from ortmatrix.system.cache import cached, entry_path, locked
from ortmatrix.system.digests import digest_of, file_digest, files_in
from ortmatrix.system.index import ca_bundle
from ortmatrix.system.progress import say, tick
from ortmatrix.system.secrets import redact
from ortmatrix.system.shipped import shipped
from ortmatrix.targets.debian_toolkits import SYSTEM_SOURCES
from ortmatrix.targets.platforms import MACHINES, old_system_packages

# Any fixed time: a file that looks new makes ninja compile everything that includes it.
CONTEXT_TIME = 1_700_000_000
DOTNET_IN_IMAGE = "/opt/dotnet/dotnet"


@dataclass(frozen=True)
class Image:
    name: str  # made from its id, so that it names the same image on a machine that loads it
    base_digest: str


def cell_image(recipe: Recipe, scratch: Path) -> Image:
    debian, dockerfile = recipe.debian_toolkit, (recipe.debian_toolkit or recipe.toolkit).dockerfile
    _require_room(recipe)
    base, folder = base_image(recipe.base_image, scratch), shipped("containers")
    paths = [
        folder / "install-packages.sh",
        *files_in(folder / "recipe"),
        *([folder / debian.script] if debian else []),
        *([folder / "toolkits" / "cross.sh"] if recipe.is_cross else []),
    ]
    context = {str(path.relative_to(folder)): path for path in paths}
    arguments = {"BASE": base.id, "DEPENDENCIES": recipe.options.dependencies, "PACKAGES": " ".join(recipe.packages)}
    if recipe.is_cross:
        dockerfile = "cross.Dockerfile"
        arguments |= {"MACHINE": recipe.machine, "DEBIAN_MACHINE": MACHINES[recipe.machine].debian}
    content = {name: file_digest(path) for name, path in context.items()}
    if debian and debian.cudnn:
        context |= _cudnn_files(debian.cudnn)
        content["cudnn"] = debian.cudnn
    name = make_image(dockerfile, arguments, context, content, scratch)
    if recipe.compiles_system_sources:
        name = _with_layer(name, "sources", {"SOURCES": " ".join(SYSTEM_SOURCES)}, {}, scratch)
    if glibc := recipe.glibc:
        packages, platform = old_system_packages(recipe.machine, glibc), MACHINES[recipe.machine].conda
        old_system = {"old-system": conda_prefix(packages, f"glibc {glibc}", platform, glibc)}
        name = _with_layer(name, "glibc", {"MACHINE": recipe.machine}, old_system, scratch)
    return Image(name, image_digest(base))


def _with_layer(image: str, layer: str, arguments: dict[str, str], folders: dict[str, Path], scratch: Path) -> str:
    """`folders` are entries of the cache, whose paths stand for their content."""
    script = shipped("containers") / "toolkits" / f"{layer}.sh"
    context, content = {f"toolkits/{script.name}": script, **folders}, [file_digest(script), *folders.values()]
    return make_image(f"{layer}.Dockerfile", {"BASE": image, **arguments}, context, content, scratch)


def _require_room(recipe: Recipe) -> None:
    """Only for a toolkit that the engine does not have yet."""
    if debian := recipe.debian_toolkit:
        with engine.talking("list its images"):
            made_before = engine.client().api.images(_repository(debian.dockerfile))
        if not made_before:
            require_room(debian.disk_gigabytes, f"the image with Debian's toolkit for {recipe.provider}")
    elif not recipe.options.base_image and recipe.provider != "cpu" and not engine.find_image(recipe.base_image):
        require_room(recipe.toolkit.disk_gigabytes, f"the image {recipe.base_image}")


def _repository(dockerfile: str) -> str:
    return f"ortmatrix-{dockerfile.partition('.')[0]}"


def _cudnn_files(requirement: str) -> dict[str, Path]:
    wheel, sha256 = download_wheel(requirement, "3.11")
    folder = cached("unpacked", sha256, requirement, lambda target: unpack(wheel, target)) / "nvidia" / "cudnn"
    files = [*folder.glob("include/*.h"), *folder.glob("lib/*.so.*")]
    return {f"cudnn/{path.relative_to(folder)}": path for path in files}


def emulator_image(cell_image: str, scratch: Path) -> str:
    return make_image("emulator.Dockerfile", {"BASE": cell_image}, {}, None, scratch)


def dotnet_image(cell_image: str, sdk: Path, scratch: Path) -> str:
    """A cell's image with the SDK on top."""
    releases = sorted(str(path) for pattern in ("sdk/*", "shared/*/*") for path in sdk.glob(pattern))
    return make_image("dotnet.Dockerfile", {"BASE": cell_image}, {"dotnet": sdk}, releases, scratch)


def make_image(
    dockerfile: str, arguments: dict[str, str], context: Mapping[str, Path], content: object, scratch: Path
) -> str:
    """`content` stands for the context's files in the key under which the image is found again."""
    path, repository = shipped("containers") / dockerfile, _repository(dockerfile)
    tag = f"{repository}:from-{digest_of(file_digest(path), arguments, content)[:12]}"
    with locked(entry_path("images", tag), tag):
        image = engine.find_image(tag)
        if image is None:
            say(f"Making the image {repository}")
            _build(tag, arguments, {"Dockerfile": path, **context}, scratch)
            image = engine.find_image(tag)
    own_tag = image.id.removeprefix("sha256:")[:12]
    with engine.talking("tag the image"):
        image.tag(repository, own_tag)
    return f"{repository}:{own_tag}"


def _plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mtime, member.uid, member.gid, member.uname, member.gname = CONTEXT_TIME, 0, 0, "", ""
    member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    return member


def _build(tag: str, arguments: dict[str, str], context: Mapping[str, Path], scratch: Path) -> None:
    lines: list[str] = []
    with tempfile.TemporaryFile(dir=scratch) as archive:
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, path in context.items():
                tar.add(path, name, filter=_plain)
            if bundle := ca_bundle():
                tar.add(Path(bundle).resolve(), "host-ca.crt", filter=_plain)
            else:
                tar.addfile(_plain(tarfile.TarInfo("host-ca.crt")))
        archive.seek(0)
        with engine.talking("make the image"):
            events = engine.client().api.build(
                fileobj=archive,
                custom_context=True,
                tag=tag,
                buildargs=arguments | network.proxy_settings(),
                network_mode=network.network_mode(),
                forcerm=True,
                decode=True,
            )
            for event in events:
                lines += redact(event.get("stream") or event.get("error") or "").splitlines()
                if "error" in event:
                    cause, cure = diagnose(lines)
                    raise Failed(f"the image could not be made: {cause}", cure, "\n".join(lines))
                if lines and lines[-1].startswith("Step "):
                    tick(f"{tag.partition(':')[0]}: {lines[-1][:80]}")
