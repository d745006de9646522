"""A table of plain text."""

from dataclasses import dataclass, field
from typing import Literal, Self

from ortmatrix.units import MISSING

Tone = Literal["bad", "good", "even", "open", "none"]
_TONES: dict[Tone, tuple[str, ...]] = {
    "bad": ("fail", "failed", "missing", "unfinished", "slower", "worse", "bigger", "differ"),
    "good": ("pass", "ok", "finished", "faster", "better", "smaller", "yes"),
    "even": ("same", "lasting", "inference only"),
    "open": ("unchecked", "inconclusive", "skipped", "unconfirmed"),
}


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


class State(str):
    """Text that shows a status, a verdict or an outcome, and so has a tone."""

    tone: Tone

    def __new__(cls, text: str, tone: Tone) -> Self:
        state = super().__new__(cls, text)
        state.tone = tone
        return state


def state(code: str, text: str | None = None) -> State:
    """`code` is a value of the JSON, and `text` what is shown in its place."""
    return State(code if text is None else text, next((tone for tone in _TONES if code in _TONES[tone]), "none"))
