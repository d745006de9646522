"""How what this package makes is kept in the cache."""

import functools
from pathlib import Path
from typing import Any

from ortmatrix.system.cache import cached
from ortmatrix.system.digests import bytes_digest, digest_of, folder_digest
from ortmatrix.system.shipped import WORKER_FOLDER
from ortmatrix.worker.arrays import to_array, to_value
from ortmatrix.worker.values import read_values, write_values


@functools.cache
def code_digest() -> str:
    """What this package makes is cached until its code, or the worker's, changes."""
    return digest_of(folder_digest(Path(__file__).parent), folder_digest(WORKER_FOLDER))


def store_arrays(arrays: dict[str, Any], label: str) -> Path:
    values = {name: to_value(array) for name, array in arrays.items()}
    key = [(name, {**value, "data": bytes_digest(value.get("data", b""))}) for name, value in values.items()]
    return cached("inputs", key, label, lambda folder: write_values(str(folder / "values"), values)) / "values"


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    write_values(str(path), {name: to_value(array) for name, array in arrays.items()})


def read_arrays(path: Path) -> dict[str, Any]:
    return {name: to_array(value) for name, value in read_values(str(path)).items()}
