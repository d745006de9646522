"""Copies of a worker that has not loaded the runtime yet. They start far sooner than a new interpreter."""

from __future__ import annotations

import ctypes
import mmap
import os
import select
import signal
from typing import Callable, Iterator

PR_SET_PDEATHSIG = 1


def fork(channel: int, new_channel: int, output: int, folder: str, serve: Callable[[], None]) -> int:
    """Gives the copy's id. Its parent ends at once, which makes it the supervisor's child like any other worker."""
    reading, writing = os.pipe()
    parent = os.fork()
    if parent == 0:
        _leave_a_copy(writing)
        os.dup2(new_channel, channel, inheritable=False)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for descriptor in (reading, writing, new_channel, output):
            os.close(descriptor)
        _settle(channel, folder)
        _scatter_and(serve)
        raise SystemExit
    for descriptor in (writing, new_channel, output):
        os.close(descriptor)
    os.waitpid(parent, 0)
    with open(reading) as told:
        return int(told.read())


def _leave_a_copy(tell: int) -> None:
    """Returns only in the copy, which leads a process group as every worker does."""
    copy = None
    try:
        os.setsid()
        copy = os.fork()
        if copy:
            os.setpgid(copy, copy)
            os.write(tell, str(copy).encode())
    finally:
        if copy != 0:
            os._exit(0)


def _settle(channel: int, folder: str) -> None:
    os.chdir(folder)
    os.environ.update(HOME=folder, TMPDIR=folder)
    select.select([channel], [], [])  # by the first request, its parent is the supervisor
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _scatter_and(serve: Callable[[], None]) -> None:
    """The kernel gives each new process a layout of its own. A copy draws its own, or all would share one bias."""
    heap_pages, mapped_pages, frames = memoryview(os.urandom(6)).cast("H")
    ctypes.CDLL(None).sbrk(ctypes.c_ssize_t(heap_pages % 512 * mmap.PAGESIZE))
    with mmap.mmap(-1, (8192 + mapped_pages % 8192) * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE, prot=0):
        _deeper(frames % 256, serve)


def _deeper(frames: int, serve: Callable[[], None]) -> None:
    """Each `map` takes a frame of the machine's stack, and none of Python's.

    Python keeps its own frames in chunks. A step that began at the end of one would map and unmap the next every time.
    """
    calls: Iterator[object] = iter(serve, None)
    for _ in range(frames):
        calls = map(id, calls)
    next(calls, None)
