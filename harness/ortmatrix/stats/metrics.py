"""What is judged of a row besides its step. Summaries, gates, history, tables and exports loop over these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, harmonic_mean, median

from ortmatrix.records import Process, Settings
from ortmatrix.stats.latency import FEWEST_STEPS, percentile, single_steps, without_wait
from ortmatrix.units import BYTES, RATE, SECONDS, Unit

DEFAULT_THRESHOLD = 10.0  # percent
ACCURACY, ACCURACY_THRESHOLD = "accuracy", 1.0  # in percentage points; accuracy.py judges it
PROCESS_SHARE = 0.03  # of a process's peak: a smaller change in any of its memory matters to nobody
Read = Callable[[Process], Sequence[float] | float | None]


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: Unit
    read: Read  # one process's values
    higher_is_better: bool = False
    gate: str | None = None  # the condition of --fail-on that it can meet
    default_threshold: float = DEFAULT_THRESHOLD
    statistic: Callable[[Sequence[float]], float] = median  # of such values
    fewest: int = 1  # values that this takes
    comparable: Read | None = None  # the part of it that is compared, where the rest is left to chance
    follows_step: bool = False  # where the step has changed, so has this, and that is no news
    suspicious: float | None = None  # in thresholds: a row that looks changed by so much waits for its verdict
    confound: float = 0.0  # the most that another Python and C library have been seen to change it by
    optional: bool = False  # most rows lack it

    def as_cost(self, ratio: float) -> float:
        """Above 1 where it got worse."""
        return 1 / ratio if self.higher_is_better else ratio

    def as_costs(self, interval: tuple[float, float]) -> tuple[float, float]:
        low, high = sorted(map(self.as_cost, interval))
        return low, high

    def is_named_in(self, names: Sequence[str]) -> bool:
        return self.name in names or self.gate in names

    def threshold(self, settings: Settings) -> float:
        return settings.thresholds.get(self.name, settings.thresholds.get(str(self.gate), self.default_threshold))

    def threshold_at(self, value: float | None, peak_bytes: float | None, settings: Settings) -> float:
        """For a baseline with this value, in a process of this size. A threshold that the user chose is not raised."""
        relative = self.unit is BYTES and not self.is_named_in([*settings.thresholds])
        smallest = max(self.unit.resolution, PROCESS_SHARE * (peak_bytes or 0) * relative)
        return max(self.threshold(settings), 100 * smallest / max(value or 1, self.unit.resolution))


def _load(process: Process) -> float:
    return process.load_seconds - (0 if process.cpu_quota else process.load_wait_seconds)


def _first_step(process: Process) -> float:
    return process.first_step_seconds - (process.first_step_wait_seconds if process.waits_are_others else 0)


def _first_tokens(process: Process) -> list[float]:
    pairs = zip(process.first_tokens, process.first_token_waits, strict=True)
    return [without_wait(taken, waited if process.waits_are_others else 0) / 1e9 for taken, waited in pairs]


def _token_rates(process: Process) -> list[float]:
    """Of the tokens after the first."""
    pairs = zip(single_steps(process), _first_tokens(process), strict=True) if process.first_tokens else []
    return [(process.new_tokens - 1) / (whole - first) for whole, first in pairs if whole > first]


STEP_CONFOUND = 2e-6  # seconds: a call from Python
_ENTRIES = (
    Metric("load", "load", SECONDS, _load, gate="load", suspicious=1, confound=2e-3),
    Metric("first_step", "first step", SECONDS, _first_step, follows_step=True, confound=5e-4),
    TAIL := Metric(
        "tail",
        "p99",
        SECONDS,
        single_steps,
        gate="tail",
        statistic=lambda steps: percentile(steps, 99),
        fewest=FEWEST_STEPS[99],
        follows_step=True,
        suspicious=2.5,  # a p99 of a few hundred steps is often off by more than one threshold
        confound=STEP_CONFOUND,
    ),
    Metric(
        "cpu", "CPU time", SECONDS, lambda each: each.cpu_seconds, gate="cpu", follows_step=True, confound=STEP_CONFOUND
    ),
    Metric("memory", "memory", BYTES, lambda each: each.memory_bytes, gate="memory", suspicious=1, confound=4e6),
    Metric(
        "reserved",
        "reserved memory",
        BYTES,
        lambda each: each.reserved_bytes,
        gate="memory",
        suspicious=1,
        confound=4e6,
    ),
    PEAK := Metric(
        "peak",
        "peak memory",
        BYTES,
        lambda each: each.peak_memory_bytes,
        gate="peak",
        default_threshold=5,
        statistic=max,
        comparable=lambda each: each.own_peak_bytes,  # how much code is resident depends on the page cache
        suspicious=1,
        confound=3e7,
    ),
    Metric(
        "gpu_memory",
        "GPU memory",
        BYTES,
        lambda each: each.gpu_memory_bytes,
        gate="memory",
        suspicious=1,
        optional=True,
    ),
    FIRST_TOKEN := Metric(
        "first_token",
        "first token",
        SECONDS,
        _first_tokens,
        gate="slower",
        statistic=fmean,
        follows_step=True,
        suspicious=1,
        confound=STEP_CONFOUND,
        optional=True,
    ),
    TOKEN_RATE := Metric(
        "token_rate",
        "token rate",
        RATE,
        _token_rates,
        higher_is_better=True,
        gate="slower",
        default_threshold=5,
        statistic=harmonic_mean,
        follows_step=True,
        suspicious=1,
        optional=True,
    ),
    HELD := Metric(
        "held",
        "held memory",
        BYTES,
        lambda each: each.held_bytes if each.serving else None,
        gate="memory",
        confound=4e6,
        optional=True,
    ),
    CAPACITY := Metric(
        "capacity",
        "capacity",
        RATE,
        lambda each: 1 / each.serving.back_to_back_seconds if each.serving and each.rate else None,
        higher_is_better=True,
        optional=True,
    ),
    # It is no ratio: soak.py judges it.
    GROWTH := Metric(
        "growth",
        "growth in 1,000 requests",
        BYTES._replace(resolution=1e5),
        lambda each: None,
        gate="growth",
        optional=True,
    ),
)
METRICS = {each.name: each for each in _ENTRIES}
RATIOS = {name: each for name, each in METRICS.items() if each is not GROWTH}
GATES = list(dict.fromkeys(each.gate for each in _ENTRIES if each.gate))
