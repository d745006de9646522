"""The GPUs that this process may use."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ortmatrix.system.shipped import WORKER_FOLDER

VULKAN_VARIABLES = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES")  # the old and the new way to name its drivers
AMD_COMPUTE, AMD_RENDER = Path("/dev/kfd"), Path("/dev/dri")
AMD_TOPOLOGY = Path("/sys/class/kfd/kfd/topology/nodes")


@dataclass(frozen=True)
class Gpu:
    name: str
    architecture: str = ""  # such as sm_80 or gfx90a
    device: str = ""  # what a container asks for: NVIDIA's UUID, or AMD's render node


@functools.cache
def find(hardware: str) -> list[Gpu]:
    return {"nvidia": _nvidia, "amd": _amd, "vulkan": _vulkan}[hardware]()


def names(hardware: str) -> list[str]:
    return [gpu.name for gpu in find(hardware)]


def _nvidia() -> list[Gpu]:
    """Under Slurm, nvidia-smi lists the job's own GPUs, or CUDA_VISIBLE_DEVICES names them."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,compute_cap,name", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.splitlines()
    except (subprocess.SubprocessError, OSError):
        return []
    rows = [line.split(", ", 3) for line in lines if line.count(", ") >= 3]
    gpus = {index: Gpu(name, f"sm_{capability.replace('.', '')}", uuid) for index, uuid, capability, name in rows}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None or not gpus:
        return list(gpus.values())
    if visible.startswith("MIG-"):  # a slice of a GPU, which that list does not name
        return [Gpu(gpu.name, gpu.architecture, visible) for gpu in list(gpus.values())[:1]]
    wanted = [each.strip() for each in visible.split(",") if each.strip()]
    return [gpu for each in wanted for index, gpu in gpus.items() if each == index or gpu.device.startswith(each)]


def _amd() -> list[Gpu]:
    """Under Slurm, the kernel refuses to describe the GPUs of other jobs."""
    gpus = []
    for node in sorted(AMD_TOPOLOGY.glob("*/properties")) if AMD_COMPUTE.exists() else ():
        try:
            facts = {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", node.read_text())}
        except OSError:
            continue
        if target := facts.get("gfx_target_version"):
            architecture = f"gfx{target // 10000}{target // 100 % 100:x}{target % 100:x}"
            gpus.append(Gpu(f"AMD {architecture}", architecture, f"{AMD_RENDER}/renderD{facts['drm_render_minor']}"))
    return gpus


def _vulkan() -> list[Gpu]:
    return [Gpu(device["name"]) for device in vulkan_devices() if not device["software"]]


@functools.cache
def vulkan_devices(manifest: str | None = None) -> list[dict[str, Any]]:
    """Those of the installed drivers, or of the one with this manifest."""
    environment = os.environ | dict.fromkeys(VULKAN_VARIABLES if manifest else (), manifest or "")
    command = [sys.executable, "-I", "-S", str(WORKER_FOLDER / "vulkan.py")]
    try:
        printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30, env=environment)
    except subprocess.SubprocessError:  # there is no loader, or a driver is broken
        return []
    return list(json.loads(printed.stdout.splitlines()[-1]))
