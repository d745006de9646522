"""Clocks around steps."""

from __future__ import annotations

import functools
import os
import time
from typing import Any, Callable


def time_samples(step: Callable[[], Any], samples: int, steps_per_sample: int) -> list[int]:
    clock, steps, times = time.perf_counter_ns, range(steps_per_sample), []
    for _ in range(samples):
        started = clock()
        for _ in steps:
            step()
        times.append(clock() - started)
    return times


def time_with_waits(step: Callable[[], Any], samples: int, steps_per_sample: int) -> tuple[list[int], list[int]]:
    """Each sample's time, and how much of it was spent waiting for a core."""
    clock, steps, times, waits = time.perf_counter_ns, range(steps_per_sample), [], []
    for _ in range(samples):
        opened, before, started = clock(), waited_for_a_core(), clock()
        for _ in steps:
            step()
        ended, after, closed = clock(), waited_for_a_core(), clock()
        times.append(ended - started)
        # Some of the wait may have fallen between the readings and the sample. Only what cannot have counts.
        waits.append(max(after - before - (started - opened) - (closed - ended), 0))
    return times, waits


@functools.lru_cache(maxsize=None)
def _scheduler_statistics() -> int:
    return os.open("/proc/thread-self/schedstat", os.O_RDONLY)


def waited_for_a_core() -> int:
    """Nanoseconds that this thread has been ready to run while another had its core."""
    try:
        return int(os.pread(_scheduler_statistics(), 128, 0).split()[1])
    except (OSError, IndexError):
        return 0
