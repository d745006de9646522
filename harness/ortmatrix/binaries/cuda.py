"""The CUDA libraries that a binary links to. Wheels of one version differ in these, so each gets its own."""

import re
from pathlib import Path

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.elf import elf_facts
from ortmatrix.binaries.environments import environment, site_packages
from ortmatrix.targets import companions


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


def cuda_library_folders(binary: Binary, provider: str, python: str) -> list[Path]:
    """None for a provider whose library does not link to CUDA."""
    library = binary.provider_libraries.get(provider)
    requirements = cuda_requirements(elf_facts(library).needs) if library else []
    if not requirements:
        return []
    if binary.installed:  # it is measured with what it has
        return sorted(binary.installed.site.glob("nvidia/*/lib"))
    interpreter = environment(python, requirements, requirements, f"the CUDA libraries ({requirements[-1]})")
    return sorted(site_packages(interpreter).glob("nvidia/*/lib"))
