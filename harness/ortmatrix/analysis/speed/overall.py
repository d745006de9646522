"""One side of a pair against the other, over all workloads and modes."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from ortmatrix.analysis.result import OverallResult, Result
from ortmatrix.records import RowKey, Variant
from ortmatrix.stats.estimate import NARROWEST_HALF_WIDTH, Verdict, half_width, interval_around, verdict_on


@dataclass(frozen=True)
class Overall:
    all_rows: list[Result]

    @property
    def first(self) -> Result:
        """It names the two sides."""
        return self.all_rows[0]

    @property
    def rows(self) -> list[Result]:
        """Those that count."""
        return [row for row in self.all_rows if not row.has_wrong_outputs]

    @property
    def differing(self) -> int:
        return len(self.all_rows) - len(self.rows)

    @property
    def unchecked(self) -> int:
        return sum(row.outputs is None for row in self.rows)

    @property
    def ratio(self) -> float | None:
        return geometric_mean([row.time_ratio or math.nan for row in self.rows]) if self.rows else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Each row was timed in processes of its own, so their errors partly cancel."""
        if self.ratio is None:
            return None
        half = math.hypot(*(half_width(row.interval) for row in self.rows if row.interval)) / len(self.rows)
        return interval_around(self.ratio, max(half, NARROWEST_HALF_WIDTH))

    @property
    def verdict(self) -> Verdict:
        return verdict_on(self.interval, self.first.threshold) if self.interval else "inconclusive"


def _sides(row: Result) -> tuple[Variant, ...]:
    sides = (side._replace(mode="", driver="") for side in (row.variant, row.baseline_variant) if side)
    return tuple(side if row.axis == "model" else side._replace(workload="") for side in sides)


def overall_results(results: list[Result]) -> list[OverallResult]:
    return [
        OverallResult(
            side=RowKey.of(_sides(each.first)[0]),
            baseline=RowKey.of(_sides(each.first)[1]),
            rows=len(each.rows),
            time_ratio=each.ratio,
            interval=each.interval,
            verdict=each.verdict,
        )
        for each in overall(results)
        if each.ratio and each.interval
    ]


def overall(results: list[Result]) -> list[Overall]:
    pairs: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for row in (row for row in results if row.is_judged and not row.random_work):
        pairs[_sides(row)].append(row)
    return [Overall(rows) for rows in pairs.values()]
