"""SHA-256 of values, files and folders."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ortmatrix.errors import CutOff

CLOCK_TICK_NS = 10**8  # two writes within this time may leave a file with the same times


class Seal(NamedTuple):
    """A file's digest. It holds for as long as the file has this stamp."""

    sha256: str
    stamp: str | None


_seals: dict[str, Seal] = {}


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def seal_of(path: str, earlier: Seal | None = None) -> Seal:
    """Reads the file only if it has been touched. No program can set the ctime back, so every write shows."""
    status = os.stat(path)
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    seal = next((each for each in (_seals.get(path), earlier) if each and each.stamp == stamp), None)
    if seal is None:
        is_fresh = abs(time.time_ns() - status.st_ctime_ns) < CLOCK_TICK_NS
        with open(path, "rb") as file:
            seal = Seal(hashlib.file_digest(file, "sha256").hexdigest(), None if is_fresh else stamp)
    _seals[path] = seal
    return seal


def file_digest(path: Path) -> str:
    return seal_of(str(path)).sha256


def require_unchanged(digests: Mapping[Path, str]) -> None:
    for path, sha256 in digests.items():
        if not os.path.isfile(path) or file_digest(path) != sha256:
            raise CutOff(f"{path.name} changed during the run", "Let whatever writes to it finish.")


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)


def folder_digest(folder: Path) -> str:
    return digest_of([(path.relative_to(folder), file_digest(path)) for path in files_in(folder)])


def bytes_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
