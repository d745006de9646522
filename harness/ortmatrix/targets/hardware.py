"""The kinds of hardware that providers run on."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SoftwareDevice:
    """Does a GPU's job on the CPU. Its times say nothing about a GPU's."""

    name: str
    manifests: tuple[str, ...]  # where its Vulkan driver may be
    cure: str
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Hardware:
    name: str
    needs: str = ""  # completes "needs ..."; empty where every machine has it
    environment: dict[str, str] = field(default_factory=dict)  # of its workers
    software: SoftwareDevice | None = None
    in_containers: bool = True
    code_cache_variables: tuple[str, ...] = ()  # name the folder where its driver keeps what it compiles


CPU = Hardware("cpu")
NVIDIA = Hardware(
    "nvidia",
    "an NVIDIA GPU",
    environment={"CUDA_CACHE_MAXSIZE": str(2**32)},  # the most that it allows
    code_cache_variables=("CUDA_CACHE_PATH",),
)
AMD = Hardware("amd", "an AMD GPU", code_cache_variables=("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"))
VULKAN = Hardware(
    "vulkan",
    "a GPU with a Vulkan driver",
    environment={"VK_LOADER_DRIVERS_DISABLE": "*lvp*,*swiftshader*"},  # so that it cannot fall back to these
    software=SoftwareDevice(
        "SwiftShader",
        manifests=tuple(
            f"{folder}/vk_swiftshader_icd.json"
            for folder in ("/usr/lib/chromium", "/usr/lib64/chromium-browser", "/opt/google/chrome")
        ),
        cure="Install Chromium, which brings it, and Vulkan's loader (on Debian: chromium-common and libvulkan1).",
        environment={"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"},
    ),
    in_containers=False,
)
UNKNOWN = Hardware("unknown")  # of a provider that has no entry: it is simply tried
HARDWARE = {each.name: each for each in (CPU, NVIDIA, AMD, VULKAN)}
FLEET_HARDWARE = [CPU.name, NVIDIA.name, AMD.name]  # what a fleet's runners are labelled with
