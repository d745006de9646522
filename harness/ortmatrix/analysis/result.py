"""A row with its figures, and a run's summary: what --json prints and what every report is made from."""

from collections import defaultdict
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, computed_field, model_validator

from ortmatrix.analysis.contents.sizes import SizeChange, size_changes
from ortmatrix.analysis.speed.operators import OperatorChange
from ortmatrix.records import FORMAT, CellRecord, Row, RowKey, RunRecord, Settings, SoakSamples, WorkloadRecord
from ortmatrix.stats.estimate import Verdict
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.metrics import METRICS
from ortmatrix.stats.soak import Soak
from ortmatrix.stats.traffic import Traffic
from ortmatrix.units import BYTES

MetricVerdict = Literal["baseline", "same", "worse", "better", "inconclusive"]


METRIC_VERDICTS: dict[Verdict, MetricVerdict] = {
    "baseline": "baseline", "same": "same", "slower": "worse", "faster": "better", "inconclusive": "inconclusive",
}  # fmt: skip
Outcome = Literal["pass", "fail", "unchecked"]


class GateResult(BaseModel):
    condition: str
    outcome: Outcome
    text: str
    short: str = Field("", exclude=True)  # with the worst case alone

    def __str__(self) -> str:
        return f"--fail-on {self.condition}: {self.outcome}: {self.text}"


class MetricResult(BaseModel):
    value: int | float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    verdict: MetricVerdict = "inconclusive"
    threshold: float = 0.0  # in percent, as it applies to this row
    confounded: bool = False  # its surroundings may explain the change, so it has no verdict
    reference_ratio: float | None = None
    shown: float | None = Field(None, exclude=True)  # of a time or a rate: the baseline's times the ratio
    error: float = Field(0.0, exclude=True)  # relative, of the value or of the reference ratio


class Accuracy(BaseModel):
    value: float
    baseline: float | None = None
    interval: tuple[float, float] | None = None  # of the difference
    verdict: MetricVerdict = "baseline"
    threshold: float = 0.0  # in percentage points
    labels_to_settle: int | None = None  # where a gate could not decide


