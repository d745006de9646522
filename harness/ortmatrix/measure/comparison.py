"""One comparison: one mode of one workload, or of rival models, in rows that take turns."""

import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ortmatrix.errors import Skipped
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers import compare_answers
from ortmatrix.measure.check import check
from ortmatrix.measure.clock import align_clocks
from ortmatrix.measure.divergence import locate_divergence
from ortmatrix.measure.measurement import Measurement, SaveLog, set_back
from ortmatrix.measure.operators import profile
from ortmatrix.measure.turns import take_turns
from ortmatrix.plan.pairs import LONE_SHARE, Pairing
from ortmatrix.records import ComparisonRecord, SetRecord, Settings
from ortmatrix.system import machine
from ortmatrix.system.progress import tick
from ortmatrix.targets.drivers import driver_beneath

MOST_AT_ONCE = 8  # with more, a round is too long for the machine to stay the same through it
MEMORY_SHARE = 0.7


@dataclass
class Comparison:
    measurements: list[Measurement]
    pairing: Pairing
    identity: str
    prove: Callable[[list[Measurement]], None] = lambda measurements: None

    def alive(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.ok]

    def pair(self, settings: Settings) -> None:
        """As planned, but where a baseline has dropped out."""
        self._skip_lone_layers()
        alive = {measurement.row.variant: measurement for measurement in self.alive()}
        for variant, baseline in self.pairing.baselines(list(alive)).items():
            alive[variant].baseline = alive[baseline]
            alive[variant].row.set_baseline(baseline)
            compare_answers(alive[variant], settings)

    def _skip_lone_layers(self) -> None:
        """Only the row beneath vouches for a layer's answers and, on a GPU, for its provider."""
        standing = {measurement.row.variant for measurement in self.alive()}
        for measurement in self.alive():
            row = measurement.row
            driver = driver_beneath(row.mode, row.driver)
            if driver and row.variant._replace(driver=driver) not in standing:
                measurement.row = set_back(row, Skipped(f"it is set against its {driver} row, which did not run"))


def measure(comparison: Comparison, launcher: Launcher, save_log: SaveLog) -> Iterator[SetRecord | ComparisonRecord]:
    """The sets as they are measured, then the record that closes them."""
    started = time.monotonic()
    for measurement in comparison.alive():
        tick(f"{measurement.row.workload}, {measurement.row.mode}: checking {measurement.row.cell}")
        with measurement.catching_errors():
            check(measurement, launcher)
    align_clocks(comparison.alive())
    checking = time.monotonic() - started
    comparison.prove(comparison.alive())
    while True:
        attempt = uuid.uuid4().hex[:12]
        comparison.pair(launcher.settings)
        for group in _groups(comparison.alive()):
            _profile_if_needed(group, launcher)
        yield from _time(comparison, launcher, checking, attempt)
        # Rows that lost their baseline start again with another, so that they still get a verdict.
        if not _orphans(comparison):
            break
    seconds = time.monotonic() - started
    for measurement in comparison.measurements:
        row = measurement.row
        if row.divergence and row.differs_unasked and measurement.baseline and not measurement.trains:
            tick(f"{row.workload}: finding where {row.cell} parts from its baseline")
            locate_divergence(measurement, measurement.baseline, row.divergence, launcher)
        row.log = measurement.keep_log(save_log)
    for measurement in comparison.measurements:
        measurement.baseline = None  # a baseline is its own, and that cycle would keep its outputs in memory
    rows = [measurement.row for measurement in comparison.measurements]
    yield ComparisonRecord(attempt=attempt, identity=comparison.identity, seconds=seconds, rows=rows)


def _orphans(comparison: Comparison) -> bool:
    return any(measurement.baseline and not measurement.baseline.ok for measurement in comparison.alive())


def _profile_if_needed(group: list[Measurement], launcher: Launcher) -> None:
    able = [each for each in group if each.ok and each.can_be_profiled]
    wanted = [each for each in able if launcher.settings.operators or not each.provider.is_ort_cpu]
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


def _groups(measurements: list[Measurement]) -> list[list[Measurement]]:
    """As many at once as fit in memory, each with its baseline and with the reference for its provider."""
    room = machine.available_memory() * MEMORY_SHARE
    groups: list[list[Measurement]] = []
    for measurement in sorted(measurements, key=lambda each: each.baseline is each):
        references = [each for each in measurements if each.reference and each.row.provider == measurement.row.provider]
        party = [each for each in measurements if each in (measurement, measurement.baseline, *references[:1])]
        if any(set(party) <= set(group) for group in groups):
            continue
        joined = [each for each in measurements if groups and each in {*groups[-1], *party}]
        if joined and len(joined) <= MOST_AT_ONCE and sum(each.memory_bytes for each in joined) <= room:
            groups[-1] = joined
        else:
            groups.append(party)
    return groups
