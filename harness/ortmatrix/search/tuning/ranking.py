"""Which candidates go on to the next round."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ortmatrix.analysis.result import Result

SIMPLER = 1.01  # a candidate must gain this for each way in which it is less simple


class Limits(NamedTuple):
    p99: float | None = None
    peak_bytes: float | None = None

    def use(self, row: Result, percentile: str = "p99") -> float:
        """The share of the tighter one. Where the requests were too few for that percentile, a lower one counts."""
        if not row.latency:
            return math.inf
        known = [value for name, value in row.latency if value and name <= percentile]
        latency = max(known, default=0) / (self.p99 or math.inf)
        return max(latency, (row.peak_memory_bytes or 0) / (self.peak_bytes or math.inf))

    def excess(self, row: Result, percentile: str = "p99") -> float:
        return max(self.use(row, percentile), 1)

    def are_met_by(self, row: Result) -> bool:
        return self.excess(row) == 1 and not (self.p99 and row.latency and row.latency.p99 is None)


def is_right(row: Result) -> bool:
    wrong = row.has_wrong_outputs or row.steady is False or row.expected_outputs == "differ"
    return row.status == "ok" and row.traffic is not None and not wrong


def ranked(rows: Sequence[Result], limits: Limits, percentile: str = "p99") -> list[Result]:
    """Those within the limits by their time, and then the others by how far they miss."""
    return sorted(filter(is_right, rows), key=lambda row: (limits.excess(row, percentile), _cost(row)))


def survivors(rows: Sequence[Result], limits: Limits, count: int) -> list[Result]:
    """A p99 of few requests is rough, so the best by their p90 stay too."""
    lenient = ranked(rows, limits, "p90")[: count // 2]
    return [*lenient, *(row for row in ranked(rows, limits) if row not in lenient)][:count]


def _cost(row: Result) -> float:
    """With a rate, the time is the latency."""
    switches = sum(row.settings.get(name) == "off" for name in ("arena", "spinning"))
    extras = switches + math.log2(row.callers * int(row.settings["sessions"]))
    return float((row.shown_seconds or math.inf) * SIMPLER**extras)
