"""Writes files so that a reader, a full disk or a power cut finds the old one or the new one, never half of one."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ortmatrix.errors import InputError


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the other's place if all goes well. A link there is replaced, not followed."""
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}")
    try:
        yield partial
        if path.is_file() and not path.is_symlink():
            shutil.copymode(path, partial)
        reach_the_disk(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def together(folder: Path) -> Iterator[Path]:
    """An empty folder to fill. Only when all of it is on the disk does it move into the other, links last."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".ortmatrix-", dir=folder) as staged:
        yield Path(staged)
        written = [path for path in sorted(Path(staged).rglob("*")) if path.is_symlink() or path.is_file()]
        moves = {path: folder / path.relative_to(staged) for path in sorted(written, key=Path.is_symlink)}
        for path, target in moves.items():
            _make_room(target, folder)
            if not path.is_symlink():
                reach_the_disk(path)
        for path, target in moves.items():
            path.replace(target)


def _make_room(target: Path, folder: Path) -> None:
    cure = "Move it away, or name another folder."
    for parent in (folder / each for each in target.relative_to(folder).parents[:-1]):
        if parent.is_symlink() or parent.is_file():
            raise InputError(f"{parent} is a link or a file, where a folder is to be written", cure)
    if target.is_dir() and not target.is_symlink():
        raise InputError(f"{target} is a folder, where a file is to be written", cure)
    target.parent.mkdir(parents=True, exist_ok=True)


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
