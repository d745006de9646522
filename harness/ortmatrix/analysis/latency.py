"""Percentiles of single steps."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from ortmatrix.analysis.statistics import without_waits
from ortmatrix.records import Process, SetRecord

FEWEST_STEPS = {"p50": 2, "p90": 10, "p99": 100}  # so that one lies beyond it


class Latency(BaseModel):
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None


class Steps(NamedTuple):
    """The seconds of one process's steps."""

    as_timed: Any
    own: Any  # without the time that each waited for a core


def steps_of(process: Process, record: SetRecord) -> Steps:
    if record.interleaved is None:  # stored by a release that did not say whose fault the waits were
        return Steps(np.empty(0), np.empty(0))
    one_by_one = (process.steps_per_sample or record.steps_per_sample) == 1
    own = timed = np.ravel(process.turns if one_by_one else process.single_steps) / 1e9
    waits = process.step_waits or process.waits
    if process.waits_are_others and len(waits) == len(timed):
        own = without_waits(timed, np.divide(waits, 1e9))
    return Steps(own if record.interleaved else timed, own)


def percentile(sets: Sequence[Any], name: str) -> float | None:
    steps = np.concatenate(sets)
    if len(steps) < FEWEST_STEPS[name]:
        return None
    rank = -(-len(steps) * int(name[1:]) // 100) - 1
    return float(np.partition(steps, rank)[rank])


def latency_of(sets: Sequence[Steps]) -> Latency:
    return Latency(**{name: percentile([each.as_timed for each in sets], name) for name in FEWEST_STEPS})


def paired_tails(pairs: Sequence[tuple[Steps, Steps]]) -> Iterator[tuple[float, float]]:
    """Both sides' p99 in each set or, where a set has too few steps, in each run of sets that has enough."""
    start = 0
    for end in range(1, len(pairs) + 1):
        ours, theirs = (percentile([pair[side].own for pair in pairs[start:end]], "p99") for side in (0, 1))
        if ours and theirs:
            start = end
            yield ours, theirs