class Result(Row):
    unfinished: bool = False  # the run stopped before it
    dropped_out: bool = False  # nothing spoke against it beforehand, and then it could not run
    cannot_follow: str | None = None  # the baseline that runs the model, where this row does not
    seconds_per_step: float | None = None
    samples_per_second: float | None = None
    load_seconds: float | None = None
    first_step_seconds: float | None = None
    peak_memory_bytes: int | None = None
    own_peak_bytes: int | None = None
    latency: Latency | None = None
    metrics: dict[str, MetricResult] = {}
    accuracy: Accuracy | None = None
    traffic: Traffic | None = None
    soak: Soak | None = None
    soak_samples: SoakSamples | None = Field(None, exclude=True)
    set_seconds: list[float] = []  # the step time in each set of fresh processes
    noise: float | None = None  # how much those sets disagree: about the ratio or, without one, the time
    time_ratio: float | None = None
    interval: tuple[float, float] | None = None
    verdict: Verdict | None = None
    threshold: float = 0.0  # this and the next as in a metric
    confounded: bool = False
    budget_to_settle: float | None = None
    reference: str | None = None
    reference_ratio: float | None = None
    operators: list[OperatorChange] | None = None
    shown_seconds: float | None = Field(None, exclude=True)  # as a metric's `shown`
    # What a report must say to tell this row from the others of its summary.
    provider_is_a_choice: bool = Field(False, exclude=True)
    one_binary: bool = Field(False, exclude=True)
    varied_settings: list[str] = Field([], exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fallback_operators(self) -> list[str] | None:
        """Those that ran on the CPU in place of the row's provider."""
        if self.provider_share is None or self.profile is None:
            return None
        return sorted(name for name, each in self.profile.items() if each.cpu_nodes)

    def judged(self, metric: str | None) -> MetricResult:
        """A metric or, without one, the step as if it were one."""
        if metric:
            return self.metrics.get(metric, MetricResult())
        return MetricResult(
            value=self.seconds_per_step,
            shown=self.shown_seconds,
            ratio=self.time_ratio,
            interval=self.interval,
            verdict=METRIC_VERDICTS[self.verdict or "inconclusive"],
            threshold=self.threshold,
            confounded=self.confounded,
        )

    def changed_metrics(self, verdict: MetricVerdict) -> list[str]:
        """Those with this verdict, but for those that only repeat the step's."""
        names = (name for name, each in self.metrics.items() if each.verdict == verdict and each.ratio)
        return [name for name in names if not (METRICS[name].follows_step and self.judged(None).verdict == verdict)]

    @property
    def shown_rate(self) -> float | None:
        """Samples a second, by `shown_seconds`."""
        if self.rate:
            return self.samples_per_second
        samples = (self.samples_per_second or 0) * (self.seconds_per_step or 0)
        return samples / self.shown_seconds if samples and self.shown_seconds else None

    @property
    def shown_requests(self) -> float | None:
        """A second, by `shown_seconds`."""
        if self.traffic and not self.rate and self.shown_seconds:
            return 1 / self.shown_seconds
        return self.traffic.requests_per_second if self.traffic else None

    @property
    def is_overloaded(self) -> bool:
        return bool(self.traffic and self.traffic.overloaded)

    @property
    def distinct_settings(self) -> list[str]:
        return [f"{name}={self.settings[name]}" for name in self.varied_settings]

    @property
    def lasting_settings(self) -> list[str]:
        """What tells its history from that of an ordinary run, which has no setting but its threads."""
        names = (name for name in self.settings if name in self.varied_settings or name != "threads")
        return [f"{name}={self.settings[name]}" for name in names]

    @property
    def is_compared(self) -> bool:
        return self.time_ratio is not None and self.verdict != "baseline"

    @property
    def shows_a_drivers_cost(self) -> bool:
        return self.baseline_driver not in (None, self.driver)

    @property
    def is_judged(self) -> bool:
        """False for a baseline, and for a row that shows a driver's cost."""
        return self.is_compared and not self.shows_a_drivers_cost

    @property
    def is_unchecked(self) -> bool:
        """It was timed against a baseline, and their outputs were not compared."""
        return self.status == "ok" and self.has_baseline and self.outputs is None

    @property
    def missed_example(self) -> str | None:
        """Why its ratio may read too low."""
        found = self.examples
        if found and found.slowest and found.timed != found.count and self.verdict != "slower":
            return f"it lost time on {found.slowest} when checked, and not all examples were timed; raise --budget"
        return None

    @property
    def on_software(self) -> bool:
        return self.device is not None and self.device.kind == "software"


def mark_what_varies(cells: list[CellRecord], rows: list[Result]) -> None:
    values, providers = defaultdict(set), {cell.id: set(cell.usable_providers) for cell in cells}
    names = {name for row in rows for name in row.settings}
    for row in rows:
        providers.setdefault(row.cell, set()).add(row.provider)
        for name in names:
            values[name].add(row.settings.get(name))
    for row in rows:
        row.provider_is_a_choice = len(providers[row.cell]) > 1
        row.one_binary = len(providers) == 1
        row.varied_settings = [name for name in row.settings if len(values[name]) > 1]


def _set_shown_values(rows: list[Result]) -> None:
    """Two rows were not always timed at the same moments, and only their ratio allows for that."""
    named = {row.variant: row for row in rows}
    for row in (row for row in rows if (row.seconds_per_step or row.is_overloaded) and row.shown_seconds is None):
        baseline = named.get(row.baseline_variant or row.variant, row)
        theirs = baseline.shown_seconds or baseline.seconds_per_step
        row.shown_seconds = (
            theirs * row.time_ratio if theirs and row.time_ratio and not row.is_overloaded else row.seconds_per_step
        )
        for name, each in row.metrics.items():
            theirs = baseline.judged(name).shown or baseline.judged(name).value or 0
            paired = each.ratio and each.value and theirs and METRICS[name].unit is not BYTES
            each.shown = theirs * (each.ratio or 1) if paired else each.value


class OverallResult(BaseModel):
    """One side of a pair against the other, over all the workloads whose outputs do not differ."""

    side: RowKey  # with no mode or driver, and a workload only where models are compared
    baseline: RowKey
    rows: int
    time_ratio: float
    interval: tuple[float, float]
    verdict: Verdict


class Summary(BaseModel):
    format: int = FORMAT
    headline: str = ""
    gates: list[GateResult] = []
    overall: list[OverallResult] = []
    cells: list[CellRecord]
    results: list[Result] = []
    workloads: list[WorkloadRecord] = []
    planned_comparisons: int = 0
    run: RunRecord | None = None
    finished: bool = True
    damaged_lines: int = 0
    settings: Settings = Field(Settings(), exclude=True)
    folder: Path | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _mark_what_varies(self) -> Self:
        mark_what_varies(self.cells, self.results)
        _set_shown_values(self.results)
        return self

    @property
    def outcomes(self) -> list[CellRecord | Result]:
        return [*self.cells, *self.results]

    @property
    def only_inspected(self) -> bool:
        return self.run is None

    @property
    def untimed_cells(self) -> list[str]:
        return self.run.untimed_cells if self.run else []

    @property
    def size_changes(self) -> list[SizeChange]:
        return size_changes(self.cells, against_first=self.only_inspected)

    @property
    def own_rows(self) -> list[Result]:
        """Neither a driver's cost on one binary nor the pinned reference's speed is a verdict on a cell."""
        judged = {cell.id for cell in self.cells if not cell.reference}
        return [row for row in self.results if row.cell in judged and not row.shows_a_drivers_cost]

    @property
    def compares_binaries(self) -> bool:
        """False for a run of one binary that asks which provider, model or settings to use."""
        return len(self.cells) > 1 or not any(row.is_judged for row in self.results)

    def workload_of(self, name: str | None) -> WorkloadRecord | None:
        return next((each for each in self.workloads if each.name == name), None)

    def as_json(self) -> str:
        hidden = {"__all__": {"kind"}}
        return self.model_dump_json(indent=2, exclude={"cells": hidden, "workloads": hidden, "run": {"kind"}})
