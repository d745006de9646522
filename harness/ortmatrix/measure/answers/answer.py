"""What is known of one row's answer."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.measure.answers.scores import Scores
from ortmatrix.worker.values import Values, read_values


@dataclass
class Answer:
    """Outputs can be large, so they stay in their file."""

    path: Path = Path()  # the first step's outputs, or the first losses
    names: set[str] = field(default_factory=set)
    digests: dict[str, int] | None = None  # by which its workers know a step that repeats them; None if they cannot
    kept: dict[int, dict[str, int]] = field(default_factory=dict)  # the same for some examples, by their numbers
    blank: dict[str, str] = field(default_factory=dict)  # in every example
    random: set[str] = field(default_factory=set)  # seen to change, with a random operator to explain it
    unsteady: dict[str, Difference] = field(default_factory=dict)  # seen to change, with none
    tokens: Any = None  # that it chose, by prompt
    scores: Scores = field(default_factory=Scores)

    def path_of(self, example: int | None) -> Path:
        return self.path if example is None else self.path.with_suffix(f".{example}")

    def read(self, example: int | None = None) -> Values:
        return read_values(str(self.path_of(example)))

    def unsettled(self, digests: dict[str, int]) -> dict[str, int]:
        """Those of the outputs that have not been seen to change."""
        return {name: each for name, each in digests.items() if name not in (*self.random, *self.unsteady)}

    def discard(self) -> None:
        for path in filter(Path.is_file, map(self.path_of, [None, *self.kept])):
            path.unlink()
