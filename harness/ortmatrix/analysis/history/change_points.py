"""Where a line of nightly values changes its level. ruptures proposes the places; each must then beat the noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

FALSE_ALARM_RATE = 0.001  # for a whole line; a site has about a hundred
END_NIGHTS = 5  # a level of so few nights is easily missed, so these are always tried
ODD_NIGHT = 4  # in median jumps; a night further out than this counts no more towards the noise


@dataclass(frozen=True)
class Level:
    start: int
    end: int  # exclusive
    log_value: float

    @property
    def nights(self) -> int:
        return self.end - self.start

    @property
    def value(self) -> float:
        return math.exp(self.log_value)


def find_levels(values: Sequence[float], smallest: float, error: float | None) -> list[Level]:
    """`smallest` is the relative change that matters, `error` a night's own uncertainty: None for exact values."""
    logs, count = np.log(values), len(values)
    ends = [*range(min(END_NIGHTS, count)), *range(max(count - END_NIGHTS, 0), count + 1)]
    levels = [_level(logs, *pair) for pair in pairwise(sorted({*ends, *_proposed(logs, smallest)}))]
    _settle(logs, levels, range(len(levels) - 1))
    while (at := _weakest_edge(logs, levels, smallest, error)) is not None:
        levels[at : at + 2] = [_level(logs, levels[at].start, levels[at + 1].end)]
        _settle(logs, levels, range(max(at - 1, 0), min(at + 1, len(levels) - 1)))
    return levels


def _proposed(logs: np.ndarray, smallest: float) -> list[int]:
    """Generously, since each place is tested afterwards."""
    if len(logs) <= 2 * END_NIGHTS or np.ptp(logs) == 0:
        return []
    from ruptures import BottomUp  # only long lines pay for the import

    noise = max(_median_jump(logs), smallest / 10, 1e-6)
    found = BottomUp(model="l2", min_size=1, jump=1).fit_predict(logs, pen=2 * math.log(len(logs)) * noise**2)
    return list(map(int, found))


def _median_jump(logs: np.ndarray) -> float:
    """About the noise's standard deviation, whatever steps the line has."""
    return float(np.median(abs(np.diff(logs))))


def _level(logs: np.ndarray, start: int, end: int) -> Level:
    return Level(start, end, float(np.median(logs[start:end])))


def _settle(logs: np.ndarray, levels: list[Level], edges: range) -> None:
    """Moves each of these edges to the night that suits its two levels best."""
    for at in edges:
        before, after = levels[at : at + 2]
        nights = logs[before.start : after.end - 1]
        costs = np.cumsum(abs(nights - before.log_value) - abs(nights - after.log_value))
        edge = before.start + 1 + int(np.argmin(costs))
        levels[at : at + 2] = [_level(logs, before.start, edge), _level(logs, edge, after.end)]


def _weakest_edge(logs: np.ndarray, levels: list[Level], smallest: float, error: float | None) -> int | None:
    """The level to join with the next, or None where every step both matters and stands out."""
    if len(levels) == 1:
        return None
    jumps = [abs(after.log_value - before.log_value) for before, after in pairwise(levels)]
    scores = [
        jump / math.sqrt(1 / a.nights + 1 / b.nights) for jump, (a, b) in zip(jumps, pairwise(levels), strict=True)
    ]
    needed = 0.0 if error is None else _needed_score(logs, levels, error)
    doubtful = [at for at, jump in enumerate(jumps) if jump <= math.log1p(smallest) or scores[at] <= needed]
    if not doubtful and error is not None:
        # One odd night that did not last is the machine's doing. The newest night has yet to show.
        lone = [at for at, level in enumerate(levels[:-1]) if level.nights == 1]
        doubtful = [edge for at in lone for edge in (at - 1, at) if edge >= 0]
    return min(doubtful, key=scores.__getitem__, default=None)


def _needed_score(logs: np.ndarray, levels: list[Level], error: float) -> float:
    """A t test on the scatter about the levels, allowing for every night at which a step could be."""
    freedom = len(logs) - len(levels)
    if not freedom:
        return math.inf
    scatter = abs(logs - np.repeat([level.log_value for level in levels], [level.nights for level in levels]))
    scatter = np.minimum(scatter, ODD_NIGHT * max(_median_jump(logs), error))
    noise = max(math.sqrt(float(scatter @ scatter) / freedom), error)
    places = len(logs) ** min(len(levels) - 1, 2)  # a level in the middle has two ends to choose
    return noise * float(stdtrit(freedom, 1 - FALSE_ALARM_RATE / 2 / places))
