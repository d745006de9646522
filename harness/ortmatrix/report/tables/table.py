"""A table of plain text."""

from dataclasses import dataclass, field

from ortmatrix.units import MISSING


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: tuple[int, ...] = ()  # columns that are aligned right
    notes: list[str] = field(default_factory=list)

    def without_empty_columns(self) -> "Table":
        kept = [at for at in range(len(self.header)) if any(row[at] not in ("", MISSING) for row in self.rows)]
        header, *rows = ([row[at] for at in kept] for row in (self.header, *self.rows))
        return Table(self.title, header, rows, tuple(kept.index(at) for at in self.numeric if at in kept), self.notes)
