"""Sets two profiles against each other, by operator type: node names and fusions change between releases."""

import math

from pydantic import BaseModel

from ortmatrix.records import OperatorProfile

_ABSENT = OperatorProfile(seconds=0, nodes=0, cpu_nodes=0)


class OperatorChange(BaseModel):
    op: str
    added_seconds: float
    seconds: float
    baseline_seconds: float
    nodes: int
    baseline_nodes: int
    cpu_nodes: int
    baseline_cpu_nodes: int
    error_seconds: float = 0.0
    baseline_error_seconds: float = 0.0


def operator_changes(ours: dict[str, OperatorProfile], theirs: dict[str, OperatorProfile]) -> list[OperatorChange]:
    changes = []
    for op in sorted({*ours, *theirs}):
        now, before = ours.get(op, _ABSENT), theirs.get(op, _ABSENT)
        earlier = {f"baseline_{name}": value for name, value in before}
        changes.append(OperatorChange(op=op, added_seconds=now.seconds - before.seconds, **dict(now), **earlier))
    return sorted(changes, key=lambda change: -abs(change.added_seconds))


def likely_cause(changes: list[OperatorChange], slower: bool, threshold_percent: float) -> OperatorChange | None:
    """The largest change in the direction of the whole step's, if it stands clear of the noise."""
    smallest = sum(change.baseline_seconds for change in changes) * threshold_percent / 100
    for change in changes:
        noise = 3 * math.hypot(change.error_seconds, change.baseline_error_seconds)
        if (change.added_seconds > 0) == slower and abs(change.added_seconds) > max(noise, smallest):
            return change
    return None


def graph_differences(changes: list[OperatorChange], on_device: bool) -> list[str]:
    """How the optimized graph differs from the baseline's, in phrases."""
    found = []
    for change in changes:
        if not change.baseline_nodes:
            found.append(f"gains {change.nodes} {change.op}")
        elif not change.nodes:
            found.append(f"loses {change.baseline_nodes} {change.op}")
        elif change.nodes != change.baseline_nodes:
            found.append(f"has {change.nodes} {change.op} instead of {change.baseline_nodes}")
        if on_device and change.cpu_nodes:
            found.append(f"runs {change.cpu_nodes} {change.op} on the CPU")
    return found
