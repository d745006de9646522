"""What a mode provides, and the plainest one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ortmatrix.launch.csharp import csharp_launch
from ortmatrix.launch.launcher import Launch, Launcher, prepare_launch
from ortmatrix.measure.entrant import Entrant
from ortmatrix.measure.inspected import Inspected
from ortmatrix.plan.plan import Plan
from ortmatrix.records import Row
from ortmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class Stage:
    """All that surrounds the rows of one comparison."""

    plan: Plan
    cells: dict[str, Inspected]
    workload: Workload
    launcher: Launcher

    def launch(self, row: Row) -> Launch:
        cell = self.cells[row.cell]
        assert cell.binary
        if row.driver != "csharp":
            return prepare_launch(cell.binary, row.driver, row.provider, self.plan.python)
        through_c = prepare_launch(cell.binary, "c", row.provider, self.plan.python)
        source = next((each.recipe.source for each in self.plan.cells if each.id == row.cell and each.recipe), None)
        return csharp_launch(through_c, cell.binary, str(cell.record.version), source, self.launcher.scratch)


class Mode(ABC):
    def needs_c(self, provider: str) -> bool:
        """Whether a cell that has a Python module still runs through C by default."""
        return False

    def refuse_build(self, row: Row, cell: Inspected) -> None:  # noqa: B027
        """Raises Unsupported for what the cell's flavor cannot do. The cell may have no binary."""

    def refuse_row(self, row: Row, cell: Inspected) -> None:  # noqa: B027
        """Raises a setback for what else stands in the way. The cell has a binary."""

    @abstractmethod
    def prepare(self, entrant: Entrant, stage: Stage) -> None:
        """Gives the entrant its launch and its job, installing and making whatever they need."""

    def prove(self, entrants: list[Entrant], stage: Stage) -> None:  # noqa: B027
        """Fills in each row's checks before it is timed, and fails a row where one does not hold."""


class Inference(Mode):
    def prepare(self, entrant: Entrant, stage: Stage) -> None:
        entrant.launch = stage.launch(entrant.row)
        entrant.job = stage.launcher.job(entrant.row.provider, model=stage.workload.model, inputs=stage.workload.inputs)
