"""SHA-256 of values, files and folders."""

import hashlib
import json
from pathlib import Path


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)


def folder_digest(folder: Path) -> str:
    return digest_of([(path.relative_to(folder), file_digest(path)) for path in files_in(folder)])


def bytes_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
