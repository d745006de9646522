"""What each build of `ortmatrix shrink` saves and costs, and which of them to ship."""

from dataclasses import dataclass
from statistics import geometric_mean

from ortmatrix.analysis.result import Result, Summary
from ortmatrix.plan.small_builds import FULL
from ortmatrix.records import CellRecord

SLOWER_AT_MOST = 1.1  # beyond this, the report offers a faster build too


@dataclass(frozen=True)
class SmallBuild:
    cell: CellRecord
    rows: list[Result]
    lost_targets: list[str]  # of --on, those on which it fares worse than the full build

    @property
    def bytes(self) -> int | None:
        """All that must be shipped."""
        size = self.cell.size
        return (size.library_bytes or 0) + (size.dependency_bytes or 0) if size else None

    @property
    def stopped_by(self) -> CellRecord | Result | None:
        unrun = (row for row in self.rows if row.status != "ok" and row.checked_on != "emulator")
        return self.cell if self.cell.status != "ok" else next(unrun, None)

    @property
    def is_right(self) -> bool:
        """It ran every model, and gave the full build's answers."""
        agrees = self.cell.id == FULL or all((row.baseline, row.outputs) == (FULL, "agree") for row in self.rows)
        return bool(self.rows) and not self.stopped_by and agrees and not self.lost_targets

    @property
    def time_ratio(self) -> float | None:
        ratios = [row.time_ratio for row in self.rows if row.time_ratio and row.baseline == FULL]
        return geometric_mean(ratios) if ratios else None


def small_builds(summary: Summary) -> list[SmallBuild]:
    full = summary.cells[0].runs_on
    return [
        SmallBuild(
            cell,
            [row for row in summary.results if row.cell == cell.id],
            [name for name, each in cell.runs_on.items() if each.gravity > full.get(name, each).gravity],
        )
        for cell in summary.cells
    ]


def smallest_right(builds: list[SmallBuild], slower_at_most: float | None = None) -> SmallBuild | None:
    fast = (each for each in builds if not slower_at_most or (each.time_ratio or 1) <= slower_at_most)
    return min((each for each in fast if each.is_right), key=lambda each: each.bytes or 0, default=None)
