"""One comparison: one workload and mode, across binaries that take turns."""

import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ortmatrix.errors import Skipped
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.baselines import choose_baselines, driver_beneath
from ortmatrix.measure.check import check, compare_answers
from ortmatrix.measure.entrant import Entrant, SaveLog, set_back
from ortmatrix.measure.operators import profile
from ortmatrix.measure.parting import trace
from ortmatrix.measure.turns import take_turns
from ortmatrix.records import ComparisonRecord, SetRecord
from ortmatrix.system import machine
from ortmatrix.system.progress import tick
from ortmatrix.workloads.workload import Workload

MOST_AT_ONCE = 8  # with more, a round is too long for the machine to stay the same through it
MEMORY_SHARE = 0.7
LONE_SHARE = 0.5  # of the budget, for a row that has nothing to be compared with


@dataclass
class Comparison:
    workload: Workload
    entrants: list[Entrant]
    named_baseline: str | None
    across_drivers: bool
    identity: str
    prove: Callable[[list[Entrant]], None] = lambda entrants: None

    def alive(self) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.ok]

    def pair(self) -> None:
        self._skip_lone_layers()
        alive = self.alive()
        places = choose_baselines([entrant.row for entrant in alive], self.named_baseline, self.across_drivers)
        for entrant, place in zip(alive, places, strict=True):
            entrant.baseline = alive[place]
            entrant.row.baseline, entrant.row.baseline_driver = alive[place].row.cell, alive[place].row.driver
            compare_answers(entrant, self.workload)

    def _skip_lone_layers(self) -> None:
        """Only the row beneath vouches for a layer's answers and, on a GPU, for its provider."""
        standing = {entrant.row.key for entrant in self.alive()}
        for entrant in self.alive():
            driver = driver_beneath(entrant.row)
            if driver and (*entrant.row.key[:-1], driver) not in standing:
                entrant.row = set_back(entrant.row, Skipped(f"it is set against its {driver} row, which did not run"))


def measure(comparison: Comparison, launcher: Launcher, save_log: SaveLog) -> Iterator[SetRecord | ComparisonRecord]:
    """The sets as they are measured, then the record that closes them."""
    started = time.monotonic()
    for entrant in comparison.alive():
        tick(f"{entrant.row.workload}, {entrant.row.mode}: checking {entrant.row.cell}")
        with entrant.bearing_setbacks():
            check(entrant, comparison.workload, launcher)
    checking = time.monotonic() - started
    comparison.prove(comparison.alive())
    while True:
        attempt = uuid.uuid4().hex[:12]
        comparison.pair()
        for group in _groups(comparison.alive()):
            _profile_if_needed(group, launcher)
        yield from _time(comparison, launcher, checking, attempt)
        # Rows that lost their baseline start again with another, so that they still get a verdict.
        if not _orphans(comparison):
            break
    seconds = time.monotonic() - started
    for entrant in comparison.entrants:
        row = entrant.row
        if row.divergence and entrant.baseline and not entrant.trains:
            tick(f"{row.workload}: finding where {row.cell} parts from its baseline")
            trace(entrant, entrant.baseline, row.divergence, comparison.workload, launcher)
        if row.status == "failed" or entrant.log:
            row.log = save_log("-".join(row.key), f"{entrant.log}\n{row.reason}\n".lstrip())
    for entrant in comparison.entrants:
        entrant.baseline = None  # a baseline is its own, and that cycle would keep its outputs in memory
    rows = [entrant.row for entrant in comparison.entrants]
    yield ComparisonRecord(attempt=attempt, identity=comparison.identity, seconds=seconds, rows=rows)


def _orphans(comparison: Comparison) -> bool:
    return any(entrant.baseline and not entrant.baseline.ok for entrant in comparison.alive())


def _profile_if_needed(group: list[Entrant], launcher: Launcher) -> None:
    able = [each for each in group if each.ok and each.can_be_profiled]
    wanted = [each for each in able if launcher.settings.operators or each.launch.hardware != "cpu"]
    if wanted:
        tick(f"{wanted[0].row.workload}, {wanted[0].row.mode}: profiling")
        profile(wanted, launcher)


def _time(comparison: Comparison, launcher: Launcher, spent: float, attempt: str) -> Iterator[SetRecord]:
    groups = _groups(comparison.alive())
    shares = [
        sum(each.baseline is not each and each.baseline in group for each in group) or LONE_SHARE for group in groups
    ]
    for group, share in zip(groups, shares, strict=True):
        seconds = share * (launcher.settings.budget - spent / sum(shares))
        if _orphans(comparison):
            return
        for record in take_turns(group, launcher, seconds, attempt):
            yield record
            if _orphans(comparison):
                return


def _groups(entrants: list[Entrant]) -> list[list[Entrant]]:
    """As many at once as fit in memory, each with its baseline and with the reference for its provider."""
    room = machine.available_memory() * MEMORY_SHARE
    groups: list[list[Entrant]] = []
    for entrant in sorted(entrants, key=lambda each: each.baseline is each):
        references = [each for each in entrants if each.reference and each.row.provider == entrant.row.provider]
        party = [each for each in entrants if each in (entrant, entrant.baseline, *references[:1])]
        if any(set(party) <= set(group) for group in groups):
            continue
        joined = [each for each in entrants if groups and each in {*groups[-1], *party}]
        if joined and len(joined) <= MOST_AT_ONCE and sum(each.memory_bytes for each in joined) <= room:
            groups[-1] = joined
        else:
            groups.append(party)
    return groups
