"""Where a line of nightly values changes its level. asv proposes the places; each must then beat the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

FALSE_ALARM_RATE = 0.001  # for a whole line; a site has about a hundred
LAST_NIGHTS = 5  # asv is reluctant to open a level for so few, so these are always tried
MEDIAN_JUMP = 0.954  # the median distance between two draws of unit normal noise


@dataclass(frozen=True)
class Level:
    start: int
    end: int  # exclusive
    value: float

    @property
    def nights(self) -> int:
        return self.end - self.start


def find_levels(values: Sequence[float], smallest: float, error: float | None) -> list[Level]:
    """`smallest` is the relative change that matters, `error` a night's own uncertainty: None for exact values."""
    logs, count = np.log(values), len(values)
    needed = _needed_jump(logs, error)

    def level(start: int, end: int) -> Level:
        return Level(start, end, math.exp(np.median(logs[start:end])))

    def strength(before: Level, after: Level) -> float:
        """Above 1 where the step both matters and stands out."""
        bar = max(math.log1p(smallest), needed * math.sqrt(1 / before.nights + 1 / after.nights), 1e-9)
        return abs(math.log(after.value / before.value)) / bar

    edges = sorted({0, *_proposed(logs), *range(max(count - LAST_NIGHTS, 1), count + 1)})
    levels = [level(*pair) for pair in pairwise(edges)]
    while len(levels) > 1:
        strengths = [strength(*pair) for pair in pairwise(levels)]
        doubtful = [at for at, value in enumerate(strengths) if value <= 1]
        if not doubtful and error is not None:
            # One odd night that did not last is the machine's doing. The newest night has yet to show.
            lone = [at for at, each in enumerate(levels[:-1]) if each.nights == 1]
            doubtful = [edge for at in lone for edge in (at - 1, at) if edge >= 0]
        if not doubtful:
            break
        at = min(doubtful, key=strengths.__getitem__)
        levels[at : at + 2] = [level(levels[at].start, levels[at + 1].end)]
    return levels


def _needed_jump(logs: np.ndarray, error: float | None) -> float:
    if error is None or len(logs) < 2:
        return 0.0
    noise = max(float(np.median(np.abs(np.diff(logs)))) / MEDIAN_JUMP, error)
    # A median of jumps knows the noise about as well as a third as many plain samples would.
    return noise * float(stdtrit(max(len(logs) / 3, 3), 1 - FALSE_ALARM_RATE / 2 / len(logs)))


def _proposed(logs: np.ndarray) -> list[int]:
    if len(logs) <= LAST_NIGHTS + 1 or np.ptp(logs) == 0:
        return []
    from asv.step_detect import detect_steps  # only long lines pay for the import

    # asv expects positive times, and takes a thousandth of the level as the least noise.
    return [start for start, *_ in detect_steps((logs - logs.min() + 1).tolist())]
