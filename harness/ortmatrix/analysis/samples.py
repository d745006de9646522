"""What is kept of a comparison's samples, and the ratios that they give."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ortmatrix.analysis.latency import steps_of
from ortmatrix.analysis.metric_results import Readings, Sets
from ortmatrix.analysis.metrics import METRICS
from ortmatrix.analysis.statistics import Estimate, estimate, quiet_log_time, sample_times, set_log_ratio
from ortmatrix.analysis.weighting import set_variance, weighted_estimate
from ortmatrix.records import Ending, RowKey, SetRecord, Variant


class Digest(NamedTuple):
    """Of one process."""

    turn_log_times: Any  # of one step in seconds, from each turn's best sample
    mean_log_time: float
    peak_memory_bytes: int
    readings: Readings


class Ratios(NamedTuple):
    quiet: Estimate  # of undisturbed steps
    mean: Estimate  # of all steps


class Samples:
    def __init__(self, comparisons: int) -> None:
        """`comparisons` is how many the whole run has."""
        self.comparisons, self.sets = comparisons, 0
        self.digests: dict[Variant, dict[int, Digest]] = defaultdict(dict)  # by set

    def add(self, record: SetRecord) -> None:
        self.sets += 1
        for process in record.processes:
            if len({len(turn) for turn in process.turns}) == 1 and process.turns[0]:
                samples, mean = sample_times(process)
                per_step = 1e-9 / (process.steps_per_sample or record.steps_per_sample)
                self.digests[process.variant][self.sets] = Digest(
                    np.log(samples.min(axis=1) * per_step),
                    math.log(mean * per_step),
                    process.peak_memory_bytes,
                    Readings(
                        {name: metric.read(process) for name, metric in METRICS.items() if metric.read},
                        steps_of(process, record),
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
        threads = max(ours.threads, theirs.threads)
        of_quiet = [set_log_ratio(a.turn_log_times, b.turn_log_times, threads) for a, b in pairs]
        of_means = [a.mean_log_time - b.mean_log_time for a, b in pairs]
        if ended_by:
            variances = [set_variance(a.turn_log_times, b.turn_log_times, threads) for a, b in pairs]
            quiet = weighted_estimate(of_quiet, variances, self.comparisons, ended_by)
        else:  # the rows of a history, which take their full budget, keep one estimator through the years
            quiet = estimate(of_quiet, self.comparisons)
        mean = estimate(of_means, self.comparisons, ended_by)
        return Ratios(quiet, mean) if quiet and mean else None
