"""The times of single steps, and their percentiles."""

from collections.abc import Sequence

from pydantic import BaseModel

from ortmatrix.records import Process

FEWEST_STEPS = {50: 2, 90: 10, 99: 100}  # for each percentile, so that one lies beyond it


class Latency(BaseModel):
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None

    @classmethod
    def of(cls, steps: Sequence[float]) -> "Latency":
        enough = (percent for percent, fewest in FEWEST_STEPS.items() if len(steps) >= fewest)
        return cls(**{f"p{percent}": percentile(steps, percent) for percent in enough})


def percentile(steps: Sequence[float], percent: int) -> float:
    return sorted(steps)[-(-len(steps) * percent // 100) - 1]


def without_wait(taken: float, waited: float) -> float:
    """A wait that is as long as its time was misread, and is not taken off."""
    return taken - waited if waited < taken else taken


def single_steps(process: Process, with_waits: bool = False) -> list[float]:
    """In seconds. The waits are those in which another process had the core."""
    if process.interleaved is None:  # stored by a release that did not say whose fault the waits were
        return []
    one_by_one = process.steps_per_sample == 1 and not process.serving
    steps = [each for turn in process.turns for each in turn] if one_by_one else process.single_steps
    waits = process.step_waits or process.waits
    if with_waits or not process.waits_are_others or len(waits) != len(steps):
        return [each / 1e9 for each in steps]
    return [each / 1e9 for each in map(without_wait, steps, waits)]
