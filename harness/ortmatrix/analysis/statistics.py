"""Ratios, intervals and verdicts. docs/method.md gives the reasons."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from ortmatrix.records import Process

Verdict = Literal["baseline", "same", "slower", "faster", "inconclusive"]

FALSE_ALARM_RATE = 0.05
LONGEST_SUGGESTION_SECONDS = 24 * 3600


def turn_times(process: Process, threads: int) -> Any:
    """One time for each turn, in nanoseconds a sample, as free of the machine's other work as can be."""
    samples = np.array(process.turns, dtype=float)
    if samples.shape[1] == 1 and threads == 1 and process.provider == "cpu" and len(process.waits) == len(samples):
        # A long step cannot dodge being descheduled, but the kernel says for how long it was.
        waits = np.array(process.waits, dtype=float)
        return np.where(waits < samples[:, 0], samples[:, 0] - waits, samples[:, 0])
    return np.median(samples, axis=1)


def set_log_ratio(ours: Any, theirs: Any) -> float:
    """One set's evidence: the middle of its rounds' log ratios."""
    ratios = np.sort(np.log(ours / theirs))
    trim = (len(ratios) + 1) // 4
    return float(ratios[trim : len(ratios) - trim].mean())


@dataclass(frozen=True)
class Estimate:
    log_ratio: float
    spread: float  # between sets
    sets: int
    comparisons: int

    @property
    def ratio(self) -> float:
        return math.exp(self.log_ratio)

    def half_width(self, sets: int) -> float:
        # Bonferroni: all of a run's intervals hold together.
        quantile = float(stdtrit(sets - 1, 1 - FALSE_ALARM_RATE / 2 / max(self.comparisons, 1)))
        return min(quantile * self.spread / math.sqrt(sets), 20.0)

    @property
    def interval(self) -> tuple[float, float]:
        half = self.half_width(self.sets)
        return math.exp(self.log_ratio - half), math.exp(self.log_ratio + half)

    def verdict(self, threshold_percent: float) -> Verdict:
        (low, high), threshold = self.interval, threshold_percent / 100
        if 1 - threshold <= low and high <= 1 + threshold:
            return "same"
        if low > 1 and self.ratio > 1 + threshold:
            return "slower"
        if high < 1 and self.ratio < 1 - threshold:
            return "faster"
        return "inconclusive"

    def budget_to_settle(self, threshold_percent: float, budget: float) -> float:
        """The budget at which a ratio like this one would get a verdict, with room for it to move."""
        distance, threshold = abs(self.ratio - 1), threshold_percent / 100
        needed = 0.75 * (distance if distance > threshold else threshold - distance)
        factor = 1.5
        while self.half_width(math.ceil(self.sets * factor)) > needed and budget * factor < LONGEST_SUGGESTION_SECONDS:
            factor *= 1.2
        return float(f"{max(budget * factor, 1):.2g}")


def estimate(log_ratios: Sequence[float], comparisons: int) -> Estimate | None:
    """A t interval over sets: each is a fresh draw of the bias that a process gets from its memory layout."""
    if len(log_ratios) < 2:
        return None
    return Estimate(float(np.mean(log_ratios)), float(np.std(log_ratios, ddof=1)), len(log_ratios), comparisons)
