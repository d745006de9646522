"""Results go to standard output; progress and errors go to standard error."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from ortmatrix.report.tables.table import State, Table, Tone
from ortmatrix.system.progress import LOGGER

PIPED_WIDTH = 120
NAME_SHARE = 0.2  # of a line
LOG_TICK_SECONDS = 30  # how often a passing line is kept where standard error is a file
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
STYLES: dict[Tone, str] = {"bad": "bold red", "good": "green", "even": "", "open": "yellow", "none": "dim"}


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, width=None if stream.isatty() else PIPED_WIDTH, highlight=False)


def _text(text: str, style: str = "") -> Text:
    """Users' text stays text: no markup, no escape codes."""
    return Text(_CONTROL.sub("?", text), style)


def show(text: str = "", style: str = "") -> None:
    """One line, unbroken, so that a command or path in it can be copied."""
    _console().print(_text(text, style), soft_wrap=True)


def show_findings(title: str, items: Sequence[tuple[str, bool]]) -> None:
    grid = rich.table.Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for text, is_alert in items:
        style = STYLES["bad"] if is_alert else ""
        grid.add_row(_text("!" if style else "-", style), _text(text, style))
    if items:
        show(f"\n{title}", "bold")
        _print_trimmed(grid)


def show_table(table: Table) -> None:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.header):
        numeric, widest = index in table.numeric, max((len(row[index]) for row in table.rows), default=0)
        # A cell's name has no space to break at, so the other columns give way first.
        whole = name == "cell" and widest <= _console().width * NAME_SHARE
        drawn.add_column(_text(name), justify="right" if numeric else "left", overflow="fold", no_wrap=whole)
    for row in table.rows:
        drawn.add_row(*(_text(cell, STYLES[cell.tone] if isinstance(cell, State) else "") for cell in row))
    if table.rows:
        show(f"\n{table.title}", "bold")
        _print_trimmed(drawn)
    for note in table.notes:
        show(note, "dim")


def _print_trimmed(drawn: rich.table.Table) -> None:
    console = _console()
    with console.capture() as captured:
        console.print(drawn)
    sys.stdout.write(re.sub(r" +$", "", captured.get(), flags=re.M))


def show_json(data: str | dict[str, Any]) -> None:
    print(json.dumps(json.loads(data) if isinstance(data, str) else data, indent=2))


def tell(message: str, style: str = "") -> None:
    _console(stderr=True).print(_text(message, style), soft_wrap=True)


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
            sys.stderr.write(_text(message).plain[: _console(stderr=True).width - 1])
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
