"""How a provider is compiled: its flags, and the image that has its vendor's toolkit."""

from dataclasses import dataclass

DEBIAN_SUITE = "trixie"
DEBIAN_IMAGE = f"debian:{DEBIAN_SUITE}-slim"
DEBIAN_SOURCE_VERSION = "1.21.0"
DEBIAN_SOURCE_SHA256 = "32df1f82bd6b07b18372c0f387133214905cbde7a586b3ad83f0ed0075f80273"

# build.py flags that every build gets, and the versions that know them.
COMMON_FLAGS = {
    "--build_shared_lib": "",
    "--skip_tests": "",
    "--skip_submodule_sync": "",
    "--use_cache": ">=1.14",
    "--allow_running_as_root": ">=1.15",
    "--compile_no_warning_as_error": ">=1.16",
    "--no_telemetry": ">=1.29",
}
# Old tags fetch dependencies that CMake 4 refuses without this.
COMMON_DEFINES = {"onnxruntime_BUILD_UNIT_TESTS=OFF": "", "CMAKE_POLICY_VERSION_MINIMUM=3.5": "<1.23"}
CUDA_TRAINING_IN_DOUBT = ">=1.25"
MIGRAPHX_IMPLIES_ROCM = "<1.19"


@dataclass(frozen=True)
class Toolkit:
    dockerfile: str
    base_images: dict[str, str]  # by version range; the first that matches
    flags: tuple[str, ...] = ()
    versions: str = ""  # of ORT that have the provider
    architectures_define: str = ""
    architectures: tuple[str, ...] = ()
    gigabytes_per_job: float = 2
    disk_gigabytes: int = 2  # roughly, to pull the base image


_ROCM_IMAGES = {
    "<1.23": "rocm/dev-ubuntu-24.04:6.2.4-complete",
    "<1.24": "rocm/dev-ubuntu-24.04:7.0-complete",
    "": "rocm/dev-ubuntu-24.04:7.1-complete",
}
_AMD_ARCHITECTURES = ("gfx90a", "gfx942", "gfx1100")
TOOLKITS = {
    # Tags before 1.19 need NumPy 1 and Python 3.12 at most, which Ubuntu 24.04 has.
    "cpu": Toolkit("cpu.Dockerfile", {"<1.19": "ubuntu:24.04", "": DEBIAN_IMAGE}),
    "cuda": Toolkit(
        "cuda.Dockerfile",
        {"<1.22": "nvidia/cuda:12.6.3-cudnn-devel-ubuntu24.04", "": "nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04"},
        flags=("--use_cuda", "--cuda_home=/usr/local/cuda", "--cudnn_home=/usr"),
        architectures_define="CMAKE_CUDA_ARCHITECTURES",
        architectures=("75", "80", "90"),
        gigabytes_per_job=6,
        disk_gigabytes=15,
    ),
    "rocm": Toolkit(
        "rocm.Dockerfile",
        _ROCM_IMAGES,
        flags=("--use_rocm", "--rocm_home=/opt/rocm"),
        versions="<1.23",
        architectures_define="CMAKE_HIP_ARCHITECTURES",
        architectures=_AMD_ARCHITECTURES,
        gigabytes_per_job=6,
        disk_gigabytes=30,
    ),
    "migraphx": Toolkit(
        "migraphx.Dockerfile",
        _ROCM_IMAGES,
        flags=("--use_migraphx", "--migraphx_home=/opt/rocm"),
        architectures_define="CMAKE_HIP_ARCHITECTURES",
        architectures=_AMD_ARCHITECTURES,
        gigabytes_per_job=4,
        disk_gigabytes=30,
    ),
}
BUILT_PROVIDERS = [*TOOLKITS, "rocm+migraphx"]  # what a matrix can compile
