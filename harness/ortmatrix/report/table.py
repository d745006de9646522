"""A table of plain text."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: tuple[int, ...] = ()  # columns that are aligned right
    notes: list[str] = field(default_factory=list)
