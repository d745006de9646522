"""Appends to a run as its results arrive."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ortmatrix.errors import OrtmatrixError, PrerequisiteError, is_disk_full
from ortmatrix.records import AnyRecord, RunRecord, SetRecord
from ortmatrix.store.reader import RUN_FILE, read_run
from ortmatrix.system.digests import digest_of
from ortmatrix.system.files import write_file
from ortmatrix.system.private_paths import without_home, without_private_paths
from ortmatrix.system.secrets import redact

# The fields that are only read. Any other may be a name, which has to stay the same from any folder.
_PROSE = {"reason", "notes", "warnings", "evidence", "refusal", "source", "model"}


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns the ways in which a results folder refuses into messages with a cure."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            cure = "Free some space and run again. What was there is kept."
            raise OrtmatrixError(f"the disk that holds {folder} is full", cure) from error
        cure = "Make it a folder that you can write to, or name another with --results or --out."
        raise PrerequisiteError(f"cannot write to {folder}: {error.strerror}", cure) from error


def check_writable(folder: Path) -> None:
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def save_log(folder: Path, name: str, text: str) -> str:
    """The log's path within the folder."""
    path = f"logs/{re.sub(r'[^A-Za-z0-9.@+-]+', '_', name)[-80:].lstrip('.-')}-{digest_of(name)[:6]}.log"
    with writing_to(folder):
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        write_file(folder / path, without_private_paths(redact(text)))
    return path


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def _line(record: AnyRecord) -> bytes:
    return to_json(_publishable(record.model_dump(mode="json")), inf_nan_mode="null")


def _publishable(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _publishable(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_publishable(each, field) for each in value]
    if isinstance(value, str):
        return without_private_paths(value) if field in _PROSE else without_home(value)
    return value


class RunWriter:
    """Holds a lock on the run for as long as it is open, so that no other command resumes it."""

    def __init__(self, folder: Path) -> None:
        """Raises BlockingIOError where another command is writing the run."""
        import fcntl  # not on Windows, where results are only read and merged

        self.folder = folder
        with writing_to(folder):
            self.file = (folder / RUN_FILE).open("a+b", buffering=0)
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.file.close()
            raise

    @classmethod
    def create(cls, results: Path, header: RunRecord) -> "RunWriter":
        # The folder gets its name only once its first line is whole.
        partial = results / f".{header.id}"
        with writing_to(results):
            partial.mkdir(parents=True)
            writer = cls(partial)
            writer.append(header)
            writer.folder = partial.rename(results / header.id)
        return writer

    def drop_torn_line(self) -> None:
        with writing_to(self.folder), (self.folder / RUN_FILE).open("rb") as file:
            self.file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def append(self, record: AnyRecord) -> None:
        line = memoryview(_line(record) + b"\n")
        with writing_to(self.folder):
            while line:
                line = line[self.file.write(line) :]
            if not isinstance(record, SetRecord):  # the comparison's record takes its sets to the disk too
                os.fsync(self.file.fileno())

    def save_log(self, name: str, text: str) -> str:
        return save_log(self.folder, name, text)

    def discard(self) -> None:
        """For a request that turned out to be bad usage. A run that has measured anything stays."""
        if not read_run(self.folder).comparisons:
            shutil.rmtree(self.folder)

    def close(self) -> None:
        self.file.close()
