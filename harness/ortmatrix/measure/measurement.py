"""One row on its way through a comparison."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ortmatrix.errors import StatusError
from ortmatrix.launch.launcher import Launch
from ortmatrix.measure.answers.answer import Answer
from ortmatrix.measure.answers.numbers import Tolerance
from ortmatrix.measure.feeder import Feeder
from ortmatrix.records import Row
from ortmatrix.system import machine
from ortmatrix.targets.drivers import driver_beneath
from ortmatrix.targets.providers import Provider, provider_named
from ortmatrix.worker.messages import Job
from ortmatrix.workloads.examples.example import Example
from ortmatrix.workloads.precision import FLOAT_TOLERANCE
from ortmatrix.workloads.workload import Workload

if TYPE_CHECKING:
    from ortmatrix.measure.scenarios.scenario import Scenario

# Takes a name and a worker's output, and gives the stored log's path.
SaveLog = Callable[[str, str], str | None]


@dataclass(eq=False)
class Measurement:
    row: Row
    workload: Workload
    scenario: "Scenario"
    reference: bool = False
    chosen_tolerance: float | None = None
    # Given by the scenario:
    feeder: Feeder | None = None  # where its steps go through examples
    launch: Launch = field(default_factory=lambda: Launch([], {}))
    job: Job = field(default_factory=lambda: Job())
    # Found by the check that comes before any timing:
    answer: Answer = field(default_factory=Answer)
    cold_steps: int = 0  # how many a fresh process takes before its steps are warm
    step_seconds: float = 0.0
    fetching_seconds: float = 0.0  # of a step on a device that ends with its outputs on the host
    memory_bytes: int = 0
    baseline: "Measurement | None" = None
    error: StatusError | None = None  # that ended it
    stopped_on: str | None = None  # the example that it then had
    position: int = 0  # how far its timing has come in the order of the examples
    behind: list[int] = field(default_factory=list)  # how its callers lag, from one window and process to the next

    @property
    def log(self) -> str:
        return self.error.log if self.error else ""

    @property
    def ok(self) -> bool:
        return self.row.status == "ok"

    @property
    def fed(self) -> Feeder:
        assert self.feeder
        return self.feeder

    @property
    def other_side(self) -> "Measurement | None":
        return None if self.baseline is self else self.baseline

    def example(self, number: int) -> Example | None:
        """The one that it has just answered, without its arrays."""
        return self.feeder.written[number] if self.feeder else self.workload.first

    def has_inputs_of(self, other: "Measurement") -> bool:
        return self.workload.record.inputs_sha256 == other.workload.record.inputs_sha256

    @property
    def provider(self) -> Provider:
        return provider_named(self.row.provider)

    @property
    def quota(self) -> float | None:
        """In cores, where that is less than its threads can use."""
        row = self.row
        threads = row.callers + (row.threads - 1) * int(row.settings.get("sessions", 1))
        return machine.binding_quota(threads, row.cpus)

    @property
    def can_be_profiled(self) -> bool:
        """A C# row's operators are those of its C row, and PyTorch has none of ORT's to compare."""
        return not driver_beneath(self.row.mode, self.row.driver)

    @property
    def can_be_soaked(self) -> bool:
        """In C# and PyTorch, the growth would not be ORT's."""
        return self.can_be_profiled and not self.reference

    def tolerance(self, output: str) -> Tolerance:
        precision = self.workload.precision
        own = precision.tolerances.get(output, precision.loosest)
        return Tolerance(
            max(own, self.scenario.least_tolerance) if self.chosen_tolerance is None else self.chosen_tolerance,
            chosen=self.chosen_tolerance is not None,
            coarse=own > FLOAT_TOLERANCE,
            quantized=output in precision.quantized,
            labels=output in precision.labels,
        )

    @contextmanager
    def catching_errors(self, example: Example | None = None) -> Iterator[None]:
        """A StatusError inside ends this row, and nothing else."""
        try:
            yield
        except StatusError as problem:
            self.row, self.error = stopped(self.row, problem), problem
            if example and not problem.resumable:
                self.stopped_on, self.row.reason = example.place, f"on {example.place}: {problem}"

    def keep_log(self, save_log: SaveLog) -> str | None:
        if self.row.status != "failed" and not self.log:
            return None
        return save_log("-".join(self.row.variant.words), f"{self.log}\n{self.row.reason}\n".lstrip())


def stopped(row: Row, problem: StatusError) -> Row:
    return Row.of(row.variant, notes=row.notes, status=problem.status, reason=str(problem), resumable=problem.resumable)
