"""What is judged of a row besides its step. Summaries, gates, history, tables and exports loop over these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ortmatrix.records import Process, Settings
from ortmatrix.targets.providers import waits_count

DEFAULT_THRESHOLD = 10.0  # percent


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: Literal["seconds", "bytes"]
    read: Callable[[Process], float | None] | None  # None for the tail, which takes the steps of several processes
    gate: str | None = None  # the condition of --fail-on that it can meet
    follows_step: bool = False  # where the step has changed, so has this, and that is no news

    @property
    def floor(self) -> float:
        """The smallest value, and the smallest change. The kernel's own count of a process's memory is no finer."""
        return 5e5 if self.unit == "bytes" else 1e-9

    def threshold(self, settings: Settings) -> float:
        return settings.thresholds.get(self.name, settings.thresholds.get(str(self.gate), DEFAULT_THRESHOLD))


def _first_step(process: Process) -> float:
    alone = waits_count(process.provider, process.threads)
    return process.first_step_seconds - (process.first_step_wait_seconds if alone else 0)


_ENTRIES = (
    Metric("load", "load", "seconds", lambda process: process.load_seconds - process.load_wait_seconds, "load"),
    Metric("first_step", "first step", "seconds", _first_step, follows_step=True),
    Metric("tail", "p99", "seconds", None, "tail", follows_step=True),
    Metric("cpu", "CPU time", "seconds", lambda process: process.cpu_seconds, follows_step=True),
    Metric("memory", "memory", "bytes", lambda process: process.memory_bytes, "memory"),
    Metric("reserved", "reserved memory", "bytes", lambda process: process.reserved_bytes, "memory"),
)
METRICS = {each.name: each for each in _ENTRIES}
