"""The cache: folders keyed by content, written beside and renamed, and locked across processes."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from ortmatrix.errors import PrerequisiteError
from ortmatrix.system.digests import digest_of
from ortmatrix.system.progress import say
from ortmatrix.system.secrets import redact

LABEL = ".ortmatrix-entry"  # its text describes the entry, and its time is the last use
PARTIAL = ".partial-"


def cache_root() -> Path:
    chosen = os.environ.get("ORTMATRIX_CACHE")
    return (Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("ortmatrix")).resolve()


def cache_folder(kind: str) -> Path:
    folder = cache_root() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        cure = "Set ORTMATRIX_CACHE to a folder that you can write to."
        raise PrerequisiteError(f"cannot write to the cache {folder.parent}: {error.strerror}", cure) from error
    return folder


def entry_path(kind: str, key: object) -> Path:
    return cache_root() / kind / digest_of(key)[:20]


def is_complete(path: Path) -> bool:
    return (path / LABEL).exists()


@contextmanager
def locked(path: Path, label: str) -> Iterator[None]:
    lock = FileLock(cache_folder(path.parent.name) / f"{path.name}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another ortmatrix that is working on {label}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached(kind: str, key: object, label: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, made at most once for each key."""
    return fill(entry_path(kind, key), label, make)


def fill(path: Path, label: str, make: Callable[[Path], object]) -> Path:
    if not is_complete(path):
        with locked(path, label):
            if not is_complete(path):
                _make_beside(path, label, make)
    with suppress(OSError):
        (path / LABEL).touch()
    return path


def _make_beside(path: Path, label: str, make: Callable[[Path], object]) -> None:
    for leftover in [path, *path.parent.glob(f"{path.name}{PARTIAL}*")]:
        shutil.rmtree(leftover, ignore_errors=True)
    partial = Path(tempfile.mkdtemp(prefix=f"{path.name}{PARTIAL}", dir=path.parent))
    try:
        partial.chmod(0o755)
        make(partial)
        (partial / LABEL).write_text(redact(label))
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def discard(path: Path) -> None:
    """Remove an entry, its label first, so that an interruption leaves nothing that looks whole."""
    (path / LABEL).unlink(missing_ok=True)
    shutil.rmtree(path, ignore_errors=True)


@dataclass(frozen=True)
class Entry:
    kind: str
    label: str
    path: Path
    bytes: int
    last_used: float


def entries() -> list[Entry]:
    """Everything that ortmatrix put in the cache, and nothing that someone else keeps there."""
    found = []
    for path in sorted(cache_root().glob("*/*/")):
        if is_complete(path):
            label, used = (path / LABEL).read_text(), (path / LABEL).stat().st_mtime
        elif PARTIAL in path.name:
            label, used = "unfinished", 0.0
        else:
            continue
        sizes = (os.lstat(Path(folder, name)).st_size for folder, _, names in os.walk(path) for name in names)
        found.append(Entry(path.parent.name, label, path, sum(sizes), used))
    return found
