"""One side of a pair against the other, over all workloads and modes."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import geometric_mean

from ortmatrix.analysis.result import Result


@dataclass(frozen=True)
class Overall:
    first: Result  # names the two sides
    rows: list[Result]  # those whose outputs do not differ
    differing: int

    @property
    def unchecked(self) -> int:
        return sum(row.outputs is None for row in self.rows)

    @property
    def ratio(self) -> float | None:
        return geometric_mean([row.time_ratio or math.nan for row in self.rows]) if self.rows else None

    @property
    def verdicts(self) -> list[tuple[str | None, int]]:
        """The commonest first."""
        return Counter[str | None](row.verdict for row in self.rows).most_common()


def overall(results: list[Result]) -> list[Overall]:
    pairs: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for row in (row for row in results if row.is_judged):
        sides = (side._replace(workload="", mode="", driver="") for side in (row.variant, row.baseline_variant) if side)
        pairs[tuple(sides)].append(row)
    found = []
    for rows in pairs.values():
        agreeing = [row for row in rows if row.outputs != "differ"]
        found.append(Overall(rows[0], agreeing, len(rows) - len(agreeing)))
    return found
