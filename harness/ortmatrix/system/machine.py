"""What this machine is, and what it has to spare."""

import functools
import os
import platform
import re
import sys
from pathlib import Path

import psutil

from ortmatrix.errors import PrerequisiteError
from ortmatrix.records import Machine
from ortmatrix.system import gpus

CGROUP_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_linux() -> None:
    if sys.platform != "linux":
        raise PrerequisiteError(
            f"measuring and building need Linux, and this is {platform.system()}",
            "Use a Linux machine, a virtual machine or WSL 2. `plan`, `report` and `merge` work here.",
        )


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def physical_cores() -> int:
    """ORT starts so many threads by default, whatever the quota."""
    return psutil.cpu_count(logical=False) or len(cores())


@functools.cache
def cpu_quota(groups: Path = Path("/proc/self/cgroup"), mounts: Path = Path("/sys/fs/cgroup")) -> float | None:
    """The cores' worth of time that the tightest cgroup around this process grants it."""
    quotas = []
    for controllers, group in re.findall(r"(?m)^\d+:(|(?:.*,)?cpu(?:,.*)?):/(.*)$", _read(groups)):
        # In a container, the group's own folder is the root.
        for folder in (mounts / controllers / each for each in (Path(group), *Path(group).parents)):
            limit = _read(folder / "cpu.max").split() or [
                _read(folder / f"cpu.cfs_{n}_us") for n in ("quota", "period")
            ]
            quotas += [int(limit[0]) / int(limit[1])] if limit[0].isdigit() else []
    return min(quotas, default=None)


def binding_quota(threads: int, own: float | None = None) -> float | None:
    """This process's quota or a row's own, where so many threads could use more."""
    quota = min(filter(None, [cpu_quota(), own]), default=None)
    return quota if quota and quota < min(threads, len(cores())) else None


def total_memory() -> int:
    limits = [int(text) for path in CGROUP_MEMORY_LIMITS if (text := _read(Path(path))).isdigit()]
    return min([int(psutil.virtual_memory().total), *limits])


def available_memory() -> int:
    return min(int(psutil.virtual_memory().available), total_memory())


@functools.cache
def cpu_name() -> str:
    model = re.search(r"^model name\s*:\s*(.+)$", _read(Path("/proc/cpuinfo")), re.M)
    return model[1] if model else platform.machine()


@functools.cache
def has_avx512() -> bool:
    return "avx512f" in _read(Path("/proc/cpuinfo")).split()


def this_machine(name: str | None = None) -> Machine:
    cpu, cards = cpu_name(), gpus.names("nvidia") + gpus.names("amd")
    return Machine(
        name=name or ", ".join([cpu, f"{len(cores())} cores", *dict.fromkeys(cards)]),
        cpu=cpu,
        cores=len(cores()),
        memory_bytes=total_memory(),
        gpus=cards,
        cpu_quota=binding_quota(len(cores())),
        system=f"{platform.system()} {platform.machine()}",
    )


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
