"""Which row is set against which."""

from collections.abc import Sequence

from ortmatrix.records import RowKey


def choose_baselines(rows: Sequence[RowKey], named: str | None, across_drivers: bool) -> list[int]:
    """For each row of one workload and mode, the index of its baseline: its own, if it is one.

    Cells are compared only through the same driver, and drivers only on the same cell.
    """

    def baseline(index: int, row: RowKey) -> int:
        same_driver = [place for place, other in enumerate(rows) if other.driver == row.driver]
        same_provider = [place for place in same_driver if rows[place].provider == row.provider]
        first = next((place for place in [*same_provider, *same_driver] if rows[place].cell == named), same_provider[0])
        if first != index or not across_drivers:
            return first
        return next(
            place for place, other in enumerate(rows) if (other.cell, other.provider) == (row.cell, row.provider)
        )

    return [baseline(index, row) for index, row in enumerate(rows)]
