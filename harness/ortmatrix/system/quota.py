"""A CPU quota for processes on this machine, as a cgroup within this process's own."""

import re
import uuid
from contextlib import suppress
from pathlib import Path

PERIOD_MICROSECONDS = 100_000  # as Docker and Kubernetes have it
NOTE = ".cgroup"  # the ending of a link to each, by which a later command removes those of one that was killed


def quota_microseconds(cpus: float) -> int:
    return round(cpus * PERIOD_MICROSECONDS)


def make_cgroup(
    cpus: float, scratch: Path, groups: Path = Path("/proc/self/cgroup"), mounts: Path = Path("/sys/fs/cgroup")
) -> Path:
    """Raises OSError where this user may make none. One elsewhere would escape the limits of a job or a container."""
    own = dict(re.findall(r"(?m)^\d+:(|(?:.*,)?cpu(?:,.*)?):/(.*)$", groups.read_text()))
    controllers = max(own, default="")  # the first version's, where both are mounted
    parent = mounts / controllers / own.get(controllers, "")
    folder = (parent if parent.exists() else mounts / controllers) / f"ortmatrix-{uuid.uuid4().hex[:12]}"
    (scratch / f"{folder.name}{NOTE}").symlink_to(folder)
    folder.mkdir()
    name, period = ("cpu.cfs_quota_us", "") if controllers else ("cpu.max", f" {PERIOD_MICROSECONDS}")
    with (folder / name).open("r+") as limit:  # only the kernel makes this file
        limit.write(f"{quota_microseconds(cpus)}{period}")
    return folder


def remove_cgroups_of(scratch: Path) -> bool:
    """False where one still holds a process."""
    for note in scratch.glob(f"*{NOTE}"):
        with suppress(OSError):
            note.readlink().rmdir()
    return not any(note.exists() for note in scratch.glob(f"*{NOTE}"))
