"""Why a recipe cannot be built, and what is worth knowing of one that can."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import hardware_of, split_providers
from ortmatrix.targets.releases import REPOSITORY, by_version, within
from ortmatrix.targets.toolkits import (
    CUDA_TRAINING_BROKEN,
    CUDA_TRAINING_IN_DOUBT,
    DEBIAN_IMAGE,
    NVCC_ARCHITECTURES,
    TOOLKITS,
)

if TYPE_CHECKING:
    from ortmatrix.plan.builds.recipe import Recipe


def obstacles(recipe: "Recipe") -> Iterator[str]:
    for check in (_in_the_flags, _in_the_release, _to_a_small_build, _in_debians_toolkit, _in_the_architectures):
        yield from check(recipe)


def remarks(recipe: "Recipe") -> Iterator[str]:
    if recipe.implies_rocm:
        yield "at this version --use_migraphx also builds the ROCm provider"
    if _trains_on_cuda(recipe) and within(recipe.version, CUDA_TRAINING_IN_DOUBT):
        yield "CUDA training is reported not to compile at this version"
    if hardware_of(recipe.provider).name == "amd" and recipe.flavor != "inference":
        yield "it trains only on the CPU, as upstream's AMD providers have no AdamW kernel"


def _trains_on_cuda(recipe: "Recipe") -> bool:
    return "cuda" in recipe.built_providers and recipe.flavor != "inference"


def _in_the_flags(recipe: "Recipe") -> Iterator[str]:
    if recipe.flavor == "training-apis" and {"--build_wheel", "--enable_pybind"} & set(recipe.options.flags):
        yield "the training-apis flavor has no Python module: CMake refuses --build_wheel and --enable_pybind"
    flags = {*FLAVORS[recipe.flavor].flags, *recipe.options.flags}
    if recipe.makes_wheel and "--enable_training_apis" in flags and "--enable_training" not in flags:
        yield "CMake refuses --enable_training_apis beside this flavor's wheel: use the flavor training-apis"


def _in_the_release(recipe: "Recipe") -> Iterator[str]:
    asked = [name for name in TOOLKITS if f"--use_{name}" in recipe.options.flags]
    parts = {f"the {recipe.flavor} flavor": FLAVORS[recipe.flavor].versions}
    parts |= {f"the {name} provider": TOOLKITS[name].versions for name in split_providers(recipe.provider) + asked}
    for part, versions in parts.items():
        if not within(recipe.version, versions):
            yield f"{part} exists only in versions {versions}"
    # Any other source may have been mended.
    upstreams_tag = recipe.source.location == REPOSITORY and re.fullmatch(r"v[\d.]+", recipe.source.ref)
    if upstreams_tag and _trains_on_cuda(recipe) and within(recipe.version, CUDA_TRAINING_BROKEN):
        yield (
            f"CUDA's training kernels do not compile in versions {CUDA_TRAINING_BROKEN}: "
            "use an earlier one, or name a mended `source`"
        )


def _to_a_small_build(recipe: "Recipe") -> Iterator[str]:
    options = recipe.options
    if recipe.provider != "cpu" and (recipe.models or options.minimal or recipe.is_cross):
        yield "`models`, `minimal` and another `platform` are for the cpu provider"
    if recipe.provider != "cpu" and recipe.is_self_contained:
        yield "`glibc` and `link: static` are for the cpu provider"
    if recipe.is_minimal and recipe.flavor == "training":
        yield "the full training flavor has no minimal build: use the flavor training-apis"
    if recipe.is_cross and (options.compiler or (recipe.base_image != DEBIAN_IMAGE and not options.base_image)):
        yield "another `platform` is compiled with clang 19 on Debian, which takes version 1.19 or later"


def _in_debians_toolkit(recipe: "Recipe") -> Iterator[str]:
    debian, cure = recipe.debian_toolkit, "use `dependencies: upstream`, or name a `base_image`"
    if debian and recipe.provider in debian.lacks:
        yield f"Debian has no toolkit for {recipe.provider}: {cure}"
    if debian and not within(recipe.version, debian.versions):
        yield f"Debian's toolkit for {recipe.provider} serves only versions {debian.versions}: {cure}"


def _in_the_architectures(recipe: "Recipe") -> Iterator[str]:
    cuda = recipe.cuda_version
    if not (known := cuda and by_version(NVCC_ARCHITECTURES, cuda)):
        return
    oldest, newest = known
    for name in recipe.architectures:
        if (number := re.match(r"\d+", name)) and not oldest <= int(number[0]) <= newest:
            yield (
                f"CUDA {cuda} compiles for the architectures {oldest} to {newest}, not for {name}: "
                "change `architectures`, or name a `base_image` with another CUDA"
            )
