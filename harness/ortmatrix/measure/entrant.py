"""One row on its way through a comparison."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ortmatrix.errors import Setback
from ortmatrix.launch.channel import Message
from ortmatrix.launch.launcher import Launch
from ortmatrix.records import Row
from ortmatrix.worker.values import Values

# Takes a name and a worker's output, and gives the stored log's path.
SaveLog = Callable[[str, str], str | None]


@dataclass(eq=False)
class Entrant:
    row: Row
    launch: Launch
    job: Message
    reference: bool = False
    compiles_first: bool = False  # its first worker waits while code for the GPU is compiled
    # Found by the check that comes before any timing:
    answer: Values = field(default_factory=dict)
    unsteady: set[str] = field(default_factory=set)  # outputs that differ from one step to the next
    step_seconds: float = 0.0
    memory_bytes: int = 0
    baseline: "Entrant | None" = None
    log: str = ""

    @property
    def ok(self) -> bool:
        return self.row.status == "ok"

    @property
    def trains(self) -> bool:
        return self.row.mode != "inference"

    @property
    def can_be_profiled(self) -> bool:
        """A C# row's operators are those of its C row, and PyTorch has none of ORT's to compare."""
        return self.row.driver != "csharp" and self.row.mode != "ortmodule"

    @contextmanager
    def bearing_setbacks(self) -> Iterator[None]:
        """A setback inside ends this row, and nothing else."""
        try:
            yield
        except Setback as setback:
            self.row, self.log = set_back(self.row, setback), setback.log


def set_back(row: Row, setback: Setback) -> Row:
    key = row.model_dump(include={"cell", "workload", "mode", "provider", "driver", "notes"})
    return Row(**key, status=setback.status, reason=str(setback))
