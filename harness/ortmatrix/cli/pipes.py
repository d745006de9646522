"""Output that cannot be written stops only the printing. A reader that goes away, as `head` does, is no fault."""

import io
import os
import sys
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    fault: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)
        except OSError as error:
            self.fault = error
            return len(data)


def _forgiving(stream: TextIO | None) -> tuple[TextIO, _Forgiving]:
    # Python gives None for a stream that the shell has closed. Writing to this one fails too.
    raw = _Forgiving(stream.fileno() if stream else os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(raw), encoding, "replace", line_buffering=True), raw


class Streams:
    """Takes the place of standard output and standard error."""

    def __init__(self) -> None:
        (sys.stdout, self._output), (sys.stderr, _) = _forgiving(sys.stdout), _forgiving(sys.stderr)

    def output_fault(self) -> OSError | None:
        sys.stdout.flush()
        return self._output.fault
