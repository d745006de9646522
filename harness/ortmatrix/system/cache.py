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
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from ortmatrix.errors import PrerequisiteError, is_disk_full
from ortmatrix.system.digests import Seal, digest_of, require_unchanged, seal_of
from ortmatrix.system.files import reach_the_disk, write_file
from ortmatrix.system.progress import say, warn

LABEL = ".ortmatrix-entry"  # its text describes the entry, and its time is the last use
CONTENTS = ".ortmatrix-contents"  # the seal of each of its files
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
    """Whether the entry was finished, and each of its files still has the digest that it had then."""
    sealed = _read_seals(path)
    if sealed is None or not (path / LABEL).exists():
        return False
    try:
        found = {name: _seal_of(f"{path}/{name}", seal) for name, seal in sealed.items()}
    except OSError:
        return False
    if any(found[name].sha256 != seal.sha256 for name, seal in sealed.items()):
        return False
    if found != sealed:  # a restored cache has new stamps, and so has a file that uv has linked to again
        with suppress(OSError):
            write_file(path / CONTENTS, json.dumps(found))
    return True


def damaged_entry(file: Path) -> Path | None:
    """The entry that holds this file, if it is no longer as it was made."""
    root = cache_root()
    entry = next((folder for folder in file.parents if folder.parent.parent == root), None)
    return entry if entry and (entry / CONTENTS).exists() and not is_complete(entry) else None


def _read_seals(entry: Path) -> dict[str, Seal] | None:
    try:
        return {name: Seal(*seal) for name, seal in json.loads((entry / CONTENTS).read_bytes()).items()}
    except (OSError, ValueError, TypeError):
        return None


def _seal_of(path: str, earlier: Seal | None = None) -> Seal:
    """A link counts by its text: it may lead out of the entry, as to an environment's Python."""
    return Seal(os.readlink(path), None) if os.path.islink(path) else seal_of(path, earlier)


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


def made_from(kind: str, source: Path, sha256: str, make: Callable[[Path], object], *part: int) -> Path:
    """What `make` makes of a file, under that file's digest. The file may be the user's, who may be rebuilding it."""

    def checked(folder: Path) -> None:
        make(folder)
        require_unchanged({source: sha256})

    return cached(kind, (sha256, *part) if part else sha256, source.name, checked)


def working_folder(kind: str, key: object, label: str) -> Path:
    """A folder whose content changes, so that whoever uses it must cope with damage."""
    path = cache_folder(kind) / entry_path(kind, key).name
    path.mkdir(exist_ok=True)
    write_file(path / LABEL, label)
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
    if _read_seals(path):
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

    def written(path: str) -> tuple[str, Seal]:
        if not os.path.islink(path):
            reach_the_disk(path)
        return os.path.relpath(path, folder), _seal_of(path)

    with ThreadPoolExecutor(32) as pool:  # the file system writes at once what is waited for at once
        write_file(folder / CONTENTS, json.dumps(dict(pool.map(written, paths))))
    write_file(folder / LABEL, label)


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
