"""What runs a mode, and the plainest one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from ortmatrix.binaries.dotnet import DOTNET_ENVIRONMENT
from ortmatrix.compiling.csharp_worker import csharp_worker
from ortmatrix.launch.channel import Message
from ortmatrix.launch.launcher import Launch, Launcher, prepare_launch
from ortmatrix.measure.files.conversion import Converter
from ortmatrix.measure.files.engines import prepare_engines
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.plan.plan import Plan
from ortmatrix.records import Row
from ortmatrix.system.devices import choose_device
from ortmatrix.targets.drivers import CSHARP, DRIVERS
from ortmatrix.targets.providers import Provider
from ortmatrix.workloads.workload import Workload

CONVERTED = "as a minimal build, it loaded the model in the .ort format"


@dataclass(frozen=True)
class Context:
    """All that surrounds the rows of one comparison."""

    plan: Plan
    cells: dict[str, Inspected]
    workload: Workload
    launcher: Launcher

    def launch(self, row: Row) -> Launch:
        cell = self.cells[row.cell]
        assert cell.binary
        provider = cell.provider(row.provider)
        device = choose_device(provider.hardware, self.plan.settings.software_gpu).environment
        driver = DRIVERS[row.driver]
        launch = prepare_launch(cell.binary, driver.beneath or driver.name, provider, self.plan.python, device)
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

    def job(self, row: Row, **more: object) -> Message:
        cell = self.cells[row.cell]
        assert cell.binary
        return self.launcher.job(cell.provider(row.provider), row.settings, custom_ops=cell.binary.custom_ops, **more)


class Runner(ABC):
    def needs_c(self, provider: Provider) -> bool:
        """Whether a cell that has a Python module still runs through C by default."""
        return False

    def refuse_build(self, row: Row, cell: Inspected) -> None:  # noqa: B027
        """Raises Unsupported for what the cell's flavor cannot do. The cell may have no binary."""

    def refuse_row(self, row: Row, cell: Inspected) -> None:  # noqa: B027
        """Raises a error for what else stands in the way. The cell has a binary."""

    @abstractmethod
    def prepare(self, measurement: Measurement, context: Context) -> None:
        """Gives the measurement its launch and its job, installing and making whatever they need."""

    def prove(self, measurements: list[Measurement], context: Context) -> None:  # noqa: B027
        """Fills in each row's checks before it is timed, and fails a row where one does not hold."""


class Inference(Runner):
    def prepare(self, measurement: Measurement, context: Context) -> None:
        row, model = measurement.row, context.workload.model
        if context.cells[row.cell].loads_only_ort and model.suffix != ".ort":
            model = context.converter(row).to_ort(model, str(row.settings.get("optimization", "all")))
            row.notes.append(CONVERTED)
        measurement.launch = context.launch(row)
        measurement.job = context.job(row, model=model, inputs=context.workload.inputs)
        prepare_engines(measurement, context.cells[row.cell].record.hashes, context.launcher)
