"""The GPU toolkits that `dependencies: system` takes from Debian's packages, by the GPU's vendor."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DebianToolkit:
    dockerfile: str
    script: str
    disk_gigabytes: int  # while the image is made, when the engine holds the toolkit twice
    defines: dict[str, tuple[str, ...]]  # by provider
    cudnn: str = ""
    versions: str = ""  # of ORT that can use it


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
        cudnn="nvidia-cudnn-cu12==9.1.0.70",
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
