"""A scenario says what a mode asks of a binary, how its session is driven, and what counts as its answer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Unpack

from ortmatrix.binaries.dotnet import DOTNET_ENVIRONMENT
from ortmatrix.compiling.csharp_worker import csharp_worker
from ortmatrix.launch.launcher import Launch, Launcher, prepare_launch
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.measure.answers.outputs import differences
from ortmatrix.measure.feeder import Feeder
from ortmatrix.measure.files.conversion import Converter
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.plan.plan import Plan
from ortmatrix.records import Row
from ortmatrix.system.devices import choose_device
from ortmatrix.targets.drivers import CSHARP, DRIVERS
from ortmatrix.targets.providers import Provider
from ortmatrix.worker.messages import Feed, Job
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values
from ortmatrix.workloads.workload import Workload

CONVERTED = "as a minimal build, it loaded the model in the .ort format"


@dataclass(frozen=True)
class Context:
    """All that surrounds the rows of one comparison."""

    plan: Plan
    cells: dict[str, Inspected]
    workload: Workload
    launcher: Launcher

    @cached_property
    def feeder(self) -> Feeder | None:
        return Feeder(self.workload.examples, self.launcher.scratch) if self.workload.examples else None

    def launch(self, row: Row) -> Launch:
        cell = self.cells[row.cell]
        assert cell.binary
        provider = cell.provider(row.provider)
        device = choose_device(provider.hardware, self.plan.settings.software_gpu).environment
        driver = DRIVERS[row.driver]
        launch = prepare_launch(cell.binary, driver.beneath or driver.name, provider, self.plan.python, device)
        launch = replace(launch, cpus=row.cpus)
        if driver is not CSHARP:
            return launch
        source = next((each.recipe.source for each in self.plan.cells if each.id == row.cell and each.recipe), None)
        command, image = csharp_worker(cell.binary, str(cell.record.version), source, self.launcher.scratch)
        environment = launch.environment | DOTNET_ENVIRONMENT
        return replace(launch, command=command, image=image, environment=environment, forks=False)

    def converter(self, row: Row, trains: bool = False) -> Converter:
        record = self.cells[row.cell].record
        assert record.platform
        return Converter.of(record.version, record.platform.machine, self.launcher, trains)

    def job(self, row: Row, **more: Unpack[Job]) -> Job:
        cell = self.cells[row.cell]
        assert cell.binary
        return self.launcher.job(cell.provider(row.provider), row.settings, **more) | {
            "custom_ops": cell.binary.custom_ops
        }


class Scenario(ABC):
    answer = "outputs"  # what reports call it
    stateful = False  # each step changes the next, so all rows must take as many
    traceable = False  # where its answers differ, the first node that does can be looked for
    least_tolerance = 0.0

    def needs_c(self, provider: Provider) -> bool:
        """Whether a cell that has a Python module still runs through C by default."""
        return False

    def refuse_build(self, row: Row, cell: Inspected) -> None:  # noqa: B027
        """Raises Unsupported for what the cell's flavor cannot do. The cell may have no binary."""

    def refuse_row(self, row: Row, cell: Inspected) -> None:  # noqa: B027
        """Raises a StatusError for what else stands in the way. The cell has a binary."""

    @abstractmethod
    def prepare(self, measurement: Measurement, context: Context) -> None:
        """Gives the measurement its launch and its job, installing and making whatever they need."""

    def prove(self, measurements: list[Measurement], context: Context) -> None:  # noqa: B027
        """Fills in each row's checks before it is timed, and fails a row where one does not hold."""

    @abstractmethod
    def first_steps(self, measurement: Measurement, worker: Worker, path: Path) -> list[float]:
        """Leaves the row's answer at `path`, and gives the seconds of each step that it took."""

    def check_answer(self, measurement: Measurement, worker: Worker) -> None:  # noqa: B027
        """On its own, before it is held against the baseline's."""

    def note_answer(self, measurement: Measurement, example: int, outputs: Values) -> None:  # noqa: B027
        """Keeps what its timing needs of an example's outputs."""

    def compare(
        self, measurement: Measurement, baseline: Measurement, ours: Values, theirs: Values
    ) -> dict[str, Difference]:
        """One example's outputs against the baseline's. It may add to the row's scores."""
        return differences(ours, theirs, baseline.tolerance)

    def feed(self, measurement: Measurement, example: int) -> Feed:
        """What a timed step needs to know of an example, besides its inputs."""
        answer = measurement.answer
        return Feed(number=example, digests=answer.unsettled(answer.kept.get(example, {})))

    def feeds(self, measurement: Measurement, places: range) -> list[Feed]:
        """The examples at these places of their order, which begins again at its end. None where there is only one."""
        if not measurement.feeder:
            return []
        numbers = measurement.fed.examples.order.take(places, mode="wrap").tolist()
        files = measurement.fed.files(numbers)
        return [self.feed(measurement, number) | {"inputs": file} for number, file in zip(numbers, files, strict=True)]

    def work(self, measurement: Measurement, worker: Worker, places: range) -> float:
        """Keeps a soak's process busy with a step for each place. Gives the seconds of one."""
        feeds = self.feeds(measurement, places)
        reply = worker.ask(Requests.turn, warm_up=0, samples=len(places), steps_per_sample=1, feeds=feeds)
        steadiness.check_turn(measurement, worker, reply)
        return fmean(reply["times"]) / 1e9

    @abstractmethod
    def warm_up(self, measurement: Measurement, worker: Worker, steps: int) -> None:
        """In a fresh process, after its first step."""

    @abstractmethod
    def last_step(self, measurement: Measurement, worker: Worker) -> None:
        """Shows that a process still answers as it should after its turns."""
