"""A folder that lives as long as one command. Its lock tells later commands whether the owner is alive."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ortmatrix.system.cache import cache_folder

OWNER_LOCK = "owner.lock"
USED_CONTAINERS = "containers"  # a file that stays until the engine has removed the owner's containers


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = cache_folder("scratch") / uuid.uuid4().hex[:12]
    lock = FileLock(folder / OWNER_LOCK)
    with _census_lock():
        folder.mkdir(mode=0o700)
        lock.acquire()
    try:
        yield folder
    finally:
        if not (folder / USED_CONTAINERS).exists():
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def census() -> tuple[list[Path], list[Path]]:
    """The scratch folders of commands that are running, and of those that were killed."""
    living, abandoned = [], []
    with _census_lock():
        for folder in cache_folder("scratch").glob("*/"):
            try:
                with FileLock(folder / OWNER_LOCK, blocking=False):
                    abandoned.append(folder)
            except (Timeout, OSError):
                living.append(folder)
    return living, abandoned


def _census_lock() -> FileLock:
    return FileLock(cache_folder("scratch") / "census.lock")
