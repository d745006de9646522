"""What is kept of a comparison's samples, and the ratios that they give."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ortmatrix.analysis.latency import steps_of
from ortmatrix.analysis.metric_results import Readings, Sets
from ortmatrix.analysis.metrics import METRICS
from ortmatrix.analysis.statistics import (
    Estimate,
    estimate,
    quiet_log_time,
    sample_times,
    set_log_ratio,
    unstalled_times,
)
from ortmatrix.analysis.weighting import set_variance, weighted_estimate
from ortmatrix.records import Ending, Process, RowKey, SetRecord, Variant

OWN_WAITS_SHARE = 0.05


class Digest(NamedTuple):
    """Of one process."""

    turn_log_times: Any  # of one step in seconds, from each turn's best sample
    unstalled_log_times: Any  # of a CPU pool, the same without the calling thread's waits; else None
    mean_log_time: float
    peak_memory_bytes: int
    readings: Readings


class Ratios(NamedTuple):
    quiet: Estimate  # of undisturbed steps
    mean: Estimate  # of all steps


def _sustained(log_times: Any, process: Process) -> Any:
    """Under a quota, steps run at full speed and then all stop. What can be kept up is slower by the share it lacks."""
    if not process.cpu_quota:
        return log_times
    cores = min(process.threads, (process.cpu_seconds or math.inf) / math.exp(quiet_log_time(log_times)))
    return log_times + math.log(max(cores / process.cpu_quota, 1))


class Samples:
    def __init__(self, comparisons: int) -> None:
        """`comparisons` is how many the whole run has."""
        self.comparisons, self.sets = comparisons, 0
        self.digests: dict[Variant, dict[int, Digest]] = defaultdict(dict)  # by set

    def add(self, record: SetRecord) -> None:
        self.sets += 1
        for process in record.processes:
            if len({len(turn) for turn in process.turns}) == 1 and process.turns[0]:
                (samples, mean), unstalled = sample_times(process), unstalled_times(process)
                per_step = 1e-9 / (process.steps_per_sample or record.steps_per_sample)
                best = samples.min(axis=1)
                if process.cpu_quota or process.own_waits > OWN_WAITS_SHARE * mean * samples.size:
                    best, unstalled = np.full(len(best), mean), None  # its best steps only dodged what a user meets
                self.digests[process.variant][self.sets] = Digest(
                    _sustained(np.log(best * per_step), process),
                    None if unstalled is None else np.log(unstalled * per_step),
                    float(_sustained(np.log([mean * per_step]), process)[0]),
                    process.peak_memory_bytes,
                    Readings(
                        {name: metric.read(process) for name, metric in METRICS.items() if metric.read},
                        steps_of(process, record),
                        process.own_peak_bytes,
                    ),
                )

    def log_times(self, row: RowKey) -> list[float]:
        """Of a step, in each set."""
        return [quiet_log_time(each.turn_log_times) for each in self.digests[row.variant].values()]

    def readings(self, row: RowKey) -> Sets:
        return {number: each.readings for number, each in self.digests[row.variant].items()}

    def ratios(self, ours: RowKey, theirs: RowKey, ended_by: Ending | None) -> Ratios | None:
        own, other = self.digests[ours.variant], self.digests[theirs.variant]
        pairs = [(own[index], other[index]) for index in own if index in other]
        threads, turns = max(ours.threads, theirs.threads), [(a.turn_log_times, b.turn_log_times) for a, b in pairs]
        unstalled = [(a.unstalled_log_times, b.unstalled_log_times) for a, b in pairs]
        # A pool works on while its caller waits, so taking that wait off is fair only where both sides gain alike.
        like_pools = ours.settings == theirs.settings and all(each is not None for pair in unstalled for each in pair)
        if ended_by and like_pools:
            threads, turns = 1, unstalled  # without their stalls, their turns can be paired as those of one thread
        of_quiet = [set_log_ratio(*pair, threads) for pair in turns]
        of_means = [a.mean_log_time - b.mean_log_time for a, b in pairs]
        if ended_by:
            variances = [set_variance(*pair, threads) for pair in turns]
            quiet = weighted_estimate(of_quiet, variances, self.comparisons, ended_by)
        else:  # the rows of a history, which take their full budget, keep one estimator through the years
            quiet = estimate(of_quiet, self.comparisons)
        mean = estimate(of_means, self.comparisons, ended_by)
        return Ratios(quiet, mean) if quiet and mean else None
