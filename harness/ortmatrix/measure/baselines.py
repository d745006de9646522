"""Which row is set against which."""

from collections.abc import Sequence

from ortmatrix.records import RowKey


def driver_beneath(row: RowKey) -> str | None:
    """C# is a layer over the C API, and ORTModule one over PyTorch. Such a row shows what the layer changes."""
    if row.mode == "ortmodule":
        return "pytorch"
    return "c" if row.driver == "csharp" else None


def choose_baselines(rows: Sequence[RowKey], named: str | None, across_drivers: bool) -> list[int]:
    """For each row of one workload and mode, the index of its baseline: its own, if it is one.

    Cells are compared only through the same driver, and drivers only on the same cell.
    """

    def baseline(index: int, row: RowKey) -> int:
        same_cell = [at for at, other in enumerate(rows) if (other.cell, other.provider) == (row.cell, row.provider)]
        if beneath := driver_beneath(row):
            return next((place for place in same_cell if rows[place].driver == beneath), index)
        same_driver = [place for place, other in enumerate(rows) if other.driver == row.driver]
        same_provider = [place for place in same_driver if rows[place].provider == row.provider]
        first = next((place for place in [*same_provider, *same_driver] if rows[place].cell == named), same_provider[0])
        if first != index or not across_drivers:
            return first
        return next(place for place in same_cell if not driver_beneath(rows[place]))

    return [baseline(index, row) for index, row in enumerate(rows)]
