"""Tables and sentences as lines of text, for a terminal or a file. Users' text stays text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ortmatrix.report.tables.table import State, Table, Tone
from ortmatrix.units import SYMBOL

WIDTH = 100  # where no terminal says
LONGEST_WORD, GAP = 40, 2  # in a table
STYLES: dict[Tone, str] = {"bad": "bold red", "good": "green", "even": "", "open": "yellow", "none": "dim"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_GLUE = "\ue001"  # stands for a space at which no line may break
_UNBROKEN = re.compile(rf"`[^`]+`|(?<=\d) (?={SYMBOL})")


def plain(text: str, style: str = "") -> Text:
    """No markup, no escape codes."""
    return Text(_CONTROL.sub("?", text), style)


def _widest(texts: Iterable[str]) -> int:
    return max(map(cell_len, texts), default=0)


def _glued(text: str) -> str:
    return _UNBROKEN.sub(lambda found: found[0].replace(" ", _GLUE), text)


@dataclass(frozen=True)
class Page:
    console: Console
    wraps: bool = True  # else a sentence stays one line, which a log can be searched for

    def sentence(self, text: str, style: str = "", mark: str = "") -> list[str]:
        """A command, a path or a number is never broken."""
        wrapper = textwrap.TextWrapper(
            self.console.width, mark, " " * len(mark), break_long_words=False, break_on_hyphens=False
        )
        lines = wrapper.wrap(_glued(text)) if self.wraps else [mark + text]
        return [each for line in lines for each in self._drawn(plain(line, style), soft_wrap=True)]

    def finding(self, text: str, is_alert: bool) -> list[str]:
        return self.sentence(text, STYLES["bad"], "! ") if is_alert else self.sentence(text, mark="- ")

    def table(self, table: Table) -> list[str]:
        """One that is too wide is shown in parts, each with the columns that name its rows."""
        columns = [[_glued(row[at]) for row in table.rows] for at in range(len(table.header))]
        least = [
            max(
                min(_widest(re.split(r"\s", " ".join([name, *cells]))), LONGEST_WORD),
                _widest(cells) * (at in table.numeric),
            )
            for at, (name, cells) in enumerate(zip(table.header, columns, strict=True))
        ]
        names = list(range(min(*table.numeric, 2, len(columns)) if table.numeric else 1))
        parts = [list(names)]
        for at in range(len(names), len(columns)):
            if parts[-1] != names and sum(least[each] + GAP for each in (*parts[-1], at)) - GAP > self.console.width:
                parts.append(list(names))
            parts[-1].append(at)
        lines = (
            [line for part in parts for line in self._part(table, {at: least[at] for at in part})] if table.rows else []
        )
        title = self.sentence(table.title, "bold") if table.title and lines else []
        return [*title, *lines, *(line for note in table.notes for line in self.sentence(note, "dim"))]

    def _part(self, table: Table, widths: dict[int, int]) -> list[str]:
        wanted = {at: _widest(row[at] for row in (table.header, *table.rows)) for at in widths}
        for at in sorted(widths, key=lambda at: wanted[at] - widths[at]):  # so that the fewest columns wrap
            widths[at] += max(
                min(wanted[at] - widths[at], self.console.width + GAP - sum(each + GAP for each in widths.values())), 0
            )
        drawn = rich.table.Table(box=None, pad_edge=False, header_style="dim")
        for at, width in widths.items():
            drawn.add_column(
                plain(table.header[at]),
                justify="right" if at in table.numeric else "left",
                overflow="fold",
                width=width,
            )
        for cells in ([row[at] for at in widths] for row in table.rows):
            drawn.add_row(
                *(plain(_glued(each), STYLES[each.tone] if isinstance(each, State) else "") for each in cells)
            )
        return self._drawn(drawn, width=sum(each + GAP for each in widths.values()))

    def height(self, lines: Sequence[str]) -> int:
        return sum(-(-max(Text.from_ansi(line).cell_len, 1) // self.console.width) for line in lines)

    def _drawn(self, what: Text | rich.table.Table, width: int | None = None, soft_wrap: bool = False) -> list[str]:
        usual, self.console.width = self.console.width, width or self.console.width
        with self.console.capture() as captured:
            self.console.print(what, soft_wrap=soft_wrap)
        self.console.width = usual
        return [line.rstrip().replace(_GLUE, " ") for line in captured.get().removesuffix("\n").split("\n")]
