"""What a row's outputs have shown so far, in memory that does not grow with the examples."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.records import ExampleFigures, Generation, Tally


class Worst(NamedTuple):
    difference: Difference
    number: int
    name: str


@dataclass
class Distances:
    """From the baseline's outputs, or from the expected ones."""

    worst: dict[str, Worst] = field(default_factory=dict)  # of each output
    differing: Counter[frozenset[str]] = field(default_factory=Counter)  # examples, by the outputs that differ

    def add(self, found: Mapping[str, Difference], number: int, name: str) -> None:
        self.differing[frozenset(output for output, each in found.items() if each.detail)] += 1
        for output, each in found.items():
            if output not in self.worst or each.severity > self.worst[output].difference.severity:
                self.worst[output] = Worst(each, number, name)

    def differences(self, left_out: Collection[str] = ()) -> dict[str, Difference]:
        return {output: each.difference for output, each in self.worst.items() if output not in left_out}


@dataclass
class Scores:
    count: int = 0
    distances: Distances | None = None  # where its outputs pair up with its baseline's
    expected: Distances = field(default_factory=Distances)
    telling_expected: set[str] = field(default_factory=set)  # the expected outputs that are not blank throughout
    best_classes: int = 0
    same_best_classes: int = 0
    least_cosine: float | None = None
    partings: Counter[int | None] = field(default_factory=Counter)  # prompts, by their first other token
    slow_example: str | None = None
    tally: Tally | None = None
    accuracy_reason: str | None = None

    def figures(self, left_out: Collection[str], compared: bool) -> ExampleFigures:
        if not (self.distances and compared):
            return ExampleFigures(count=self.count, slowest=self.slow_example)
        worst = max(
            (each for output, each in self.distances.worst.items() if output not in left_out),
            key=lambda each: each.difference.severity,
            default=None,
        )
        return ExampleFigures(
            count=self.count,
            slowest=self.slow_example,
            differing=sum(count for outputs, count in self.distances.differing.items() if outputs - {*left_out}),
            worst=worst.name if worst and worst.difference.error != 0 else None,
            top1_agreement=self.same_best_classes / self.best_classes if self.best_classes else None,
            least_cosine=self.least_cosine,
        )

    def generation(self) -> Generation:
        parted = [each for each in self.partings.elements() if each is not None]
        return Generation(
            same_text=self.partings[None] / self.partings.total() if self.partings else None,
            first_differing_token=min(parted, default=None),
            median_differing_token=median_low(parted) if parted else None,
        )
