"""One comparison: one mode of one workload, or of rival models, in rows that take turns."""

import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from ortmatrix.errors import Skipped
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers.divergence import locate_divergence
from ortmatrix.measure.answers.rows import compare_answers, conclude_answers
from ortmatrix.measure.check import check
from ortmatrix.measure.clock import align_clocks
from ortmatrix.measure.measurement import Measurement, SaveLog, set_back
from ortmatrix.measure.operators import profile
from ortmatrix.measure.starts import Templates, start_workers
from ortmatrix.measure.turns import FEWEST_SETS, Start, take_turns
from ortmatrix.plan.pairs import LONE_SHARE, Pairing
from ortmatrix.records import ComparisonRecord, Row, SetRecord, Variant
from ortmatrix.system import machine
from ortmatrix.system.progress import say, tick
from ortmatrix.targets.drivers import driver_beneath

MOST_AT_ONCE = 8  # with more, a round is too long for the machine to stay the same through it
MEMORY_SHARE = 0.7


class Referee(Protocol):
    """Says when a row may stop."""

    decided: set[Variant]

    def add(self, record: SetRecord) -> None: ...

    def open_rows(self, attempt: str, rows: Sequence[Row]) -> set[Variant]: ...

    def missing_steps(self, row: Row, step_seconds: float) -> int: ...


@dataclass
class Comparison:
    measurements: list[Measurement]
    pairing: Pairing
    identity: str
    prove: Callable[[list[Measurement]], None] = lambda measurements: None
    referee: Referee | None = None  # without one, every row takes all its time
    attempt: str = ""
    seconds: float = 0.0  # so far
    unused_seconds: float = 0.0  # of those that it was last given
    set_seconds: float = 0.0  # what its last set of processes took

    def alive(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.ok]

    def open(self) -> list[Measurement]:
        """Those that need more time."""
        alive = self.alive()
        if self.referee is None:
            return alive
        variants = self.referee.open_rows(self.attempt, [each.row for each in alive])
        return [each for each in alive if each.row.variant in variants]

    def undecided(self) -> list[Measurement]:
        """The open ones that have a baseline, where rows stop at all."""
        return [each for each in self.open() if each.row.has_baseline] if self.referee else []

    def pair(self) -> None:
        """As planned, but where a baseline has dropped out."""
        self._skip_lone_layers()
        alive = {measurement.row.variant: measurement for measurement in self.alive()}
        for variant, baseline in self.pairing.baselines(list(alive)).items():
            alive[variant].baseline = alive[baseline]
            alive[variant].row.set_baseline(baseline)
            compare_answers(alive[variant])

    def discard_answers(self) -> None:
        for path in filter(Path.is_file, (each.answer.path for each in self.measurements)):
            path.unlink()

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
    check(comparison.alive(), launcher)
    align_clocks(comparison.alive())
    checking = time.monotonic() - started
    comparison.prove(comparison.alive())
    while True:
        comparison.attempt = uuid.uuid4().hex[:12]
        comparison.pair()
        groups = _groups(comparison.alive())
        for group in groups:
            _profile_if_needed(group, launcher)
        shares = [len(_compared_within(group, group)) or LONE_SHARE for group in groups]
        seconds = launcher.settings.budget * sum(shares) - checking
        yield from _time(comparison, launcher, groups, shares, seconds, FEWEST_SETS)
        # Rows that lost their baseline start again with another, so that they still get a verdict.
        if not _orphans(comparison):
            break
    comparison.seconds = time.monotonic() - started
    yield _closed(comparison, save_log)
    # The verdict is stored by now, however this ends. A row that is not steady would part anywhere.
    differing = [each for each in comparison.alive() if each.row.differs_unasked and not each.trains]
    for measurement in (each for each in differing if each.row.steady is not False):
        assert measurement.baseline and measurement.row.divergence
        say(f"{measurement.row.workload}: {measurement.row.cell} gives other outputs; finding where they first part")
        locate_divergence(measurement, measurement.baseline, measurement.row.divergence, launcher)
    if differing:
        yield _closed(comparison, save_log)


