"""Makes a build's image again, on a machine that was given only the binary."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ortmatrix.compiling.images import cell_image
from ortmatrix.errors import Failed
from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.records import Build
from ortmatrix.system import engine
from ortmatrix.system.progress import warn


@dataclass(frozen=True)
class _OnBase(Recipe):
    """Naming the base in its options would also leave out the toolkit's packages."""

    base: str = ""

    @property
    def base_image(self) -> str:
        return self.base


def remake_image(build: Build, recipe: Recipe, scratch: Path) -> Build:
    """The build as it runs here. Its base is taken by digest, because a tag moves."""
    base = str(build.base_digest)
    if "@" not in base and not engine.find_image(base):
        raise Failed(f"it was built on a copy of {build.base_image} that no registry has")
    image = cell_image(_OnBase(**vars(recipe), base=base), scratch).name
    patched = patched_packages(build.toolkit, _installed(image, build.toolkit, scratch))
    for name, version in patched.items():
        warn(f"{image} has {name} {version}, where the build had {build.toolkit[name]}.")
    toolkit = build.toolkit | {f"{name} at run time": version for name, version in patched.items()}
    return build.model_copy(update={"image": image, "toolkit": toolkit})


def patched_packages(built_with: dict[str, str], here: dict[str, str]) -> dict[str, str]:
    """Another revision of a package is its distribution's fix, and passes. Another release is refused."""
    # No part of clang is loaded with a binary. g++ stands for libstdc++.
    changed = [name for name in built_with if here.get(name) != built_with[name] and not name.startswith("clang")]
    for name in changed:
        if name not in here or here[name].rsplit("-", 1)[0] != built_with[name].rsplit("-", 1)[0]:
            cause = f"it was built with {name} {built_with[name]}, and the image made here has {here.get(name, 'none')}"
            raise Failed(cause)
    return {name: here[name] for name in changed}


def _installed(image: str, packages: Iterable[str], scratch: Path) -> dict[str, str]:
    query = ["dpkg-query", "--show", "--showformat=${Package} ${Version}\n", *packages]
    container = engine.start_container(image, query, scratch, {}, {})
    try:
        lines = [line.split() for line in engine.follow(container, f"list the packages of {image}")]
    finally:
        engine.remove_container(container)
    return {words[0]: words[1] for words in lines if len(words) == 2}
