"""Which lines of upstream's cmake/deps.txt a build needs, and which of its files no build reads."""

_CUDA = ("--use_cuda", "--use_tensorrt", "--use_nv_tensorrt_rtx")
# By name: the flags that need it. Any other line is always fetched, so that a new release's are too.
ONLY_WITH: dict[str, tuple[str, ...]] = {
    "composable_kernel": ("--use_rocm", "--use_migraphx"),
    "coremltools": ("--use_coreml",),
    "cudnn_frontend": _CUDA,
    "cutlass": _CUDA,
    "dawn": ("--use_webgpu",),
    "duktape": ("--use_webgpu",),
    "extensions": ("--use_extensions",),
    "google_benchmark": ("--build_micro_benchmarks",),
    "googlexnnpack": ("--use_xnnpack",),
    "mimalloc": ("--use_mimalloc",),
    "onnx_tensorrt": ("--use_tensorrt_oss_parser",),
    "tensorboard": ("--enable_training",),
}
OTHER_SYSTEMS = r"directx_headers|microsoft_wil|protoc_(win\d+|mac_\w+|linux_x86)"
PROTOC = {"protoc_linux_x64": "x86_64", "protoc_linux_aarch64": "aarch64"}  # and the machine that runs each

# The compiler says which sources and headers it read. These steer a build or go into its wheel, and nothing lists them.
ALWAYS_READ = (
    r"cmake/.*|tools/ci_build/[^/]*|tools/python/util/.*|setup\.py|VERSION_NUMBER|onnxruntime/(python/)?[^/]*\.py"
)
SOURCE_ENDINGS = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inc", ".S", ".asm")
