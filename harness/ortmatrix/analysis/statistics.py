"""Ratios, intervals and verdicts. docs/method.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from ortmatrix.records import Ending, Process
from ortmatrix.targets.providers import provider_named, waits_count

Verdict = Literal["baseline", "same", "slower", "faster", "inconclusive"]

FALSE_ALARM_RATE = 0.05
# Looks after each set share that rate with the last look. tests/unit/analysis/test_stopping.py simulates their sum.
FIRST_LOOK, EARLY_RISK, LAST_RISK = 3, 0.08, 0.03
QUIET_SHARE = 0.25  # of a process's turns
TRIMMED_SHARE, FEWEST_SETS_TO_TRIM = 0.2, 7
# What all sets share, such as where a file lies in the page cache, does not show in their spread.
NARROWEST_HALF_WIDTH = 0.002
# A busy core moves the means, so they overrule the quiet samples only by this much and over this many sets.
CONTRADICTION, FEWEST_SETS_TO_CONTRADICT = 0.05, 6
LONGEST_SUGGESTION_SECONDS = 24 * 3600


def without_waits(times: Any, waits: Any) -> Any:
    """A wait that is as long as its time was misread, and is not taken off."""
    return np.where(waits < times, times - waits, times)


def sample_times(process: Process) -> tuple[Any, float]:
    """Nanoseconds by turn and sample, and their mean without the time spent waiting for a core."""
    samples = np.array(process.turns, dtype=float)
    turns = samples.sum(axis=1)
    if waits_count(process.provider, process.threads) and len(process.waits) == len(samples):
        turns = without_waits(turns, process.waits)
    # A long step cannot dodge being descheduled, but the kernel says for how long it was.
    return turns[:, None] if samples.shape[1] == 1 else samples, float(turns.sum() / samples.size)


def unstalled_times(process: Process) -> Any:
    """Nanoseconds of each turn's best sample, without its wait for a core. None but for a CPU pool with known waits."""
    if process.threads == 1 or not provider_named(process.provider).is_ort_cpu:
        return None
    samples = np.array(process.turns, dtype=float)
    if process.single_steps or len(process.step_waits) != samples.size:
        return None
    best = np.arange(len(samples)), samples.argmin(axis=1)
    return without_waits(samples[best], np.reshape(process.step_waits, samples.shape)[best])


def quiet_log_time(turns: Any) -> float:
    """Of the quietest turns, given each turn's log time. A neighbour only ever adds time."""
    quietest = np.sort(turns)[: max(1, int(len(turns) * QUIET_SHARE))]
    return float(quietest.sum() / len(quietest))


def trimmed_variance(ordered: Any, kept: Any) -> float:
    """Of the mean of `kept`, which is the middle of `ordered`."""
    return float(np.var(np.clip(ordered, kept[0], kept[-1]))) * len(ordered) / (len(kept) * (len(kept) - 1))


def middle_half(ordered: Any) -> Any:
    cut = (len(ordered) + 1) // 4
    return ordered[cut : len(ordered) - cut]


def set_log_ratio(ours: Any, theirs: Any, threads: int) -> float:
    """From two processes' log times in each round."""
    if threads > 1 or len(ours) != len(theirs):
        # A neighbour on any one core stalls a whole pool, in one turn and not the next.
        return quiet_log_time(ours) - quiet_log_time(theirs)
    # What slows one turn of a round slows the other too. The middle half leaves out the rounds where it did not.
    kept = middle_half(np.sort(ours - theirs))
    return float(kept.sum() / len(kept))


def verdict_on(ratio: float, interval: tuple[float, float], threshold_percent: float) -> Verdict:
    (low, high), threshold = interval, threshold_percent / 100
    if 1 - threshold <= low and high <= 1 + threshold:
        return "same"
    if low > 1 and ratio > 1 + threshold:
        return "slower"
    if high < 1 and ratio < 1 - threshold:
        return "faster"
    return "inconclusive"


def half_width(interval: tuple[float, float] | None) -> float:
    """On the scale of logarithms."""
    return math.log(interval[1] / interval[0]) / 2 if interval else math.inf


