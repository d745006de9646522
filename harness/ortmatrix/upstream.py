"""What is known about ONNX Runtime's releases, flavors and providers. A new provider is a row here."""

from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

REPOSITORY = "https://github.com/microsoft/onnxruntime.git"
DEFAULT_VERSION = "1.19.2"

# A version that is not listed is looked up in the package index.
_RELEASES = """
    1.10.0 1.11.0 1.11.1 1.12.0 1.12.1 1.13.1 1.14.0 1.14.1 1.15.0 1.15.1 1.16.0 1.16.1 1.16.2 1.16.3
    1.17.0 1.17.1 1.17.2 1.17.3 1.18.0 1.18.1 1.18.2 1.19.0 1.19.1 1.19.2 1.20.0 1.20.1 1.20.2 1.21.0 1.21.1
    1.22.0 1.22.1 1.22.2 1.23.0 1.23.1 1.23.2 1.24.1 1.24.2 1.24.3 1.24.4 1.25.0 1.25.1 1.26.0 1.27.0
    1.28.0 1.29.0 1.30.0 1.31.0 1.31.1 1.32.0
"""
RELEASES = _RELEASES.split()

FEATURES = {
    "inference": "runs a model",
    "training_ops": "has the gradient kernels",
    "optimizers": "has the AdamW kernel",
    "training_api": "has the on-device training API",
    "gradient_builder": "derives a backward graph, so it can make training artifacts",
    "aten_fallback": "hands unknown operators to PyTorch",
    "strided_tensors": "has tensors that are views",
    "torch_interop": "calls custom autograd functions",
    "legacy_trainer": "has the deprecated TrainingSession",
    "prepacking": "packs constant weights when it loads",
}


@dataclass(frozen=True)
class Flavor:
    flags: tuple[str, ...]
    features: frozenset[str]
    versions: str = ""
    makes_wheel: bool = True


_INFERENCE = frozenset({"inference", "prepacking"})
_KERNELS = _INFERENCE | {"training_ops", "optimizers"}
_ON_DEVICE = _KERNELS | {"training_api"}
FLAVORS = {
    "inference": Flavor((), _INFERENCE),
    "training": Flavor(("--enable_training",), frozenset(FEATURES)),
    "training-apis": Flavor(("--enable_training_apis",), _ON_DEVICE, ">=1.14", makes_wheel=False),
    "training-ops": Flavor(("--enable_training_ops",), _KERNELS),
}


@dataclass(frozen=True)
class Provider:
    ort_name: str
    hardware: str  # cpu, or the vendor of the GPU that it needs
    dockerfile: str
    base_images: dict[str, str]  # by version range; the first that matches
    flags: tuple[str, ...] = ()
    versions: str = ""
    architectures_define: str = ""
    architectures: tuple[str, ...] = ()
    gigabytes_per_job: float = 2
    options: dict[str, str] = field(default_factory=dict)
    trains_from_python: bool = True
    compiles_subgraphs: bool = False  # so its kernels do not say which operators it runs
    disk_gigabytes: int = 2  # roughly, to pull its base image


_ROCM_IMAGES = {
    "<1.23": "rocm/dev-ubuntu-24.04:6.2.4-complete",
    "<1.24": "rocm/dev-ubuntu-24.04:7.0-complete",
    "": "rocm/dev-ubuntu-24.04:7.1-complete",
}
DEBIAN_SUITE = "trixie"
DEBIAN_IMAGE = f"debian:{DEBIAN_SUITE}-slim"
PROVIDERS = {
    # Tags before 1.19 need NumPy 1 and Python 3.12 at most, which Ubuntu 24.04 has.
    "cpu": Provider("CPUExecutionProvider", "cpu", "cpu.Dockerfile", {"<1.19": "ubuntu:24.04", "": DEBIAN_IMAGE}),
    "cuda": Provider(
        "CUDAExecutionProvider",
        "nvidia",
        "cuda.Dockerfile",
        {"<1.22": "nvidia/cuda:12.6.3-cudnn-devel-ubuntu24.04", "": "nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04"},
        flags=("--use_cuda", "--cuda_home=/usr/local/cuda", "--cudnn_home=/usr"),
        architectures_define="CMAKE_CUDA_ARCHITECTURES",
        architectures=("75", "80", "90"),
        gigabytes_per_job=6,
        # The default search times several algorithms at load, and may pick another in each process.
        options={"cudnn_conv_algo_search": "HEURISTIC"},
        disk_gigabytes=15,
    ),
    "rocm": Provider(
        "ROCMExecutionProvider",
        "amd",
        "rocm.Dockerfile",
        _ROCM_IMAGES,
        flags=("--use_rocm", "--rocm_home=/opt/rocm"),
        versions="<1.23",
        architectures_define="CMAKE_HIP_ARCHITECTURES",
        architectures=("gfx90a", "gfx942", "gfx1100"),
        gigabytes_per_job=6,
        trains_from_python=False,
        disk_gigabytes=30,
    ),
    "migraphx": Provider(
        "MIGraphXExecutionProvider",
        "amd",
        "migraphx.Dockerfile",
        _ROCM_IMAGES,
        flags=("--use_migraphx", "--migraphx_home=/opt/rocm"),
        architectures_define="CMAKE_HIP_ARCHITECTURES",
        architectures=("gfx90a", "gfx942", "gfx1100"),
        gigabytes_per_job=4,
        trains_from_python=False,
        compiles_subgraphs=True,
        disk_gigabytes=30,
    ),
}
CELL_PROVIDERS = [*PROVIDERS, "rocm+migraphx"]
MIGRAPHX_IMPLIES_ROCM = "<1.19"

