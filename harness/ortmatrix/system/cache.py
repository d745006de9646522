"""The cache: folders keyed by content, written beside and renamed, and locked across processes."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from ortmatrix.errors import PrerequisiteError, is_disk_full
from ortmatrix.system.digests import digest_of
from ortmatrix.system.files import reach_the_disk, write_file
from ortmatrix.system.progress import say, warn
from ortmatrix.system.secrets import redact

LABEL = ".ortmatrix-entry"  # its text describes the entry, and its time is the last use
CONTENTS = ".ortmatrix-contents"  # the size of each of its files
PARTIAL = ".partial-"


def cache_root() -> Path:
    chosen = os.environ.get("ORTMATRIX_CACHE")
    return (Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("ortmatrix")).resolve()


def cache_folder(kind: str) -> Path:
    folder = cache_root() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
    except OSError as error:
        if is_disk_full(error):
            raise
        cure = "Set ORTMATRIX_CACHE to a folder that you can write to."
        raise PrerequisiteError(f"cannot write to the cache {folder.parent}: {error.strerror}", cure) from error
    return folder


def entry_path(kind: str, key: object) -> Path:
    return cache_root() / kind / digest_of(key)[:20]


def is_complete(path: Path) -> bool:
    """Whether the entry was finished, and still has each of its files at its size."""
    try:
        sizes = json.loads((path / CONTENTS).read_bytes())
        return (path / LABEL).exists() and all(
            os.lstat(f"{path}/{name}").st_size == size for name, size in sizes.items()
        )
    except (OSError, ValueError):
        return False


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


def working_folder(kind: str, key: object, label: str) -> Path:
    """A folder whose content changes, so that whoever uses it must cope with damage."""
    path = cache_folder(kind) / entry_path(kind, key).name
    path.mkdir(exist_ok=True)
    write_file(path / LABEL, redact(label))
    return path


def fill(path: Path, label: str, make: Callable[[Path], object]) -> Path:
    if not is_complete(path):
        with locked(path, label):
            if not is_complete(path):
                _make_beside(path, label, make)
    with suppress(OSError):
        (path / LABEL).touch()
    return path


def _make_beside(path: Path, label: str, make: Callable[[Path], object]) -> None:
    if (path / CONTENTS).exists():
        warn(f"The cached copy of {label} is damaged, and is made again.")
    for leftover in [path, *path.parent.glob(f"{path.name}{PARTIAL}*")]:
        discard(leftover)
    partial = Path(tempfile.mkdtemp(prefix=f"{path.name}{PARTIAL}", dir=path.parent))
    try:
        partial.chmod(0o755)
        make(partial)
        _seal(partial, label)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _seal(folder: Path, label: str) -> None:
    # Python writes its byte code when it likes.
    walked = ((inner, names) for inner, _, names in os.walk(folder) if os.path.basename(inner) != "__pycache__")
    paths = [os.path.join(inner, name) for inner, names in walked for name in names if name not in (LABEL, CONTENTS)]
    with ThreadPoolExecutor(32) as pool:  # the file system writes at once what is waited for at once
        list(pool.map(reach_the_disk, filterfalse(os.path.islink, paths)))
    write_file(folder / CONTENTS, json.dumps({os.path.relpath(each, folder): os.lstat(each).st_size for each in paths}))
    write_file(folder / LABEL, redact(label))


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
        if (path / LABEL).exists():
            label, used = (path / LABEL).read_text(errors="replace"), (path / LABEL).stat().st_mtime
        elif PARTIAL in path.name or (path / CONTENTS).exists():
            label, used = "unfinished", 0.0
        else:
            continue
        sizes = (os.lstat(Path(folder, name)).st_size for folder, _, names in os.walk(path) for name in names)
        found.append(Entry(path.parent.name, label, path, sum(sizes), used))
    return found
