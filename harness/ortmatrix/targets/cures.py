"""Faults in upstream's source that a few lines cure. A build records the cures that changed its source."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Cure:
    reason: str
    files: str  # a glob within the source tree
    pattern: str
    replacement: str
    providers: tuple[str, ...] = ()  # empty: all
    flavors: tuple[str, ...] = ()
    dependencies: str = ""
    versions: str = ""


def _repacked(archive: str, sha1: str) -> Cure:
    """Each line of deps.txt is NAME;URL;SHA1. The commit stays the same."""
    reason = "Eigen's host packed its archive anew, so deps.txt gets the new hash"
    pattern = rf"({re.escape(archive)}[^;\s]*;)[0-9a-f]{{40}}"
    return Cure(reason, "cmake/deps.txt", pattern, rf"\g<1>{sha1}", dependencies="upstream")


_LEAN = ("training-apis", "training-ops")
_FULL_TRAINING_KERNELS = "the ROCm provider leaves out RecordEvent, WaitEvent and YieldOp, which need full training"
CURES = (
    _repacked("libeigen/eigen/-/archive/e7248b26", "32b145f525a8308d7ab1c09388b2e288312d8eba"),
    _repacked("libeigen/eigen/-/archive/1d8b82b0", "51982be81bbe52572b54180454df11a3ece9a934"),
    Cure(
        "hipify-perl does not look for warnings, which takes nearly all its time and changes no output",
        "tools/ci_build/amd_hipify.py",
        r"\[hipify_perl_path, ",
        r'\g<0>"-quiet-warnings", ',
        providers=("rocm",),
    ),
    Cure(
        "MIGraphX is not told where external data lies, since the line that does so uses an undeclared member",
        "onnxruntime/core/providers/migraphx/migraphx_execution_provider.cc",
        r".*\.set_external_data_path\(model_path_.*",
        "",
        providers=("migraphx",),
        versions="==1.19.*",
    ),
    Cure(
        "the wheel holds the MIGraphX library too, which it would leave out beside ROCm's",
        "setup.py",
        r"(?m)^is_migraphx = False",
        "is_migraphx = True",
        providers=("rocm+migraphx",),
        versions="<1.21",
    ),
    Cure(
        "Debian has no roctracer, so its wrapper, which only ROCm profiling uses, is emptied",
        "onnxruntime/core/providers/rocm/roctracer_manager.*",
        r"(?s).+",
        "",
        providers=("rocm",),
        dependencies="system",
    ),
    Cure(
        "the warning flags that CMake found for clang are not passed to nvcc's host compiler, which is g++",
        "cmake/*.[ct][mx]*",  # CMakeLists.txt and the .cmake files
        r'target_compile_options\(\S+ PRIVATE "\S+:CUDA>:SHELL:\S+ (\$\{FLAG}|\\"\$\{ORT_FLAG}\\")>"\)',
        "",
        providers=("cuda",),
        dependencies="system",
    ),
    Cure(
        "the provider does not link onnxruntime_training, which only the full training flavor has",
        "cmake/onnxruntime_providers*.cmake",
        r"target_link_libraries\(onnxruntime_providers_(rocm|migraphx) PRIVATE onnxruntime_training\)",
        "",
        providers=("rocm", "migraphx"),
        flavors=_LEAN,
    ),
    Cure(
        "the ROCm provider finds the headers of its training kernels, as it does in the full training flavor",
        "cmake/onnxruntime_providers*.cmake",
        r"ENABLE_TRAINING(\)\s+target_include_directories\(onnxruntime_providers_rocm )",
        r"ENABLE_TRAINING_OPS\1",
        providers=("rocm",),
        flavors=_LEAN,
    ),
    Cure(
        _FULL_TRAINING_KERNELS,
        "cmake/onnxruntime_rocm_hipify.cmake",
        r"set\(training_ops_excluded_files",
        r'\g<0> "controlflow/record.cc" "controlflow/wait.cc" "controlflow/yield.cc"',
        providers=("rocm",),
        flavors=_LEAN,
    ),
    Cure(
        _FULL_TRAINING_KERNELS,
        "orttraining/orttraining/training_ops/rocm/rocm_training_kernels.cc",
        r".*BuildKernelCreateInfo<.* (RecordEvent|WaitEvent|YieldOp)\)>,",
        "",
        providers=("rocm",),
        flavors=_LEAN,
    ),
)
