"""Clocks around steps."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import time
from typing import Any, Callable, NamedTuple


class Samples(NamedTuple):
    """In nanoseconds."""

    times: list[int]
    waits: list[int]  # of each, while another process had the core
    own_waits: int  # of all, while another thread of this process had it
    cpu: int  # of all threads


def time_samples(step: Callable[[], Any], samples: int, steps_per_sample: int) -> list[int]:
    clock, steps, times = time.perf_counter_ns, range(steps_per_sample), []
    for _ in range(samples):
        started = clock()
        for _ in steps:
            step()
        times.append(clock() - started)
    return times


def time_with_waits(
    step: Callable[[], Any], samples: int, steps_per_sample: int, look: Callable[[Any, int], None] | None = None
) -> Samples:
    """`look` gets what each sample's last step returned, and the sample's time."""
    clock, steps, own_use = time.perf_counter_ns, range(steps_per_sample - 1), _use_by_own_threads()
    times, waits, own_waits, cpu = [], [], 0, -time.process_time_ns()
    for _ in range(samples):
        used, opened, before, started = own_use(), clock(), waited_for_a_core(), clock()
        for _ in steps:
            step()
        result = step()
        ended, after, closed, used = clock(), waited_for_a_core(), clock(), own_use() - used
        if look:
            looking = time.thread_time_ns()
            look(result, ended - started)
            cpu -= time.thread_time_ns() - looking
        freeing = time.thread_time_ns() if ended - started > 1e6 else 0  # a shorter step would feel this clock
        del result  # a program pays for that too
        times.append(ended - started + (freeing and time.thread_time_ns() - freeing))
        # Some of the wait may have fallen between the readings and the sample. Only what cannot have counts.
        waited = max(after - before - (started - opened) - (closed - ended), 0)
        own = min(max(used, 0), waited)
        waits.append(waited - own)
        own_waits += own
    return Samples(times, waits, own_waits, cpu + time.process_time_ns())


def _use_by_own_threads() -> Callable[[], int]:
    """A clock of the time that this process's other threads spend on this thread's cores."""
    others = [int(name) for name in os.listdir("/proc/self/task") if int(name) != threading.get_native_id()]
    cores, sharing = os.sched_getaffinity(0), []
    for thread in others:
        with contextlib.suppress(OSError):  # it has ended
            sharing += [thread] if cores & os.sched_getaffinity(thread) else []
    if sharing == others:  # this also counts a thread that begins and ends within a step
        return lambda: time.process_time_ns() - time.thread_time_ns()
    return lambda: sum(map(_time_on_a_core, sharing))


def _time_on_a_core(thread: int) -> int:
    with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/schedstat") as file:
        return int(file.read().split()[0])
    return 0


@functools.lru_cache(maxsize=None)
def _scheduler_statistics() -> int:
    return os.open("/proc/thread-self/schedstat", os.O_RDONLY)


def waited_for_a_core() -> int:
    """Nanoseconds that this thread has been ready to run while another had its core."""
    try:
        return int(os.pread(_scheduler_statistics(), 128, 0).split()[1])
    except (OSError, IndexError):
        return 0
