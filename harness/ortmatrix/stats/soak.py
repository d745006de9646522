"""What a process that was kept working shows: a leak, memory that levels off, or steps that slow down."""

import math
from itertools import pairwise
from statistics import median
from typing import Literal

from pydantic import BaseModel

from ortmatrix.records import SoakSamples
from ortmatrix.stats.estimate import Interval, estimate

REQUESTS = 1000  # that a growth is given for
SETTLING_SHARE = 1 / 3  # of the readings, which are not judged
PARTS, FEWEST_REQUESTS = 10, 50
PAGE = 4096
# Growth matters from the first, in bytes for each request, or where the judged requests together add the second.
LEAK, LEAK_IN_ALL = 100, 2e6
LEVELLING = 0.5  # the later parts of a leak grow by at least this share of the earlier ones
SLOWED = 1.1


class Soak(BaseModel):
    seconds: float
    requests: int
    memory: Literal["flat", "levels off", "leaks", "not settled"] = "not settled"
    growth: float | None = None  # in bytes for 1,000 requests
    interval: Interval | None = None
    time_ratio: float | None = None  # of its steps at the end, against a new process's
    time_interval: Interval | None = None

    @property
    def slows_down(self) -> bool:
        return bool(self.time_interval and self.time_interval[0] > 1 and (self.time_ratio or 1) > SLOWED)


def judge_soak(samples: SoakSamples, rows: int) -> Soak:
    """`rows` were soaked in all, and share the risk."""
    found = Soak(seconds=samples.seconds, requests=max(samples.requests, default=0))
    if ageing := estimate(samples.ageing, rows):
        found.time_ratio, found.time_interval = ageing.ratio, ageing.interval
    readings = list(zip(samples.requests, samples.held_bytes, strict=True))
    judged = readings[int(len(readings) * SETTLING_SHARE) :]
    if len(judged) <= PARTS or (requests := judged[-1][0] - judged[0][0]) < FEWEST_REQUESTS:
        return found
    # A leak grows in every part. An arena grows in a few jumps, which the trimmed mean leaves out.
    parts = (judged[len(judged) * at // (PARTS + 1) : len(judged) * (at + 1) // (PARTS + 1)] for at in range(PARTS + 1))
    ends = [(part[0][0], min(held for _, held in part)) for part in parts]  # what a large request adds may go again
    slopes = [(later[1] - earlier[1]) / (later[0] - earlier[0]) for earlier, later in pairwise(ends)]
    unit = max(map(abs, slopes)) or 1  # the estimator expects small numbers
    slope = estimate([each / unit for each in slopes], rows)
    assert slope
    growth, reach = slope.log_ratio * unit, math.hypot(slope.half_width() * unit, PARTS * PAGE / requests / 2)
    found.growth, found.interval = growth * REQUESTS, ((growth - reach) * REQUESTS, (growth + reach) * REQUESTS)
    matters = min(LEAK, LEAK_IN_ALL / requests)
    earlier, later = median(slopes[: PARTS // 2]), median(slopes[PARTS // 2 :])
    if growth - reach > 0 and growth > matters and later >= LEVELLING * earlier:
        found.memory = "leaks"
    elif growth + reach <= 2 * LEAK and growth <= matters:
        found.memory = "levels off" if judged[-1][1] - readings[0][1] > LEAK_IN_ALL else "flat"
    return found
