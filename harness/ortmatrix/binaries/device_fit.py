"""Whether a binary can run on this machine's GPU and driver."""

import os

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.cuda import cuda_versions, linked_libraries, tensorrt_requirement
from ortmatrix.binaries.native import native_facts
from ortmatrix.binaries.requirements import gpu_architectures
from ortmatrix.errors import Skipped
from ortmatrix.system import gpus
from ortmatrix.system.gpu import Gpu
from ortmatrix.targets.hardware import AMD, NVIDIA
from ortmatrix.targets.providers import Provider
from ortmatrix.targets.toolkits import CUDA_13_OLDEST_GPU, CUDA_13_RELEASE, FIRST_DRIVERS

_WITH_CUDA_12 = f"a wheel before {CUDA_13_RELEASE}, or compile it here with --build"


def compiles_first(binary: Binary, provider: Provider) -> bool:
    """Whether code for the GPU is compiled as a model loads, which takes minutes. Raises Skipped where none can run."""
    gpu = gpus.chosen(provider.hardware.name)
    if gpu and provider.hardware is NVIDIA:
        refuse_cuda(int(cuda_versions(linked_libraries(binary))[0] or 0), gpu)
        tensorrt_requirement(binary, provider.name)  # which refuses too old a GPU
        ptx = {
            name: cuda for path in binary.provider_libraries.values() for name, cuda in native_facts(path).ptx.items()
        }
        return provider.compiles_subgraphs or needs_ptx(gpu_architectures(binary) or [], ptx, gpu)
    if gpu and provider.hardware is AMD and not provider.compiles_subgraphs:
        refuse_other_amd_code(gpu_architectures(binary) or [], gpu)
    return bool(gpu) and provider.compiles_subgraphs


def refuse_cuda(major: int, gpu: Gpu) -> None:
    """A driver runs every CUDA of its own major version, also a later one."""
    if major >= 13 and gpu.capability < CUDA_13_OLDEST_GPU:
        cause = f"it uses CUDA {major}, which has dropped this machine's {gpu.name} ({gpu.architecture})"
        raise Skipped(cause, f"Use {_WITH_CUDA_12}.")
    if major > gpu.cuda[0]:
        first = f" to {FIRST_DRIVERS[major]} or later" if major in FIRST_DRIVERS else ""
        other = f", use {_WITH_CUDA_12}" if gpu.cuda[0] == 12 else ""
        raise Skipped(f"it uses CUDA {major}, and {_knows(gpu)}", f"Update the driver{first}{other}.")


def needs_ptx(architectures: list[str], ptx: dict[str, tuple[int, int]], gpu: Gpu) -> bool:
    """`ptx` gives the CUDA that each needs. Unlike machine code, PTX must not be newer than the driver."""

    def serves(name: str) -> bool:
        kind, _, number = name.partition("_")
        if number.endswith("a"):  # it uses what only that very architecture has
            return int(number[:-1]) == gpu.capability
        # Machine code also runs on later GPUs of the same generation, and PTX on all later ones.
        return int(number) <= gpu.capability and (kind != "sm" or int(number) // 10 == gpu.capability // 10)

    if not architectures or any(serves(name) for name in architectures if name.startswith("sm_")):
        return False
    needed = min((cuda for name, cuda in ptx.items() if serves(name)), default=None)
    if needed is None:
        raise _no_code(architectures, gpu, " and no PTX that it can compile")
    if needed > gpu.cuda:
        cause = f"for {gpu.architecture} it has only PTX of CUDA {needed[0]}.{needed[1]}, and {_knows(gpu)}"
        raise Skipped(cause, f"Update the driver, or build it with `architectures: [{gpu.capability}]`.")
    return True


def refuse_other_amd_code(architectures: list[str], gpu: Gpu) -> None:
    may_serve = "HSA_OVERRIDE_GFX_VERSION" in os.environ or any(name.endswith("generic") for name in architectures)
    if architectures and gpu.architecture not in architectures and not may_serve:
        raise _no_code(architectures, gpu)


def _no_code(architectures: list[str], gpu: Gpu, more: str = "") -> Skipped:
    cause = f"this machine's GPU is {gpu.architecture}, and the binary has code for {', '.join(architectures)}{more}"
    return Skipped(cause, f"Build it with `architectures: [{gpu.architecture.removeprefix('sm_')}]`.")


def _knows(gpu: Gpu) -> str:
    return f"this machine's driver {gpu.driver} goes up to CUDA {gpu.cuda[0]}.{gpu.cuda[1]}"
