"""Results go to standard output; progress and errors go to standard error."""

import json
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from rich.console import Console

from ortmatrix.report.tables.table import Table
from ortmatrix.report.text import WIDTH, Page, plain
from ortmatrix.system.progress import LOGGER

LOG_TICK_SECONDS = 30  # how often a passing line is kept where standard error is a file


def _has_a_width(stream: TextIO) -> bool:
    return stream.isatty() or os.environ.get("COLUMNS", "").isdecimal()


def _console(stderr: bool = False) -> Console:
    return Console(
        stderr=stderr, width=None if _has_a_width(sys.stderr if stderr else sys.stdout) else WIDTH, highlight=False
    )


def page() -> Page:
    return Page(_console(), wraps=_has_a_width(sys.stdout))


def show_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def show(text: str = "", style: str = "") -> None:
    """One line, unbroken, so that a command or path in it can be copied."""
    _console().print(plain(text, style), soft_wrap=True)


def show_table(table: Table) -> None:
    show_lines(["", *page().table(table)] if table.rows else page().table(table))


def show_json(data: str | dict[str, Any]) -> None:
    print(json.dumps(json.loads(data) if isinstance(data, str) else data, indent=2))


def tell(message: str, style: str = "") -> None:
    _console(stderr=True).print(plain(message, style), soft_wrap=True)


def complain(message: str) -> None:
    tell(f"ortmatrix: {message}", "bold red")


class _Progress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.passing, self.last_line = False, time.monotonic()

    def clear(self) -> None:
        if self.passing:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
            self.passing = False

    def emit(self, record: logging.LogRecord) -> None:
        transient, message = getattr(record, "transient", False), record.getMessage()
        self.clear()
        if transient and sys.stderr.isatty():
            sys.stderr.write(plain(message).plain[: _console(stderr=True).width - 1])
            sys.stderr.flush()
            self.passing = True
        elif not transient or time.monotonic() - self.last_line > LOG_TICK_SECONDS:
            tell(message, "yellow" if record.levelno >= logging.WARNING else "")
            self.last_line = time.monotonic()


_PROGRESS = _Progress()


def end_progress() -> None:
    _PROGRESS.clear()


@contextmanager
def show_progress() -> Iterator[None]:
    LOGGER.addHandler(_PROGRESS)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        end_progress()
        LOGGER.removeHandler(_PROGRESS)
