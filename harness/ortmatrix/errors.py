"""Every error that ortmatrix reports, with its exit status."""

import difflib
import errno
from collections.abc import Iterable
from enum import IntEnum
from typing import ClassVar, Literal


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    NOTHING_MEASURED = 3
    PREREQUISITE = 4
    GATE = 5
    UNCHECKED = 6
    INTERRUPTED = 130


class OrtmatrixError(Exception):
    """Ends the command. Names the cause and, where there is one, the cure."""

    exit_status: ClassVar[Exit] = Exit.FAILED

    def __init__(self, cause: str, cure: str = "") -> None:
        super().__init__(cause, cure)
        self.cause, self.cure = cause, cure

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.cure}" if self.cure else self.cause


class InputError(OrtmatrixError):
    """Bad usage, a bad matrix or a bad input file."""

    exit_status = Exit.BAD_INPUT


class PrerequisiteError(OrtmatrixError):
    """The machine lacks something that the whole command needs."""

    exit_status = Exit.PREREQUISITE


class StatusError(OrtmatrixError):
    """Stops one cell or row. The run goes on, and the error travels to the report as its status."""

    status: ClassVar[Literal["unsupported", "skipped", "failed"]]
    resumable: ClassVar[bool] = False

    def __init__(self, cause: str, cure: str = "", log: str = "") -> None:
        super().__init__(cause, cure)
        self.log = log


class Unsupported(StatusError):
    """Impossible on any machine."""

    status = "unsupported"


class Skipped(StatusError):
    """Possible, but not on this machine or with these options."""

    status = "skipped"


class Failed(StatusError):
    """Should have worked, and did not."""

    status = "failed"


class CutOff(Failed):
    """The machine's fault, and not the binary's. A run that has one stays open."""

    resumable = True


def error_for(status: str) -> type[StatusError]:
    return next(kind for kind in (Unsupported, Skipped, Failed) if kind.status == status)


DISK_FULL_CURE = "Free some space (`ortmatrix cache prune`), or move the cache with ORTMATRIX_CACHE."


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def file_failure(error: OSError) -> Failed:
    return (
        Failed("the disk is full", DISK_FULL_CURE)
        if is_disk_full(error)
        else Failed(f"its files cannot be used: {error}")
    )


def suggest(typed: str, choices: Iterable[str]) -> str:
    """The cure for a name that is not among the choices."""
    names = list(choices)
    close = difflib.get_close_matches(typed.lower(), names, n=1)
    listed = f"Choose from: {', '.join(names[:20])}{', ...' if names[20:] else ''}."
    return f"Did you mean '{close[0]}'? {listed}" if close else listed
