"""A reader that goes away, as `head` does, stops only the printing."""

import io
import sys
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    failed = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Any other error is raised once, and not again when Python flushes at exit.
            first, self.failed = not self.failed, True
            if first and not isinstance(error, BrokenPipeError):
                raise
            return len(data)


def _forgiving(stream: TextIO) -> TextIO:
    raw = _Forgiving(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(raw), stream.encoding, "replace", line_buffering=True)


def outlast_closed_pipes() -> None:
    sys.stdout, sys.stderr = _forgiving(sys.stdout), _forgiving(sys.stderr)
