"""What is measured of a row besides its step. Summaries, tables and exports loop over these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import Literal


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: Literal["seconds", "bytes"]
    field: str  # of a stored process, and of a result
    over_sets: Callable[[Iterable[float]], float] = median


METRICS = (
    Metric("load", "load", "seconds", "load_seconds"),
    Metric("first_step", "first step", "seconds", "first_step_seconds"),
    Metric("peak_memory", "peak memory", "bytes", "peak_memory_bytes", max),
)