def go_on(
    comparison: Comparison, launcher: Launcher, save_log: SaveLog, seconds: float
) -> Iterator[SetRecord | ComparisonRecord]:
    """Spends time that others have saved on the rows that are still undecided."""
    started, undecided = time.monotonic(), comparison.undecided()
    groups = _groups(_with_baselines(undecided, comparison.alive()))
    shares = [len(_compared_within(undecided, group)) for group in groups]
    yield from _time(comparison, launcher, groups, shares, seconds, 1)
    comparison.seconds += time.monotonic() - started
    yield from measure(comparison, launcher, save_log) if _orphans(comparison) else [_closed(comparison, save_log)]


def _closed(comparison: Comparison, save_log: SaveLog) -> ComparisonRecord:
    for measurement in comparison.alive():
        conclude_answers(measurement)
    undecided = comparison.undecided()
    for measurement in comparison.measurements:
        row = measurement.row
        row.log, row.notes = row.log or measurement.keep_log(save_log), list(dict.fromkeys(row.notes))
        if comparison.referee and measurement.ok and row.has_baseline:
            row.ended_by = "clock" if measurement in undecided else "verdict"
    rows = [measurement.row for measurement in comparison.measurements]
    return ComparisonRecord(
        attempt=comparison.attempt, identity=comparison.identity, seconds=comparison.seconds, rows=rows
    )


def _orphans(comparison: Comparison) -> bool:
    return any(measurement.baseline and not measurement.baseline.ok for measurement in comparison.alive())


def _profile_if_needed(group: list[Measurement], launcher: Launcher) -> None:
    able = [each for each in group if each.ok and each.can_be_profiled]
    wanted = [each for each in able if launcher.settings.operators or not each.provider.is_ort_cpu]
    if wanted:
        tick(f"{wanted[0].row.workload}, {wanted[0].row.mode}: profiling")
        profile(wanted, launcher)


def _time(
    comparison: Comparison,
    launcher: Launcher,
    groups: list[list[Measurement]],
    shares: Sequence[float],
    seconds: float,
    fewest: int,
) -> Iterator[SetRecord]:
    """Each group gets its share of the time that those before it have left."""
    deadline = time.monotonic() + seconds
    for number, (group, share) in enumerate(zip(groups, shares, strict=True)):
        if not share or _orphans(comparison):
            continue
        started = time.monotonic()
        own = share * max((deadline - started) / sum(shares[number:]), seconds / sum(shares))
        with ExitStack() as lifetime:
            # A copy's first step meets a few more page faults, which a history would take for a change.
            forked = Templates(group, launcher, lifetime).start_workers
            start: Start = forked if comparison.referee else partial(start_workers, launcher=launcher)
            needed, steps = partial(_needed, comparison, group), partial(_missing_steps, comparison)
            for record in take_turns(group, needed, start, comparison.attempt, own, fewest, steps):
                comparison.set_seconds, started = time.monotonic() - started, time.monotonic()
                if comparison.referee:
                    comparison.referee.add(record)
                yield record
    comparison.unused_seconds = deadline - time.monotonic()


def _needed(comparison: Comparison, group: list[Measurement]) -> list[Measurement]:
    """The open rows that can meet their baseline in this group, and those baselines."""
    if _orphans(comparison):
        return []
    wanted = [each for each in comparison.open() if each in group]
    return _with_baselines([each for each in wanted if each.baseline in group], group) if comparison.referee else wanted


def _missing_steps(comparison: Comparison, needed: list[Measurement]) -> int:
    """Rows with no verdict to wait for still wait for their percentiles, which need steps and not sets."""
    referee = comparison.referee
    if referee is None or any(each.row.variant not in referee.decided for each in _compared_within(needed, needed)):
        return 0
    return max(referee.missing_steps(each.row, each.step_seconds) for each in needed)


def _with_baselines(some: list[Measurement], among: list[Measurement]) -> list[Measurement]:
    return [each for each in among if each in some or any(other.baseline is each for other in some)]


def _compared_within(some: list[Measurement], group: list[Measurement]) -> list[Measurement]:
    return [each for each in some if each in group and each.baseline is not each and each.baseline in group]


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
