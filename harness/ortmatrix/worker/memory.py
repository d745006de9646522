"""What a session adds to this process. Python, NumPy and the runtime's own code are left out."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import re
from collections import defaultdict

PR_SET_THP_DISABLE = 41


def _status() -> dict[str, int]:
    with open("/proc/self/status") as file:
        found = re.findall(r"(\w+):\s*(\d+) kB", file.read())
    return defaultdict(int, {name: int(size) * 1024 for name, size in found})


def _mapped_from(folder: str) -> int:
    """ORT maps external weights into memory, where it copies others."""
    with open("/proc/self/smaps", errors="replace") as file:
        found = re.findall(rf"(?s) {re.escape(folder)}/.*?\nRss:\s*(\d+)", file.read())
    return sum(map(int, found)) * 1024


def use_small_pages() -> None:
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def held_bytes() -> int:
    """All that the process has written to, counted page by page. What malloc could give back is given back first."""
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", bool)(0)
    with open("/proc/self/smaps", "rb") as file:
        return sum(int(line.split()[1]) for line in file if line.startswith((b"Anonymous:", b"Swap:"))) * 1024


class MemoryWatch:
    """Made just before the session."""

    def __init__(self, model: str) -> None:
        self.folder, self.before, self.peak, self.own_peak = os.path.dirname(model), _status(), 0, 0

    def loaded(self) -> None:
        """The kernel's high-water mark starts again, so that the passing needs of loading do not hide the steps'."""
        now = _status()
        self.peak, self.own_peak = now["VmHWM"], self._own_at_most(now)
        with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
            file.write("5")

    def _own_at_most(self, now: dict[str, int]) -> int:
        """Without libraries' code, of which the kernel maps more or less by how it has cached their files."""
        return now["VmHWM"] - now["RssFile"] + (_mapped_from(self.folder) if self.folder else 0)

    def report(self) -> dict[str, int]:
        before, now = self.before, _status()
        own_at_most = self._own_at_most(now)
        resident = max(own_at_most - (before["VmRSS"] - before["RssFile"]), 0)
        return {
            "peak_memory_bytes": max(self.peak, now["VmHWM"]),
            "own_peak_bytes": max(self.own_peak, own_at_most),
            "memory_bytes": resident,
            "held_bytes": max(resident - (now["VmHWM"] - now["VmRSS"]), 0),
            "reserved_bytes": max(now["VmData"] - before["VmData"], resident),
        }
