"""How a provider is compiled: its flags, and the image that has its vendor's toolkit."""

from dataclasses import dataclass, field, replace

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
    "--no_telemetry": ">=1.30",
}
COMMON_DEFINES = {
    "onnxruntime_BUILD_UNIT_TESTS=OFF": "",
    "CMAKE_POLICY_VERSION_MINIMUM=3.5": "<1.23",  # old tags fetch dependencies that CMake 4 refuses without this
    "onnxruntime_USE_TELEMETRY=OFF": "==1.29.*",  # most commits that lead up to it do not know the flag
}
# Its loss kernels hand a softmax the wrong kind of stream. The releases after those are only reported to.
CUDA_TRAINING_BROKEN = ">=1.25,<1.31"
CUDA_TRAINING_IN_DOUBT = ">=1.25"
MIGRAPHX_IMPLIES_ROCM = "<1.19"
# ROCm's attention kernels are for these GPUs alone, and CMake fails where that leaves it no architecture.
CK_TILE_VERSIONS, CK_TILE_ARCHITECTURES = ">=1.19", ("gfx90a", "gfx942")
NO_CK_TILE = "onnxruntime_USE_COMPOSABLE_KERNEL_CK_TILE=OFF"


@dataclass(frozen=True)
class Toolkit:
    """Each dict is by ORT's version range, and the first that matches counts."""

    dockerfile: str
    base_images: dict[str, str]
    flags: tuple[str, ...] = ()
    versions: str = ""  # of ORT that have the provider
    packages: dict[str, str] = field(default_factory=dict)  # what the base image lacks
    architectures_define: str = ""
    architectures: dict[str, tuple[str, ...]] = field(default_factory=dict)
    gigabytes_per_job: float = 2
    disk_gigabytes: int = 2  # roughly, to pull the base image


# Each release gets a toolkit that upstream's own pipelines or Dockerfiles built it with.
_CUDA_IMAGES = {
    "<1.19": "nvidia/cuda:12.2.2-cudnn8-devel-ubuntu22.04",
    "<1.20": "nvidia/cuda:12.5.1-cudnn-devel-ubuntu22.04",
    "<1.22": "nvidia/cuda:12.6.3-cudnn-devel-ubuntu24.04",
    "<1.27": "nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04",
    "": "nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04",
}
_TENSORRT_PACKAGES = {
    "<1.18": "libnvinfer-dev=8.6.1.6-1+cuda12.0",
    "<1.19": "libnvinfer-dev=10.0.1.6-1+cuda12.4",
    "<1.20": "libnvinfer-dev=10.2.0.19-1+cuda12.5",
    "<1.21": "libnvinfer-dev=10.4.0.26-1+cuda12.6",
    "<1.22": "libnvinfer-dev=10.8.0.43-1+cuda12.8",
    "<1.24": "libnvinfer-dev=10.9.0.34-1+cuda12.8",
    "<1.27": "libnvinfer-dev=10.14.1.48-1+cuda12.9",
    "": "libnvinfer-dev=10.14.1.48-1+cuda13.0",
}
_ROCM_IMAGES = {
    "<1.19": "rocm/dev-ubuntu-22.04:6.0.2-complete",
    "<1.21": "rocm/dev-ubuntu-22.04:6.1.2-complete",  # 1.19's Composable Kernel does not compile with 6.2
    "<1.23": "rocm/dev-ubuntu-24.04:6.2.4-complete",
    "<1.24": "rocm/dev-ubuntu-24.04:6.4.4-complete",
    "": "rocm/dev-ubuntu-24.04:7.1-complete",
}
# The oldest and the newest GPU that nvcc compiles for, by CUDA's own version.
NVCC_ARCHITECTURES = {">=12,<12.8": (50, 90), ">=12.8,<12.9": (50, 120), ">=12.9,<13": (50, 121), "==13.0.*": (75, 121)}
FIRST_DRIVERS = {11: 450, 12: 525, 13: 580}  # by the major version of CUDA
LAST_CUDA_12_RELEASE, CUDA_13_RELEASE, CUDA_13_OLDEST_GPU = "1.26", "1.27", 75
# TensorRT 10.5 dropped the V100, and from 1.21 ORT is built against a later one.
TENSORRT_OLDEST_GPUS = {"<1.18": 60, "<1.21": 70, "": 75}
# For a wheel, by the oldest GPU that each serves. A later TensorRT 10 serves what was built against an earlier.
TENSORRT_LIBRARIES = {75: "tensorrt-cu{}-libs==10.16.1.11", 70: "tensorrt-cu{}-libs==10.4.0"}

# Tags before 1.19 need NumPy 1 and Python 3.12 at most, which Ubuntu 24.04 has.
_CPU = Toolkit("cpu.Dockerfile", {"<1.19": "ubuntu:24.04", "": DEBIAN_IMAGE})
_CUDA = Toolkit(
    "cuda.Dockerfile",
    _CUDA_IMAGES,
    flags=("--use_cuda", "--cuda_home=/usr/local/cuda", "--cudnn_home=/usr"),
    architectures_define="CMAKE_CUDA_ARCHITECTURES",
    # From 1.23 a plain number no longer brings the PTX that a newer GPU can compile.
    architectures={"<1.23": ("75", "80", "90"), "": ("75", "80", "90", "90-virtual")},
    gigabytes_per_job=6,
    disk_gigabytes=15,
)
_ROCM = Toolkit(
    "rocm.Dockerfile",
    _ROCM_IMAGES,
    flags=("--use_rocm", "--rocm_home=/opt/rocm"),
    versions="<1.23",
    architectures_define="CMAKE_HIP_ARCHITECTURES",
    architectures={"<1.19": ("gfx90a", "gfx1100"), "": ("gfx90a", "gfx942", "gfx1100")},
    gigabytes_per_job=6,
    disk_gigabytes=30,
)
# Those of the default matrix.
TOOLKITS = {
    "cpu": _CPU,
    "cuda": _CUDA,
    "rocm": _ROCM,
    "migraphx": replace(
        _ROCM,
        dockerfile="migraphx.Dockerfile",
        flags=("--use_migraphx", "--migraphx_home=/opt/rocm"),
        versions="",
        gigabytes_per_job=4,
    ),
    "tensorrt": replace(
        _CUDA,
        dockerfile="tensorrt.Dockerfile",
        flags=(*_CUDA.flags, "--use_tensorrt", "--tensorrt_home=/usr"),
        packages=_TENSORRT_PACKAGES,
        disk_gigabytes=30,
    ),
    "xnnpack": replace(_CPU, flags=("--use_xnnpack",)),
}
BUILT_PROVIDERS = [*TOOLKITS, "rocm+migraphx"]  # what a matrix can compile