def interval_around(ratio: float, half: float) -> tuple[float, float]:
    return ratio * math.exp(-half), ratio * math.exp(half)


def _trimmed(sets: int) -> int:
    return int(sets * TRIMMED_SHARE) if sets >= FEWEST_SETS_TO_TRIM else 0


@dataclass(frozen=True)
class Estimate:
    log_ratio: float
    spread: float  # between sets: the standard error times the root of their number
    sets: int
    comparisons: int
    intermittent: bool = False
    ended_by: Ending | None = None
    trimmed: bool = True
    least_spread: float = 0.0  # what the sets' own rounds show: a few sets may agree by luck

    @property
    def ratio(self) -> float:
        return math.exp(self.log_ratio)

    @property
    def error(self) -> float:
        return self.spread / math.sqrt(self.sets)

    def risk(self, sets: int) -> float:
        """That the interval misses the truth."""
        if self.ended_by == "verdict":
            return EARLY_RISK / math.pow(sets, 1.5)
        return LAST_RISK if self.ended_by else FALSE_ALARM_RATE

    def half_width(self, sets: int) -> float:
        # Bonferroni: all of a run's intervals hold together.
        level = 1 - self.risk(sets) / 2 / max(self.comparisons, 1)
        # The textbook takes 2 off for each trimmed pair. With so few sets, that gives 6 to 9% false alarms.
        freedom = sets - 1 - 2.6 * _trimmed(sets) * self.trimmed
        reach = max(stdtrit(freedom, level) * self.spread, ndtri(level) * self.least_spread)
        return min(float(reach) / math.sqrt(sets), 20.0)

    @property
    def interval(self) -> tuple[float, float]:
        half = math.hypot(self.half_width(self.sets), NARROWEST_HALF_WIDTH)
        return math.exp(self.log_ratio - half), math.exp(self.log_ratio + half)

    def verdict(self, threshold_percent: float) -> Verdict:
        return verdict_on(self.ratio, self.interval, threshold_percent)

    def budget_to_settle(self, threshold_percent: float, budget: float) -> float:
        """The budget at which a ratio like this one would get a verdict, with room for it to move."""
        distance, threshold = abs(self.ratio - 1), threshold_percent / 100
        if distance > threshold:
            room = max(distance / 2, threshold)
        else:  # a rough estimate that happens to lie at the threshold will not stay there
            room = max(threshold - distance, min(self.half_width(self.sets), threshold) / 2)
        factor = 1.5
        while self.half_width(math.ceil(self.sets * factor)) > 0.75 * room:
            if budget * factor > LONGEST_SUGGESTION_SECONDS:
                break
            factor *= 1.2
        return float(f"{max(budget * factor, 1):.2g}")


def estimate(log_ratios: Sequence[float], comparisons: int, ended_by: Ending | None = None) -> Estimate | None:
    """Tukey and McLaughlin's trimmed t interval over sets.

    Each set is a fresh draw of the bias that a process gets from its memory layout. Trimming passes over
    the few in which only one side saw a quiet moment.
    """
    sets, cut = len(log_ratios), _trimmed(len(log_ratios))
    if sets < 2:
        return None
    ordered = np.sort(log_ratios)
    kept = ordered[cut : sets - cut]
    error = math.sqrt(trimmed_variance(ordered, kept))
    return Estimate(float(kept.mean()), error * math.sqrt(sets), sets, comparisons, ended_by=ended_by)


def choose_estimate(quiet: Estimate, mean: Estimate, threshold_percent: float) -> Estimate:
    """The quiet one, unless it sees nothing where the means clearly do: a stall that hits only some steps."""
    low, high = mean.interval
    excess = max(low / max(quiet.ratio, 1), min(quiet.ratio, 1) / high) - 1
    if quiet.verdict(threshold_percent) not in ("same", "inconclusive") or excess <= threshold_percent / 100:
        return quiet
    if excess > CONTRADICTION and mean.sets >= FEWEST_SETS_TO_CONTRADICT:
        return replace(mean, intermittent=True)
    # Not enough to say which of the two is right, so the interval reaches as far as the other.
    return replace(quiet, least_spread=abs(mean.log_ratio - quiet.log_ratio) * math.sqrt(quiet.sets) / 2)
