"""Binaries by the systems and processors that they were held against."""

from collections.abc import Iterator

from ortmatrix.records import CellRecord, RunsOn
from ortmatrix.report.tables.contents import MOST_CELL_COLUMNS
from ortmatrix.report.tables.table import State, Table, Tone
from ortmatrix.targets.systems import TARGETS
from ortmatrix.units import MISSING

_TONES: dict[str, Tone] = {"runs": "good", "differs": "bad", "fails": "bad", "unknown": "open"}


def _outcome(found: RunsOn | None) -> str:
    return State(found.outcome, _TONES[found.outcome]) if found else MISSING


def runs_on(cells: list[CellRecord]) -> Iterator[Table]:
    tried = [cell for cell in cells if cell.runs_on]
    names = sorted({name for cell in tried for name in cell.runs_on}, key=lambda name: [*TARGETS, name].index(name))
    for some in (tried[start : start + MOST_CELL_COLUMNS] for start in range(0, len(tried), MOST_CELL_COLUMNS)):
        rows = [[name, *(_outcome(cell.runs_on.get(name)) for cell in some)] for name in names]
        yield Table("Where it runs", ["on", *(cell.id for cell in some)], rows)
    reasons = [
        [cell.id, name, _outcome(found), found.how, found.reason]
        for cell in tried
        for name in names
        if (found := cell.runs_on.get(name)) and (found.outcome != "runs" or found.how != "read")
    ]
    yield Table("What was seen", ["cell", "on", "outcome", "how", "why"], reasons)
