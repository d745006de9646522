"""The best settings of a sweep, and those that cannot be told from them."""

import math
from collections import defaultdict
from dataclasses import dataclass

from ortmatrix.analysis.result import Result, Summary
from ortmatrix.records import Variant
from ortmatrix.stats.estimate import quotient, verdict_on


@dataclass(frozen=True)
class Sweep:
    """Rows that differ only in their settings."""

    rows: list[Result]  # the baseline first
    threshold: float

    @property
    def differing(self) -> list[Result]:
        return [row for row in self.rows if row.has_wrong_outputs]

    @property
    def ranked(self) -> list[Result]:
        right = (row for row in self.rows if not row.has_wrong_outputs)
        return sorted(right, key=lambda row: (row.is_overloaded, row.shown_seconds or row.time_ratio or math.inf))

    @property
    def best(self) -> Result:
        return self.ranked[0]

    @property
    def ties(self) -> list[Result]:
        return [row for row in self.ranked[1:] if not self._is_slower(row)]

    def _is_slower(self, row: Result) -> bool:
        ours, best = row.interval, self.best.interval
        if not self.best.is_overloaded and (row.is_overloaded or self.rows[0].is_overloaded):
            return row.is_overloaded  # the ratios are then of capacities, and say nothing about latency
        return bool(ours and best and verdict_on(quotient(ours, best), self.threshold) == "slower")


def sweeps(summary: Summary) -> list[Sweep]:
    compared: dict[Variant | None, list[Result]] = defaultdict(list)
    for row in (row for row in summary.own_rows if row.is_compared and row.axis == "settings"):
        compared[row.baseline_variant].append(row)
    baselines = {row.variant: row for row in summary.own_rows if row.variant in compared and row.time_ratio}
    return [Sweep([row, *compared[variant]], summary.settings.threshold) for variant, row in baselines.items()]
