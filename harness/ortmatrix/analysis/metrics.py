"""What is judged of a row besides its step. Summaries, gates, history, tables and exports loop over these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ortmatrix.records import Process, Settings

DEFAULT_THRESHOLD = 10.0  # percent
PROCESS_SHARE = 0.03  # of a process's peak: a smaller change in any of its memory matters to nobody


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: Literal["seconds", "bytes"]
    read: Callable[[Process], float | None] | None  # None for the tail, which takes the steps of several processes
    gate: str | None = None  # the condition of --fail-on that it can meet
    follows_step: bool = False  # where the step has changed, so has this, and that is no news
    default_threshold: float = DEFAULT_THRESHOLD
    confound: float = 0.0  # the most that another Python and C library have been seen to change it by
    joins: str | None = None  # for one that most rows lack: the condition that it can meet in those that have it

    @property
    def optional(self) -> bool:
        return self.joins is not None

    @property
    def condition(self) -> str | None:
        return self.gate or self.joins

    @property
    def floor(self) -> float:
        """The smallest value, and the smallest change. The kernel's own count of a process's memory is no finer."""
        return 5e5 if self.unit == "bytes" else 1e-9

    @property
    def is_news(self) -> bool:
        """Whether a row waits for it when it looks changed, although the user has not asked for it."""
        return not self.follows_step or self.read is None

    def threshold(self, settings: Settings) -> float:
        return settings.thresholds.get(self.name, settings.thresholds.get(str(self.condition), self.default_threshold))

    def threshold_at(self, value: float | None, peak_bytes: float | None, settings: Settings) -> float:
        """For a baseline with this value, in a process of this size. A threshold that the user chose is not raised."""
        chosen = {self.name, self.condition} & settings.thresholds.keys()
        share = PROCESS_SHARE * (peak_bytes or 0) if self.unit == "bytes" and not chosen else 0
        return max(self.threshold(settings), 100 * max(self.floor, share) / max(value or 1, self.floor))


def _load(process: Process) -> float:
    return process.load_seconds - (0 if process.cpu_quota else process.load_wait_seconds)


def _first_step(process: Process) -> float:
    return process.first_step_seconds - (process.first_step_wait_seconds if process.waits_are_others else 0)


STEP_CONFOUND = 2e-6  # seconds: a call from Python
_ENTRIES = (
    Metric("load", "load", "seconds", _load, "load", confound=2e-3),
    Metric("first_step", "first step", "seconds", _first_step, follows_step=True, confound=5e-4),
    Metric("tail", "p99", "seconds", None, "tail", follows_step=True, confound=STEP_CONFOUND),
    Metric("cpu", "CPU time", "seconds", lambda each: each.cpu_seconds, "cpu", True, confound=STEP_CONFOUND),
    Metric("memory", "memory", "bytes", lambda each: each.memory_bytes, "memory", confound=4e6),
    Metric("reserved", "reserved memory", "bytes", lambda each: each.reserved_bytes, "memory", confound=4e6),
    Metric("peak", "peak memory", "bytes", lambda each: each.peak_memory_bytes, "peak", False, 5.0, confound=3e7),
    Metric("gpu_memory", "GPU memory", "bytes", lambda each: each.gpu_memory_bytes, joins="memory"),
)
METRICS = {each.name: each for each in _ENTRIES}
PEAK = METRICS["peak"]
