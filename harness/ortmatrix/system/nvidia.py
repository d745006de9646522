"""NVIDIA's GPUs, through NVML."""

import ctypes
import functools
from contextlib import suppress
from typing import Any

from ortmatrix.system.gpu import Activity, Gpu, selected

# NVML's reasons for a lower clock. Its others, such as idling or a clock that the user has set, are no throttling.
THROTTLES = {"power": 0x04 | 0x80, "heat": 0x20 | 0x40, "hardware slowdown": 0x08}


@functools.cache
def library() -> Any:
    """None without a working driver."""
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:  # which spares the binding's slow import
        return None
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        return pynvml
    return None


def find() -> list[Gpu]:
    """Numbered as by nvidia-smi and Slurm. A GPU that is split with MIG stands for its first slice."""
    nvml, found = library(), []
    for index in range(nvml.nvmlDeviceGetCount() if nvml else 0):
        with suppress(nvml.NVMLError):  # it is another job's, or broken
            whole = nvml.nvmlDeviceGetHandleByIndex(index)
            architecture = "sm_{}{}".format(*nvml.nvmlDeviceGetCudaComputeCapability(whole))
            major, rest = divmod(nvml.nvmlSystemGetCudaDriverVersion(), 1000)
            driver = nvml.nvmlSystemGetDriverVersion(), (major, rest // 10)
            for place, handle in enumerate(_slices(nvml, whole) or [whole]):
                uuid, of_whole = nvml.nvmlDeviceGetUUID(handle), [str(index), nvml.nvmlDeviceGetUUID(whole)]
                gpu = Gpu(nvml.nvmlDeviceGetName(handle), architecture, uuid, uuid, *driver)
                found.append((gpu, [uuid, *(of_whole if place == 0 else [])]))
    return selected(found, "CUDA_VISIBLE_DEVICES")


def _slices(nvml: Any, whole: Any) -> list[Any]:
    slices = []
    with suppress(nvml.NVMLError):  # it has no MIG
        for index in range(nvml.nvmlDeviceGetMaxMigDeviceCount(whole)):
            with suppress(nvml.NVMLError):  # this place is empty
                slices.append(nvml.nvmlDeviceGetMigDeviceHandleByIndex(whole, index))
    return slices


def environment(gpu: Gpu, in_container: bool) -> dict[str, str]:
    """In a container too: under WSL, one sees all GPUs."""
    return {"CUDA_VISIBLE_DEVICES": gpu.id}


def activity(gpu: Gpu) -> Activity:
    nvml, processes, reasons = library(), [], 0
    with suppress(nvml.NVMLError):
        processes = nvml.nvmlDeviceGetComputeRunningProcesses(nvml.nvmlDeviceGetHandleByUUID(gpu.id))
    with suppress(nvml.NVMLError):
        reasons = nvml.nvmlDeviceGetCurrentClocksThrottleReasons(nvml.nvmlDeviceGetHandleByUUID(gpu.id))
    throttled = [name for name, bits in THROTTLES.items() if reasons & bits]
    return Activity([(each.pid, each.usedGpuMemory) for each in processes], throttled)
