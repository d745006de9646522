"""AMD's GPUs: found through the kernel, so that the host needs no ROCm, and watched through amdsmi where it has."""

import functools
import importlib.util
import io
import os
import re
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from ortmatrix.system.gpu import Activity, Gpu, selected

COMPUTE, RENDER = Path("/dev/kfd"), Path("/dev/dri")
TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")


def find() -> list[Gpu]:
    """HIP chooses among those that ROCm's runtime has chosen, and takes CUDA's variable where it lacks its own."""
    nodes = _nodes()
    uuids = [f"GPU-{facts['unique_id']:016x}" if facts.get("unique_id") else "" for facts in nodes]
    gpus = []
    for index, (facts, uuid) in enumerate(zip(nodes, uuids, strict=True)):
        target, place = facts["gfx_target_version"], facts.get("location_id", 0)
        architecture = f"gfx{target // 10000}{target // 100 % 100:x}{target % 100:x}"
        own = uuid if uuid and uuids.count(uuid) == 1 else str(index)  # the partitions of a GPU may share one
        bus = f"{facts.get('domain', 0):04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
        node = f"{RENDER}/renderD{facts['drm_render_minor']}"
        gpus.append(Gpu(f"AMD {architecture}", architecture, node, own, bus=bus))
    for_hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    for variable in ("ROCR_VISIBLE_DEVICES", for_hip):
        gpus = selected(
            [(gpu, [str(at), *([] if gpu.id.isdigit() else [gpu.id])]) for at, gpu in enumerate(gpus)], variable
        )
    return gpus


def _nodes() -> list[dict[str, int]]:
    nodes = []
    for path in sorted(TOPOLOGY.glob("*/properties") if COMPUTE.exists() else (), key=lambda at: int(at.parent.name)):
        with suppress(OSError):  # under Slurm, the kernel refuses to describe the GPUs of other jobs
            nodes.append({name: int(value) for name, value in re.findall(r"(\w+) (\d+)", path.read_text())})
    return [facts for facts in nodes if facts.get("gfx_target_version")]


def environment(gpu: Gpu, in_container: bool) -> dict[str, str]:
    """A container gets no other GPU's render node."""
    first = dict.fromkeys(["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"], "0")
    return first | {"ROCR_VISIBLE_DEVICES": "0" if in_container else gpu.id}


@functools.cache
def library() -> Any:
    """The binding that came with the installed ROCm: one of another version would misread its structures."""
    package = Path(os.environ.get("ROCM_PATH", "/opt/rocm"), "share/amd_smi/amdsmi/__init__.py")
    spec = importlib.util.spec_from_file_location("amdsmi", package)
    assert spec and spec.loader
    with suppress(Exception), redirect_stdout(io.StringIO()):  # without its library it prints, and fails anyhow
        smi = sys.modules["amdsmi"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(smi)
        smi.amdsmi_init()
        return smi
    return None


def activity(gpu: Gpu) -> Activity:
    smi, processes, throttled = library(), [], False
    unknown = (smi.AmdSmiException, KeyError, TypeError) if smi else ()  # early versions answer in other shapes
    if smi:
        with suppress(*unknown):
            listed = smi.amdsmi_get_gpu_process_list(smi.amdsmi_get_processor_handle_from_bdf(gpu.bus))
            processes = [(each["pid"], size) for each in listed if (size := each["memory_usage"]["vram_mem"])]
        with suppress(*unknown):
            metrics = smi.amdsmi_get_gpu_metrics_info(smi.amdsmi_get_processor_handle_from_bdf(gpu.bus))
            throttled = metrics["throttle_status"] is True  # or "N/A"
    return Activity(processes, ["power or heat"] if throttled else [])
