"""Which operators one binary has kernels for and another lacks."""

from dataclasses import dataclass

from ortmatrix.records import CellRecord


@dataclass(frozen=True)
class KernelChange:
    cell: CellRecord
    baseline: CellRecord
    provider: str
    added: list[str]
    lacking: list[str]

    @property
    def differs(self) -> bool:
        return bool(self.added or self.lacking)


def known_operators(cell: CellRecord) -> dict[str, set[str]]:
    return {name: set(each.operators) for name, each in (cell.kernels or {}).items() if each.operators is not None}


def kernel_changes(cell: CellRecord, baseline: CellRecord) -> list[KernelChange]:
    """For each provider whose kernels are known in both."""
    ours, theirs = known_operators(cell), known_operators(baseline)
    return [
        KernelChange(cell, baseline, name, sorted(ours[name] - theirs[name]), sorted(theirs[name] - ours[name]))
        for name in ours
        if name in theirs
    ]


def short_names(operators: list[str]) -> list[str]:
    return list(dict.fromkeys(name.partition("::")[2] for name in operators))
