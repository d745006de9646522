"""Execution providers. A new one is an entry here; CONTRIBUTING.md walks through it."""

import re
from dataclasses import dataclass, field

from ortmatrix.targets import hardware
from ortmatrix.targets.hardware import Hardware
from ortmatrix.targets.releases import DEFAULT_VERSION

SUFFIX = "ExecutionProvider"


@dataclass(frozen=True)
class DeviceMemory:
    """What ORT's APIs call the place where a provider's tensors live."""

    python: str
    c: str


@dataclass(frozen=True)
class Provider:
    ort_name: str
    hardware: Hardware
    memory: DeviceMemory | None = None  # None: each step takes its inputs from the host, and returns its outputs
    waits: bool = True  # False where it is known to report a step as done too early
    options: dict[str, str] = field(default_factory=dict)  # {threads} stands for the row's threads
    # The C API appends most providers by name. Others have a function of their own, or a type for their options.
    c_name: str | None = None
    c_function: str | None = None
    c_options: str | None = None
    drivers: tuple[str, ...] = ("python", "c")
    compiles_subgraphs: bool = False  # so its kernels do not say which operators it runs
    leaves_rest_to: str | None = None  # the provider that is built with it, for the nodes that it does not take
    engine_cache: dict[str, str] = field(default_factory=dict)  # options that keep what it builds in {folder}
    only_when_named: bool = False  # its libraries are gigabytes, and many binaries merely have it
    opens: tuple[str, ...] = ()  # libraries of its package that it loads by name, so that no ELF header lists them
    package: str | None = None  # a binary that has it, and the plugin that brings it, for `doctor`
    plugin: str | None = None

    @property
    def name(self) -> str:
        return short_name(self.ort_name)

    def started_with(self, threads: int) -> dict[str, str]:
        return {name: text.replace("{threads}", str(threads)) for name, text in self.options.items()}

    @property
    def is_ort_cpu(self) -> bool:
        """Any other provider may fall back to this one, and has threads or a device of its own."""
        return self.name == "cpu"


def short_name(name: str) -> str:
    """Such as cuda, for CUDAExecutionProvider."""
    return re.sub(rf"[\s_-]|{SUFFIX.lower()}", "", name.lower())


_ALL_DRIVERS = ("python", "c", "csharp")
_CUDA = DeviceMemory(python="cuda", c="Cuda")
_HIP = DeviceMemory(python="gpu", c="Hip")  # that of the build's vendor
_ENTRIES = (
    Provider("CPUExecutionProvider", hardware.CPU, drivers=_ALL_DRIVERS),
    # Before CUDA's: a reference that has both runs on the last.
    Provider(
        "TensorrtExecutionProvider",
        hardware.NVIDIA,
        _CUDA,
        # Given no option, it would take its precision from the environment. It has none for TF32: see --tf32.
        options={"trt_fp16_enable": "False"},
        c_options="TensorRT",
        compiles_subgraphs=True,
        leaves_rest_to="cuda",
        engine_cache={"trt_engine_cache_enable": "True", "trt_engine_cache_path": "{folder}"},
        only_when_named=True,
        package=f"onnxruntime-gpu=={DEFAULT_VERSION}",
    ),
    Provider(
        "CUDAExecutionProvider",
        hardware.NVIDIA,
        _CUDA,
        # The default search times several algorithms at load, and may pick another in each process.
        options={"cudnn_conv_algo_search": "HEURISTIC"},
        c_options="CUDA",
        drivers=_ALL_DRIVERS,
    ),
    Provider(
        "ROCMExecutionProvider",
        hardware.AMD,
        _HIP,
        c_function="OrtSessionOptionsAppendExecutionProvider_ROCM",
        drivers=_ALL_DRIVERS,
    ),
    Provider(
        "MIGraphXExecutionProvider",
        hardware.AMD,
        _HIP,
        c_function="OrtSessionOptionsAppendExecutionProvider_MIGraphX",
        drivers=_ALL_DRIVERS,
        compiles_subgraphs=True,
    ),
    Provider(
        "WebGpuExecutionProvider",
        hardware.VULKAN,
        DeviceMemory(python="webgpu", c="WebGPU_Buf"),
        waits=False,
        c_name="WebGPU",
        package="onnxruntime==1.32.0",
        plugin="onnxruntime-ep-webgpu==0.4.0",
    ),
    Provider(
        "OpenVINOExecutionProvider",
        hardware.CPU,
        # Left to itself it takes every core, and computes in bfloat16 where the processor can.
        options={"device_type": "CPU", "precision": "FP32", "num_of_threads": "{threads}"},
        c_name="OpenVINO",
        compiles_subgraphs=True,
        opens=("libopenvino_intel_cpu_plugin.so",),
        package="onnxruntime-openvino==1.24.1",
    ),
    # It rewrites nodes into operators of its own. Its thread pool takes the size of ORT's.
    Provider("XnnpackExecutionProvider", hardware.CPU, c_name="XNNPACK", compiles_subgraphs=True),
)
PROVIDERS = {entry.name: entry for entry in _ENTRIES}
CPU = PROVIDERS["cpu"]


def provider_named(name: str, ort_name: str | None = None) -> Provider:
    """One without an entry is driven in the plainest way, under the name that its binary reports."""
    return PROVIDERS.get(name) or Provider(ort_name or f"{name}{SUFFIX}", hardware.UNKNOWN)


def waits_count(provider: str, threads: int) -> bool:
    """Whether a step runs on the calling thread alone, so that the kernel can say how long it waited for a core."""
    return threads == 1 and provider_named(provider).is_ort_cpu


def split_providers(cell_provider: str) -> list[str]:
    return cell_provider.split("+")


def started_providers(cell_provider: str) -> list[str]:
    """Its own, and those that they leave nodes to."""
    own = split_providers(cell_provider)
    return list(dict.fromkeys([*own, *filter(None, (provider_named(name).leaves_rest_to for name in own))]))


def hardware_of(cell_provider: str) -> Hardware:
    """What a cell needs beyond a CPU, if anything."""
    needed = (provider_named(name).hardware for name in split_providers(cell_provider))
    return next((each for each in needed if each.needs), hardware.CPU)
