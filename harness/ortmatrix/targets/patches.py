"""Patches for faults in upstream's source. A build records those that changed its source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Patch:
    reason: str
    files: str  # a glob within the source tree
    pattern: str
    replacement: str
    mended: str  # where `pattern` finds nothing, this shows that the fault is gone, and has not only moved
    # A release's number is also that of the commits that lead up to it, which may still have the fault.
    versions: str = ""
    providers: tuple[str, ...] = ()  # empty: all
    flavors: tuple[str, ...] = ()
    dependencies: str = ""
    needless_with: str = ""  # a glob: with this file in a mirror, the tree builds as it is


def _without(pattern: str) -> str:
    return rf"(?s)\A(?!.*{pattern})"


def _eigen(commit: str, stale_sha1: str, sha1: str) -> Patch:
    """Each line of deps.txt is NAME;URL;SHA1. The commit stays the same."""
    return Patch(
        "Eigen comes from the mirror that upstream uses now, since its own host packed the archive anew",
        "cmake/deps.txt",
        rf"https://gitlab\.com/libeigen/eigen/-/(archive/{commit}\S+);{stale_sha1}",
        rf"https://github.com/eigen-mirror/eigen/\1;{sha1}",
        mended=rf"(?m)^eigen;(?!.*{stale_sha1})",
        versions=">=1.16,<1.24",
        dependencies="upstream",
        needless_with=f"gitlab.com/libeigen/eigen/-/archive/{commit}*/*.zip",
    )


def _unlinked_from_training(provider: str) -> Patch:
    return Patch(
        "the provider does not link onnxruntime_training, which only the full training flavor has",
        "cmake/onnxruntime_providers*.cmake",
        rf"target_link_libraries\(onnxruntime_providers_{provider} PRIVATE onnxruntime_training\)",
        "",
        mended=_without(rf"target_link_libraries\(\s*onnxruntime_providers_{provider}\b[^)]*onnxruntime_training"),
        providers=(provider,),
        flavors=_LEAN,
    )


_LEAN = ("training-apis", "training-ops")
_FULL_TRAINING_KERNELS = "the ROCm provider leaves out RecordEvent, WaitEvent and YieldOp, which need full training"
_MIGRAPHX = "onnxruntime/core/providers/migraphx"
_COPIES_ON_STREAM = "MIGraphX copies tensors on its own stream, since a copy on the default one races with its kernels"
PATCHES = (
    _eigen("e7248b26", "be8be39fdbc6e60e94fa7870b280707069b5b81a", "61418a349000ba7744a3ad03cf5071f22ebf860a"),
    _eigen("1d8b82b0", "5ea4d05e62d7f954a46b3213f9b2535bdd866803", "05b19b49e6fbb91246be711d801160528c135e34"),
    Patch(
        "a waiting thread calls _tpause, since the builtin behind it takes other arguments in clang than in g++",
        "onnxruntime/core/common/spin_pause.cc",
        r"__builtin_ia32_tpause\(",
        "_tpause(",
        mended=_without("__builtin_ia32_tpause"),
        versions=">=1.23,<1.26",
    ),
    Patch(
        "hipify-perl does not look for warnings, which takes nearly all its time and changes no output",
        "tools/ci_build/amd_hipify.py",
        r'\[hipify_perl_path, (?!"-quiet-warnings")',
        r'\g<0>"-quiet-warnings", ',
        mended="-quiet-warnings",
        providers=("rocm",),
    ),
    Patch(
        "MIGraphX is not told where external data lies, since the line that does so uses an undeclared member",
        f"{_MIGRAPHX}/migraphx_execution_provider.cc",
        r"(?s)\A(?!.*model_path_ = )(.*\n)[^\n]*\.set_external_data_path\(model_path_[^\n]*",
        r"\1",
        mended=_without(r"\bmodel_path_\b") + "|model_path_ = ",
        versions=">=1.19,<1.21",
        providers=("migraphx",),
    ),
    Patch(
        _COPIES_ON_STREAM,
        f"{_MIGRAPHX}/gpu_data_transfer.cc",
        r"(?s)(::CopyTensorAsync\(.*?)hipMemcpy\(([^()]*hipMemcpyHostToDevice)\)",
        r"\1hipMemcpyWithStream(\2, static_cast<hipStream_t>(stream.GetHandle()))",
        mended=r"hipMemcpyWithStream\([^()]*hipMemcpyHostToDevice",
        versions=">=1.17,<1.22",
        providers=("migraphx",),
    ),
    Patch(
        _COPIES_ON_STREAM,
        f"{_MIGRAPHX}/migraphx_execution_provider.cc",
        r"hipMemcpy\((output_data, .*hipMemcpyDeviceToDevice)\)",
        r"hipMemcpyWithStream(\1, static_cast<hipStream_t>(ctx.GetGPUComputeStream()))",
        mended=r"hipMemcpyWithStream\(output_data,",
        versions=">=1.17,<1.22",
        providers=("migraphx",),
    ),
    Patch(
        "the wheel holds the MIGraphX library too, which it would leave out beside ROCm's",
        "setup.py",
        r"(?m)^is_migraphx = False",
        "is_migraphx = True",
        mended=r"(?m)^is_migraphx = True",
        versions=">=1.19,<1.21",
        providers=("rocm+migraphx",),
    ),
    Patch(
        "Debian has no roctracer, so its wrapper, which only ROCm profiling uses, is emptied",
        "onnxruntime/core/providers/rocm/roctracer_manager.*",
        r"(?s).+",
        "",
        mended=_without("roctracer"),
        providers=("rocm",),
        dependencies="system",
    ),
    Patch(
        "the warning flags that CMake found for clang are not passed to nvcc's host compiler, which is g++",
        "cmake/*.[ct][mx]*",  # CMakeLists.txt and the .cmake files
        r'target_compile_options\(\S+ PRIVATE "\S+:CUDA>:SHELL:\S+ (\$\{FLAG}|\\"\$\{ORT_FLAG}\\")>"\)',
        "",
        mended=_without(r":CUDA>:SHELL:[^\n]*\$\{(ORT_)?FLAG}"),
        providers=("cuda",),
        dependencies="system",
    ),
    _unlinked_from_training("rocm"),
    _unlinked_from_training("migraphx"),
    Patch(
        "the ROCm provider finds the headers of its training kernels, as it does in the full training flavor",
        "cmake/onnxruntime_providers*.cmake",
        r"ENABLE_TRAINING(\)\s+target_include_directories\(onnxruntime_providers_rocm )",
        r"ENABLE_TRAINING_OPS\1",
        mended=r"ENABLE_TRAINING_OPS\)\s+target_include_directories\(onnxruntime_providers_rocm ",
        providers=("rocm",),
        flavors=_LEAN,
    ),
    Patch(
        _FULL_TRAINING_KERNELS,
        "cmake/onnxruntime_rocm_hipify.cmake",
        r"set\(training_ops_excluded_files(?![^)]*controlflow/yield\.cc)",
        r'\g<0> "controlflow/record.cc" "controlflow/wait.cc" "controlflow/yield.cc"',
        mended=r"controlflow/yield\.cc",
        providers=("rocm",),
        flavors=_LEAN,
    ),
    Patch(
        _FULL_TRAINING_KERNELS,
        "orttraining/orttraining/training_ops/rocm/rocm_training_kernels.cc",
        r".*BuildKernelCreateInfo<.* (RecordEvent|WaitEvent|YieldOp)\)>,",
        "",
        mended=_without(r"BuildKernelCreateInfo<[^>]*\b(RecordEvent|WaitEvent|YieldOp)\b"),
        providers=("rocm",),
        flavors=_LEAN,
    ),
)
