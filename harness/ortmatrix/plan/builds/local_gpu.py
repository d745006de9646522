"""Fits a CUDA build to this machine's NVIDIA GPU and driver, so that hours of compiling end in a binary that runs."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ortmatrix.errors import Skipped
from ortmatrix.system import gpus
from ortmatrix.targets.hardware import NVIDIA
from ortmatrix.targets.releases import by_version, within
from ortmatrix.targets.toolkits import (
    CUDA_13_OLDEST_GPU,
    CUDA_13_RELEASE,
    FIRST_DRIVERS,
    LAST_CUDA_12_RELEASE,
    TENSORRT_OLDEST_GPUS,
    TOOLKITS,
    Toolkit,
)

if TYPE_CHECKING:
    from ortmatrix.plan.builds.recipe import Recipe


def fitted(toolkit: Toolkit, version: str | None) -> Toolkit:
    """Upstream also builds with CUDA 12.8 the releases whose wheels have CUDA 13."""
    gpu = toolkit.architectures_define == TOOLKITS["cuda"].architectures_define and gpus.chosen(NVIDIA.name)
    if not gpu:
        return toolkit
    architectures = by_version(toolkit.architectures, version) or ()
    if gpu.capability < int(architectures[0]):
        toolkit = replace(toolkit, architectures={"": (str(gpu.capability), *architectures)})
    if within(version, f">={CUDA_13_RELEASE}") and (gpu.cuda[0] < 13 or gpu.capability < CUDA_13_OLDEST_GPU):
        images, packages = (
            {"": found} if (found := by_version(table, LAST_CUDA_12_RELEASE)) else {}
            for table in (toolkit.base_images, toolkit.packages)
        )
        toolkit = replace(toolkit, base_images=images, packages=packages)
    return toolkit


def refuse_what_would_not_run(recipe: "Recipe") -> None:
    """A build with an image of the user's choice may be meant for another machine."""
    if not recipe.cuda_version or recipe.options.base_image or not (gpu := gpus.chosen(NVIDIA.name)):
        return
    major, anyway = int(recipe.cuda_version.partition(".")[0]), "To build for another machine, name a `base_image`."
    if major > gpu.cuda[0]:
        cause = f"it would be built with CUDA {major}, which this machine's driver {gpu.driver} cannot run"
        raise Skipped(cause, f"Update the driver to {FIRST_DRIVERS[major]} or later. {anyway}")
    if recipe.provider == "tensorrt" and gpu.capability < (by_version(TENSORRT_OLDEST_GPUS, recipe.version) or 0):
        raise Skipped(f"this release's TensorRT has dropped this machine's {gpu.name}", f"Use cuda. {anyway}")
