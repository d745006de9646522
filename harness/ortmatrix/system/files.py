"""Writes files so that a reader, a full disk or a power cut finds the old one or the new one, never half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the other's place if all goes well."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name[:200]}.{os.getpid()}")
    try:
        yield partial
        if path.exists():
            shutil.copymode(path, partial)
        reach_the_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    with beside(path) as partial:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def copy_file(source: Path, path: Path) -> None:
    with beside(path) as partial:
        shutil.copyfile(source, partial)


def reach_the_disk(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
