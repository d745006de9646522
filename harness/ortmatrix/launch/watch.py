"""Holds the files that a worker uses to the hashes that its results are stored under."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.errors import CutOff
from ortmatrix.system.cache import damaged_entry
from ortmatrix.system.digests import require_unchanged


@dataclass
class Watch:
    digests: Mapping[Path, str]  # of the binary's files
    named: set[Path] = field(default_factory=set)  # by its jobs: models, inputs and the like

    def add(self, job: object) -> None:
        self.named.update(_paths(job))

    def check(self) -> None:
        require_unchanged(self.digests)
        for path in filter(damaged_entry, self.named):
            raise CutOff(f"the cached copy of {path.name} changed during the run")


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths(each)
    elif isinstance(value, str | Path):
        yield Path(value)
