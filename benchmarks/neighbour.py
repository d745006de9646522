"""A bursty neighbour: one process for each core, loading the processor or the memory at random times."""

import multiprocessing
import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

BURST_SECONDS = (0.05, 2.0)
MEMORY_BYTES = 128 * 2**20  # well past the last-level cache


def _disturb(seed: int, parent: int) -> None:
    chance, source, target = random.Random(seed), bytearray(b"x") * MEMORY_BYTES, bytearray(MEMORY_BYTES)
    while os.getppid() == parent:
        until, copies = time.monotonic() + chance.uniform(*BURST_SECONDS), chance.random() < 0.5
        while time.monotonic() < until:
            if copies:
                target[:] = source
        time.sleep(chance.uniform(*BURST_SECONDS))


@contextmanager
def neighbour() -> Iterator[None]:
    spawn = multiprocessing.get_context("spawn")
    processes = [spawn.Process(target=_disturb, args=(core, os.getpid())) for core in os.sched_getaffinity(0)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()
