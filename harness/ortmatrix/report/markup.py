"""In our sentences, backticks enclose a command or a key. In a user's name, they are text."""

import re
from collections.abc import Iterable, Iterator

from ortmatrix.analysis.result import Summary

_STAND_IN = "\ue000"


def users_names(summary: Summary) -> list[str]:
    names = {*(cell.id for cell in summary.cells), *(each.name for each in summary.workloads)}
    return sorted((name for name in names if "`" in name), key=len, reverse=True)


def pieces(text: str, names: Iterable[str] = ()) -> Iterator[tuple[str, bool]]:
    """Each part of the text, and whether it is code."""
    for name in names:
        text = text.replace(name, name.replace("`", _STAND_IN))
    for index, piece in enumerate(re.split(r"`([^`]+)`", text)):
        yield piece.replace(_STAND_IN, "`"), bool(index % 2)
