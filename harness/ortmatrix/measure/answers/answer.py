"""What is known of one row's answer."""

from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.worker.values import Values, read_values


@dataclass
class Answer:
    """Outputs can be large, so they stay in their file."""

    path: Path = Path()  # the first step's outputs, or the first losses
    names: set[str] = field(default_factory=set)
    digests: dict[str, int] | None = None  # by which its workers know a step that repeats them; None if they cannot
    blank: dict[str, str] = field(default_factory=dict)
    random: set[str] = field(default_factory=set)  # seen to change, with a random operator to explain it
    unsteady: dict[str, Difference] = field(default_factory=dict)  # seen to change, with none
    differences: dict[str, Difference] | None = None  # from the baseline's, where they pair up

    def read(self) -> Values:
        return read_values(str(self.path))