PACKAGES = {
    ("inference", "cpu"): ("onnxruntime", "!=1.17.2,!=1.18.2,!=1.19.1,!=1.20.2,!=1.22.2"),
    ("inference", "cuda"): (
        "onnxruntime-gpu",
        "!=1.17.2,!=1.17.3,!=1.18.2,!=1.19.1,!=1.22.1,!=1.22.2,!=1.23.1,!=1.24.2,!=1.24.3",
    ),
    ("training", "cpu"): ("onnxruntime-training-cpu", ">=1.17.3,<=1.19.2,!=1.18.1,!=1.18.2,!=1.19.0"),
    ("training", "cuda"): (
        "onnxruntime-training",
        ">=1.15,<=1.19.2,!=1.16.1,!=1.17.0,!=1.17.2,!=1.17.3,!=1.18.1,!=1.18.2,!=1.19.0",
    ),
}
# They change weights and gradients where these lie. On the CPU they would change a copy of a GPU's.
IN_PLACE_OPERATORS = ("com.microsoft::AdamWOptimizer", "com.microsoft::InPlaceAccumulatorV2")
NEEDS_NUMPY_1 = "<1.19"

# Who writes training artifacts in the checkpoint format that a version reads.
ARTIFACT_MAKERS = {">=1.18": "onnxruntime-training-cpu==1.19.2", "==1.17.*": "onnxruntime-training-cpu==1.17.3"}
ARTIFACT_MAKER_ONNX = "onnx==1.17.0"  # of their own time: a newer one writes models that they refuse
ARTIFACT_MAKER_PYTHON = "3.11"

# ORTModule's last published release works with this PyTorch. conda-forge's build needs no CUDA libraries.
TORCH_PACKAGES = ("pytorch=2.3.1=cpu*", "numpy<2")
ORTMODULE_REQUIREMENTS = (ARTIFACT_MAKER_ONNX, "numpy<2", "setuptools<80")

DOTNET_MAJOR = 8
CSHARP_VERSIONS = ">=1.17"  # the binding trains on OrtValues
LORA_API_LEVEL = 20  # all else that Debian's binding looks up is in every library of those versions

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

DEBIAN_SOURCE_VERSION = "1.21.0"
DEBIAN_SOURCE_SHA256 = "32df1f82bd6b07b18372c0f387133214905cbde7a586b3ad83f0ed0075f80273"
TENSORBOARD = "tensorboard==2.18.0"

# The package that holds each CUDA library, by the CUDA release that a provider library links to.
CUDA_PACKAGES = {
    "11": "nvidia-{}-cu11",
    "12": "nvidia-{}-cu12",
    "13": "nvidia-{}>=10,<14",
}
# By the major versions of CUDA and cuDNN. cuDNN 9.11 dropped the V100.
CUDNN_VERSIONS: dict[tuple[str | None, str | None], str] = {("11", "9"): "==9.10.2.21", ("12", "9"): "==9.10.2.21"}
CUDA_LIBRARIES = ("cuda-runtime", "cuda-nvrtc", "cublas", "cufft", "curand")


def within(version: str | None, versions: str) -> bool:
    """Whether a version is in a range. An unknown one, such as a branch's, counts as the newest."""
    return Version(Version(version or RELEASES[-1]).base_version) in SpecifierSet(versions)


def same_release(stated: str | None, found: str) -> bool:
    return stated is not None and within(found, f"=={Version(stated).base_version}")


def by_version(table: dict[str, str], version: str | None) -> str | None:
    return next((value for versions, value in table.items() if within(version, versions)), None)


def split_providers(cell_provider: str) -> list[str]:
    return cell_provider.split("+")


def published_requirement(flavor: str, provider: str, version: str) -> str | None:
    package, versions = PACKAGES.get((flavor, provider), (None, ""))
    return f"{package}=={version}" if package and within(version, versions) else None


def why_impossible(flavor: str, provider: str, version: str | None) -> str | None:
    if not within(version, FLAVORS[flavor].versions):
        return f"the {flavor} flavor exists only in versions {FLAVORS[flavor].versions}"
    for name in split_providers(provider):
        if not within(version, PROVIDERS[name].versions):
            return f"the {name} provider exists only in versions {PROVIDERS[name].versions}"
    return None


def expected_features(flavor: str, version: str | None, has_library: bool) -> frozenset[str]:
    dropped = {
        "legacy_trainer": within(version, ">=1.17"),
        "training_api": within(version, "<1.14"),
        "torch_interop": has_library,  # --build_shared_lib turns it off, with only a warning
    }
    return FLAVORS[flavor].features - {name for name, gone in dropped.items() if gone}


def flavor_with(features: set[str]) -> str:
    """The flavor of a binary that has these features."""
    marks = {"gradient_builder": "training", "training_api": "training-apis", "training_ops": "training-ops"}
    return next((flavor for feature, flavor in marks.items() if feature in features), "inference")
