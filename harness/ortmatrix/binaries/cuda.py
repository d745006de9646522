"""The CUDA libraries that a binary links to. Wheels of one version differ in these, so each gets its own."""

import re
from pathlib import Path

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.environments import environment, site_packages
from ortmatrix.binaries.native import native_facts
from ortmatrix.errors import Skipped
from ortmatrix.system import gpus
from ortmatrix.system.tools import ToolError
from ortmatrix.targets import companions
from ortmatrix.targets.hardware import NVIDIA
from ortmatrix.targets.releases import by_version
from ortmatrix.targets.toolkits import TENSORRT_LIBRARIES, TENSORRT_OLDEST_GPUS

TENSORRT_CURE = "That package downloads its libraries from NVIDIA's own index, which has to be within reach."


def linked_libraries(binary: Binary) -> list[str]:
    """Of all its providers, so that they share one set. A newer CUDA provider opens cuDNN without linking to it."""
    return [name for library in binary.provider_libraries.values() for name in native_facts(library).needs]


def cuda_versions(needs: list[str]) -> tuple[str | None, str | None]:
    """The major versions of CUDA and cuDNN among the names of linked libraries."""
    cuda, cudnn = (re.search(rf"\blib{name}\.so\.(\d+)", " ".join(needs)) for name in ("(?:cublas|cudart)", "cudnn"))
    return cuda[1] if cuda else None, cudnn[1] if cudnn else None


def cuda_requirements(needs: list[str]) -> list[str]:
    cuda, cudnn = cuda_versions(needs)
    if cuda not in companions.CUDA_PACKAGES:
        return []  # the machine's own libraries have to serve
    requirements = [companions.CUDA_PACKAGES[cuda].format(name) for name in companions.CUDA_LIBRARIES]
    versions = companions.CUDNN_VERSIONS.get((cuda, cudnn), f"=={cudnn}.*" if cudnn else "")
    return [*requirements, f"nvidia-cudnn-cu{cuda}{versions}"]


def tensorrt_requirement(binary: Binary, provider: str) -> str | None:
    """None where the provider needs none, or the machine's own has to serve. Raises Skipped for too old a GPU."""
    library = None if binary.image or binary.installed else binary.provider_libraries.get(provider)
    needs = native_facts(library).needs if library else []
    cuda, gpu = cuda_versions(needs)[0], gpus.chosen(NVIDIA.name)
    if not gpu or "libnvinfer.so.10" not in needs or cuda not in ("12", "13"):
        return None
    release = native_facts(binary.library or binary.main).version
    fitting = [each for oldest, each in TENSORRT_LIBRARIES.items() if oldest <= gpu.capability]
    if not fitting or gpu.capability < (by_version(TENSORRT_OLDEST_GPUS, release) or 0):
        raise Skipped(f"this release's TensorRT has dropped this machine's {gpu.name}", "Use --provider cuda.")
    return fitting[0].format(cuda)


def cuda_library_folders(binary: Binary, provider: str, python: str) -> list[Path]:
    """None for a provider whose library does not link to CUDA."""
    library = binary.provider_libraries.get(provider)
    if not library or not cuda_requirements(native_facts(library).needs):
        return []
    if binary.installed:  # it is measured with what it has
        return sorted([*binary.installed.site.glob("nvidia/*/lib"), *binary.installed.site.glob("tensorrt_libs")])
    folders = []
    if tensorrt := tensorrt_requirement(binary, provider):
        try:
            folders.append(site_packages(environment(python, [tensorrt], tensorrt, tensorrt)) / "tensorrt_libs")
        except ToolError as error:
            error.cure = f"{error.cure} {TENSORRT_CURE}"
            raise
    requirements = cuda_requirements(linked_libraries(binary))
    interpreter = environment(python, requirements, requirements, f"the CUDA libraries ({requirements[-1]})")
    return [*folders, *sorted(site_packages(interpreter).glob("nvidia/*/lib"))]
