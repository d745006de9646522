"""What is kept of each process's samples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np

from ortmatrix.records import Process, RowKey, Serving, SetRecord, Variant
from ortmatrix.stats.latency import single_steps
from ortmatrix.stats.metrics import METRICS, Read
from ortmatrix.targets.providers import provider_named

QUIET_SHARE = 0.25  # of a process's turns
OWN_WAITS_SHARE = 0.05


class Digest(NamedTuple):
    """Of one process. Times are logarithms of the seconds of one step."""

    turns: Any  # each turn's best sample, without its wait for the core
    undisturbed: float
    mean: float
    readings: dict[Read, Sequence[float]]  # for the metrics
    latencies: list[float]  # seconds, with the waits that were not of our making
    examples: int = 1  # that its steps go through. With several, no step is the best: each turn's mean counts.
    interleaved: bool = False  # its steps ran at once with the other side's
    serving: Serving | None = None  # where its turns are windows of requests
    rate: float = 0.0
    cpu_seconds: float = 0.0


Sets = dict[int, Digest]  # of one row, by the number of the set


class Samples:
    """Of the rows that take turns with each other."""

    def __init__(self) -> None:
        self.count = 0
        self.rows: dict[Variant, Sets] = defaultdict(dict)

    def add(self, record: SetRecord) -> None:
        self.count += 1
        for process in record.processes:
            if len({len(turn) for turn in process.turns}) == 1 and process.turns[0]:
                self.rows[process.variant][self.count] = digest(process)

    def of(self, row: RowKey) -> Sets:
        return self.rows[row.variant]


def step_seconds(sets: Sets) -> float:
    """In the median set or, since sets have other examples and arrivals, over all of them."""
    seconds = [math.exp(each.undisturbed) for each in sets.values()]
    if any(each.examples > 1 or each.serving for each in sets.values()):
        return fmean(seconds, [len(each.turns) for each in sets.values()])
    return median(seconds)


def timed_steps(sets: Sets) -> int:
    return sum(len(each.latencies) for each in sets.values())


def timed_examples(sets: Sets) -> int:
    return sum(each.serving.examples if each.serving else len(each.latencies) for each in sets.values())


def digest(process: Process) -> Digest:
    timed = np.array(process.turns, dtype=float)
    own = _without_waits(timed, process)
    best = np.arange(len(timed)), timed.argmin(axis=1)
    # A pool works on while its caller waits. That evens out between two sides, but would flatter the quietest turns.
    alone = own if process.threads == 1 else timed
    turns, quiet, mean = own[best], alone[best], float(alone.mean())
    if process.examples > 1 or process.serving:
        turns, quiet = own.mean(axis=1), np.array([mean])
    elif process.cpu_quota or process.own_waits > OWN_WAITS_SHARE * mean * alone.size:
        turns = quiet = np.full(len(timed), mean)  # its best steps only dodged what a user meets
    scale = 1e-9 / (process.steps_per_sample or 1)
    if (
        process.cpu_quota and not process.serving
    ):  # steps run at full speed and then all stop, so what can be kept up is slower
        cores = min(process.threads, (process.cpu_seconds or math.inf) / (mean * scale))
        scale *= max(cores / process.cpu_quota, 1)
    quietest = sorted(np.log(quiet * scale).tolist())[: max(1, int(len(quiet) * QUIET_SHARE))]
    reads = (read for metric in METRICS.values() for read in (metric.read, metric.comparable) if read)
    return Digest(
        turns=np.log(turns * scale),
        undisturbed=fmean(quietest),
        mean=math.log(mean * scale),
        readings={read: _listed(read(process)) for read in reads},
        latencies=single_steps(process, with_waits=not process.interleaved),
        examples=process.examples,
        interleaved=bool(process.interleaved),
        serving=process.serving,
        rate=process.rate,
        cpu_seconds=process.cpu_seconds or 0,
    )


def _listed(found: Sequence[float] | float | None) -> Sequence[float]:
    return [] if found is None else [found] if isinstance(found, int | float) else found


def _without_waits(timed: Any, process: Process) -> Any:
    """Only where the calling thread does the work: a device goes on while that waits."""
    if not provider_named(process.provider).is_ort_cpu:
        return timed
    if len(process.step_waits) == timed.size and not process.single_steps:
        waits = np.reshape(process.step_waits, timed.shape)
    elif len(process.waits) == len(timed):  # known only for the whole turn, so it is laid on its slowest sample
        waits = np.zeros_like(timed)
        waits[np.arange(len(timed)), timed.argmax(axis=1)] = process.waits
    else:
        return timed
    return np.where(waits < timed, timed - waits, timed)
