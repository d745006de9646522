"""Looks at the GPU between turns: what each worker holds there, and whether it is throttled or shared."""

import time

from ortmatrix.measure.measurement import Measurement
from ortmatrix.system import gpus

LOOK_SECONDS = 0.2  # between looks, each of which leaves the GPU idle for a moment


class GpuWatch:
    """Of one vendor's GPU. Made before the workers start."""

    def __init__(self, hardware: str) -> None:
        self.hardware, self.next_look = hardware, 0.0
        self.strangers = {pid for pid, _ in gpus.activity(hardware).processes}
        self.pids: dict[Measurement, int | None] = {}

    def add(self, measurement: Measurement, own_pid: int) -> None:
        """Once its worker has taken a step. The driver may list that under another id than it has in a container, so
        it is known as the one process that has come since the last."""
        known = {*self.strangers, *self.pids.values()}
        new = [pid for pid, _ in gpus.activity(self.hardware).processes if pid not in known]
        by_own_id = own_pid in new and not measurement.launch.image
        self.pids[measurement] = own_pid if by_own_id else new[0] if len(new) == 1 and None not in known else None

    def look(self, at_once: bool = False) -> None:
        if at_once or time.monotonic() >= self.next_look:
            processes, throttled = gpus.activity(self.hardware)
            shared = len(processes) > len(self.pids) or any(pid in self.strangers for pid, _ in processes)
            for row in (each.row for each in self.pids if each.ok):
                row.gpu_shared |= shared
                row.gpu_throttled = sorted({*row.gpu_throttled, *throttled})
            self.next_look = time.monotonic() + LOOK_SECONDS

    def memory(self, measurement: Measurement) -> int | None:
        sizes = [size for pid, size in gpus.activity(self.hardware).processes if pid == self.pids[measurement]]
        return sizes[0] if len(sizes) == 1 else None
