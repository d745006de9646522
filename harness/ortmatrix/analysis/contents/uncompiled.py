"""The cells that have no binary until they are compiled, and what compiling them would take."""

import shlex
from dataclasses import dataclass

from ortmatrix.records import CellRecord


@dataclass(frozen=True)
class Uncompiled:
    cells: list[CellRecord]
    command: str
    seconds: float
    at_least: bool


def uncompiled(cells: list[CellRecord]) -> Uncompiled | None:
    waiting = [cell for cell in cells if cell.to_compile]
    estimates = [cell.to_compile for cell in cells if cell.to_compile]
    if not waiting:
        return None
    parts = {part: seconds for each in estimates for part, seconds in each.seconds.items()}
    only = shlex.join(word for glob in _globs(waiting, cells) for word in ("--only", glob))
    return Uncompiled(
        waiting, f"{estimates[0].command} {only}", sum(parts.values()), any(each.at_least for each in estimates)
    )


def _globs(waiting: list[CellRecord], cells: list[CellRecord]) -> list[str]:
    """Few words that select just these cells."""
    globs, left = [], {cell.id for cell in waiting}
    for provider in dict.fromkeys(cell.provider for cell in waiting):
        column = {cell.id for cell in cells if cell.id.partition("@")[0].endswith(f"-{provider}")}
        if len(column) > 1 and column <= left:
            globs.append(f"*-{provider}")
            left -= column
    return [*(cell.id for cell in waiting if cell.id in left), *globs]
