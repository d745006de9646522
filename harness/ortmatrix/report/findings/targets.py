"""Findings about where binaries run."""

from collections import defaultdict
from collections.abc import Iterator

from ortmatrix.analysis.result import Summary
from ortmatrix.records import CellRecord
from ortmatrix.units import listed

_VERBS = {
    "fails": "does not run on",
    "differs": "gives other answers on",
    "unknown": "is not known to run on",
    "runs": "runs on",
}


def _with_reasons(summary: Summary, *outcomes: str) -> Iterator[str]:
    for cell, outcome in ((cell, outcome) for cell in summary.cells for outcome in outcomes):
        alike: dict[str, list[str]] = defaultdict(list)
        for name in _names(cell, outcome):
            alike[cell.runs_on[name].reason].append(name)
        yield from (f"{cell.id} {_VERBS[outcome]} {listed(names)}: {reason}." for reason, names in alike.items())


def _names(cell: CellRecord, outcome: str) -> list[str]:
    return [name for name, each in cell.runs_on.items() if each.outcome == outcome]


def does_not_run(summary: Summary) -> Iterator[str]:
    return _with_reasons(summary, "fails", "differs")


def may_not_run(summary: Summary) -> Iterator[str]:
    return _with_reasons(summary, "unknown")


def runs(summary: Summary) -> Iterator[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for cell in (cell for cell in summary.cells if _names(cell, "runs")):
        alike[listed(_names(cell, "runs"), 20)].append(cell.id)
    return (f"{listed(ids)} {'run' if ids[1:] else 'runs'} on {names}." for names, ids in alike.items())


def in_short(summary: Summary) -> list[str]:
    """Clauses: the worst outcome, and who has it."""
    for outcome, verb in _VERBS.items():
        if cells := [cell for cell in summary.cells if _names(cell, outcome)]:
            others = [f"so {'do' if cells[2:] else 'does'} {listed([each.id for each in cells[1:]], 3)}"]
            more = [f"{len(cells) - 1} more {'have' if cells[2:] else 'has'} such a target"]
            said = f"{cells[0].id} {verb} {listed(_names(cells[0], outcome), 4)}"
            return [said, *([] if not cells[1:] else others if outcome == "runs" else more)]
    return []
