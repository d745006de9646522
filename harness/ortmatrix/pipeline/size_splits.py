"""Splits each difference in size by operator and by symbol, where both binaries have their symbols."""

from collections import Counter
from collections.abc import Sequence

import cxxfilt

from ortmatrix.analysis.contents.sizes import largest_parts, size_changes
from ortmatrix.binaries.symbols import symbols_of
from ortmatrix.measure.inspected import Inspected
from ortmatrix.records import CellRecord, SizeSplit

MOST_PARTS, LONGEST_NAME = 12, 100
NO_OPERATOR = "code that is no single operator's"


def add_size_splits(cells: Sequence[Inspected], against_first: bool) -> list[CellRecord]:
    """Gives the records that it has changed."""
    binaries, changed = {cell.record.id: cell.binary for cell in cells}, []
    for change in size_changes([cell.record for cell in cells], against_first):
        sides = filter(None, (binaries[each.id] for each in (change.cell, change.baseline)))
        files = [(each, each.library if change.basis == "library" and each.library else each.main) for each in sides]
        tables = list(filter(None, (symbols_of(*each) for each in files))) if change.added else []
        if len(tables) == 2:
            by_operator, by_symbol = Counter[str](), Counter[str]()
            for sign, table in zip((1, -1), tables, strict=True):
                for name, (size, operator) in table.items():
                    by_operator[operator] += sign * size
                    by_symbol[name] += sign * size
            del by_operator[""]
            operators = largest_parts(_ranked(by_operator), MOST_PARTS, "other operators")
            largest = [(name, size) for name, size in _ranked(by_symbol).items() if not name.startswith(".")]
            symbols = Counter[str]()
            for name, size in largest[:MOST_PARTS]:
                symbols[_readable(name)] += size
            change.cell.size_split = SizeSplit(
                baseline=change.baseline.id,
                by_operator=operators | {NO_OPERATOR: change.added - sum(operators.values())},
                by_symbol={**symbols, "the rest": change.added - sum(symbols.values())},
            )
            changed.append(change.cell)
    return changed


def _ranked(sizes: Counter[str]) -> dict[str, int]:
    return {name: size for name, size in sorted(sizes.items(), key=lambda item: (-abs(item[1]), item[0])) if size}


def _readable(symbol: str) -> str:
    try:
        name: str = cxxfilt.demangle(symbol).replace("onnxruntime::", "")
    except cxxfilt.InvalidName:
        name = symbol
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"
