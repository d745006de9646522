"""One example, and where examples come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from ortmatrix.workloads.storing import read_arrays

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Example:
    name: str  # in reports
    place: str  # in errors. Both get published, so neither holds a whole path.
    arrays: Arrays
    labels: Any = None
    expected: Arrays = field(default_factory=dict)  # the outputs that lie beside the inputs

    def without_arrays(self) -> "Example":
        return replace(self, arrays={})


class Source(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, number: int, /) -> Example: ...


@dataclass(frozen=True)
class Stored:
    """Examples whose arrays lie in the cache."""

    examples: Sequence[Example]
    files: Sequence[Path]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, number: int) -> Example:
        return replace(self.examples[number], arrays=read_arrays(self.files[number]))
