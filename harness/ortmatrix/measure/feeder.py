"""Puts examples where workers can read them, a few at a time."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from ortmatrix.workloads.examples.example import Example
from ortmatrix.workloads.examples.survey import Examples
from ortmatrix.workloads.storing import write_arrays


class Feeder:
    """The rows of a workload share one, so that an example is written once for all."""

    def __init__(self, examples: Examples, scratch: Path) -> None:
        self.examples, self.folder = examples, scratch / f"examples-{uuid.uuid4().hex}"
        self.written: dict[int, Example] = {}  # without their arrays
        self.folder.mkdir()

    def files(self, numbers: Sequence[int]) -> list[Path]:
        """They last until the next call."""
        for number in self.written.keys() - set(numbers):
            del self.written[number]
            (self.folder / str(number)).unlink()
        for number in set(numbers) - self.written.keys():
            example = self.examples[number]
            write_arrays(self.folder / str(number), example.arrays)
            self.written[number] = example.without_arrays()
        return [self.folder / str(number) for number in numbers]
