"""What `dependencies: system` takes from Debian's packages: ORT's libraries, and each vendor's GPU toolkit."""

from dataclasses import dataclass

_SHIMS = "/opt/recipe/system"
SYSTEM_FLAGS = ["--path_to_protoc_exe", "/usr/bin/protoc"]
SYSTEM_ENVIRONMENT = {"CXXFLAGS": f"-isystem {_SHIMS}/onnx"}
SYSTEM_DEFINES = [
    "Protobuf_USE_STATIC_LIBS=OFF",  # Debian's archive is not position-independent
    "FETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS",
    "FETCHCONTENT_FULLY_DISCONNECTED=ON",
    f"Protobuf_DIR={_SHIMS}/protobuf",
    f"re2_DIR={_SHIMS}/re2",
    "safeint_SOURCE_DIR=/usr/include/safeint",
    f"FETCHCONTENT_SOURCE_DIR_EIGEN={_SHIMS}/eigen/project",
    f"FETCHCONTENT_SOURCE_DIR_UTF8_RANGE={_SHIMS}/utf8_range",
    "FETCHCONTENT_SOURCE_DIR_TENSORBOARD=/work/tensorboard",
]
# By source package, CMake's name for each library that is compiled along where Debian's own would not do.
SYSTEM_SOURCES = {
    "abseil": "ABSEIL_CPP",
    "cpuinfo": "PYTORCH_CPUINFO",
    "flatbuffers": "FLATBUFFERS",
    "onnx": "ONNX",
    "protobuf": "PROTOBUF",
    "re2": "RE2",
}
SYSTEM_SOURCE_DEFINES = [f"FETCHCONTENT_SOURCE_DIR_{name}=/opt/sources/{each}" for each, name in SYSTEM_SOURCES.items()]
# A minimal build compiles one file of onnx itself. Debian's Python package has it.
SYSTEM_MINIMAL_DEFINES = ["FETCHCONTENT_SOURCE_DIR_ONNX=/work/onnx"]


@dataclass(frozen=True)
class DebianLibrary:
    """Takes the place of what a provider would download."""

    package: str
    defines: tuple[str, ...]


DEBIAN_LIBRARIES = {
    "xnnpack": DebianLibrary(
        "libxnnpack-dev",
        tuple(f"FETCHCONTENT_SOURCE_DIR_{name}={_SHIMS}/xnnpack" for name in ("GOOGLEXNNPACK", "PTHREADPOOL", "FXDIV")),
    )
}


@dataclass(frozen=True)
class DebianToolkit:
    dockerfile: str
    script: str
    disk_gigabytes: int  # while the image is made, when the engine holds the toolkit twice
    defines: dict[str, tuple[str, ...]]  # by provider
    cuda: str | None = None
    cudnn: str = ""
    versions: str = ""  # of ORT that can use it
    lacks: tuple[str, ...] = ()  # the providers of this vendor that it cannot build


_ROCTX = "/usr/lib/x86_64-linux-gnu/libroctx64.so"
DEBIAN_TOOLKITS = {
    "nvidia": DebianToolkit(
        "debian-cuda.Dockerfile",
        "toolkits/cuda.sh",
        disk_gigabytes=20,
        defines={
            "cuda": (
                "FETCHCONTENT_SOURCE_DIR_CUTLASS=/opt/cutlass/usr",
                "FETCHCONTENT_SOURCE_DIR_CUDNN_FRONTEND=/opt/cudnn-frontend/usr",
                # These need CUTLASS's examples, which Debian does not package.
                "onnxruntime_USE_FLASH_ATTENTION=OFF",
                "onnxruntime_USE_MEMORY_EFFICIENT_ATTENTION=OFF",
            )
        },
        cuda="12.4",
        cudnn="nvidia-cudnn-cu12==9.1.0.70",
        lacks=("tensorrt",),
    ),
    "amd": DebianToolkit(
        "debian-amd.Dockerfile",
        "toolkits/amd.sh",
        disk_gigabytes=20,
        # Debian lacks Composable Kernel, RCCL and roctracer. CMake insists on the last two, which nothing uses.
        defines={"rocm": ("onnxruntime_USE_COMPOSABLE_KERNEL=OFF", f"RCCL_LIB={_ROCTX}", f"ROCTRACER_LIB={_ROCTX}")},
        versions="<1.24",  # later ones need ROCm 7.1
    ),
}
