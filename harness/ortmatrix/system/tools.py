"""Runs other programs (pip, uv, git, apt) so that they end when ortmatrix does."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ortmatrix.errors import DISK_FULL_CURE, Failed, Skipped
from ortmatrix.system.secrets import redact

PR_SET_PDEATHSIG = 1


class ToolError(Failed):
    """A program ended with an error. `log` holds its output."""


def run_tool(
    command: Sequence[str | Path],
    doing: str,
    cure: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> str:
    """The program's standard output. `doing` completes "could not ..."."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env=os.environ | dict(env or {}),
            cwd=cwd,
            start_new_session=True,
            preexec_fn=(lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL)) if prctl else None,
        )
    except FileNotFoundError as error:
        raise Skipped(f"could not {doing}: {command[0]} is not installed", "Install it and run again.") from error
    with process:
        try:
            output, errors = process.communicate()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode == 0:
        return output
    log = redact(output + errors)
    if "No space left on device" in log:
        raise ToolError(f"could not {doing}: the disk is full", DISK_FULL_CURE, log)
    raise ToolError(f"could not {doing}: {_last_error(log) or f'exit status {process.returncode}'}", cure, log)


def _last_error(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if line.lower().startswith(("error", "fatal", "e:", "critical"))]
    return (errors or lines or [""])[-1][:400]
