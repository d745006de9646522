"""What this machine is, and what it has to spare."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from ortmatrix.errors import PrerequisiteError
from ortmatrix.records import Machine

CGROUP_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
HARDWARE_NAMES = {"nvidia": "an NVIDIA GPU", "amd": "an AMD GPU"}


def require_linux() -> None:
    if sys.platform != "linux":
        raise PrerequisiteError(
            f"measuring and building need Linux, and this is {platform.system()}",
            "Use a Linux machine, a virtual machine or WSL 2. `plan`, `report` and `merge` work here.",
        )


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def total_memory() -> int:
    limits = [int(text) for path in CGROUP_MEMORY_LIMITS if (text := _read(Path(path))).isdigit()]
    return min([int(psutil.virtual_memory().total), *limits])


def available_memory() -> int:
    return min(int(psutil.virtual_memory().available), total_memory())


@functools.cache
def gpus(hardware: str) -> list[str]:
    return {"nvidia": _nvidia_gpus, "amd": _amd_gpus}[hardware]()


def has_hardware(hardware: str) -> bool:
    return hardware == "cpu" or bool(gpus(hardware))


def _nvidia_gpus() -> list[str]:
    if not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout.splitlines()
    except (subprocess.SubprocessError, OSError):
        return []


def _amd_gpus() -> list[str]:
    if not Path("/dev/kfd").exists():
        return []
    nodes = sorted(Path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties"))
    targets = [int(found[1]) for node in nodes if (found := re.search(r"gfx_target_version (\d+)", _read(node)))]
    return [f"AMD gfx{target // 10000}{target // 100 % 100:x}{target % 100:x}" for target in targets if target]


def this_machine(name: str | None = None) -> Machine:
    model = re.search(r"^model name\s*:\s*(.+)$", _read(Path("/proc/cpuinfo")), re.M)
    cpu = model[1] if model else platform.machine()
    cards = gpus("nvidia") + gpus("amd")
    return Machine(
        name=name or ", ".join([cpu, f"{len(cores())} cores", *dict.fromkeys(cards)]),
        cpu=cpu,
        cores=len(cores()),
        memory_bytes=total_memory(),
        gpus=cards,
        system=f"{platform.system()} {platform.machine()}",
    )


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
