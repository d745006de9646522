"""Gives a run's time to the rows that need it. stats/stopping.py says which those are."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers.divergence import locate_divergence
from ortmatrix.measure.check import check
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.examples import compare_answers
from ortmatrix.measure.measurement import Measurement, SaveLog
from ortmatrix.measure.timing.clock import align_clocks
from ortmatrix.measure.timing.groups import compared_within, in_groups, with_baselines
from ortmatrix.measure.timing.operators import profile
from ortmatrix.measure.timing.starts import Templates
from ortmatrix.measure.timing.turns import TURN_SECONDS, ProcessSet, fit_turns
from ortmatrix.measure.traffic.soak import soak
from ortmatrix.measure.traffic.windows import WindowSet
from ortmatrix.plan.pairs import LONE_SHARE
from ortmatrix.records import ComparisonRecord, SetRecord
from ortmatrix.stats.stopping import FEWEST_SETS, Need, missing_steps, needs
from ortmatrix.system.progress import tick
from ortmatrix.units import listed, plural

WANTED_SETS = 8
GROWTH = 0.05  # a set takes turns for at least this share of the time so far, so that a long budget has few starts


@dataclass
class Scheduler:
    launcher: Launcher
    store: Callable[[SetRecord | ComparisonRecord], None]
    save_log: SaveLog
    planned: int  # how many rows of the run have a baseline
    traces: bool = True  # where outputs differ, it finds the first node that does
    saved_seconds: float = 0.0
    waiting: list[Comparison] = field(default_factory=list)

    def measure(self, comparison: Comparison) -> None:
        started = time.monotonic()
        check(comparison.alive(), self.launcher)
        align_clocks(comparison.alive())
        checking = time.monotonic() - started
        comparison.prove(comparison.alive())
        while True:
            comparison.begin_attempt()
            paused = time.monotonic()
            compare_answers(comparison.alive(), self.launcher)
            started += time.monotonic() - paused  # the examples are checked outside the budget
            groups = in_groups(comparison.alive())
            for group in groups:
                profile(group, self.launcher)
            shares = [len(compared_within(group, group)) or LONE_SHARE for group in groups]
            seconds = self.launcher.settings.budget * sum(shares) - checking
            unused = self._time(comparison, groups, shares, seconds, FEWEST_SETS)
            if not comparison.lost_a_baseline:  # else its rows start again with another, and still get a verdict
                break
        comparison.seconds = time.monotonic() - started
        for each in (each for each in comparison.alive() if self.launcher.settings.soak and each.can_be_soaked):
            with each.catching_errors():
                soak(each, self.launcher)
        self._close(comparison)
        if self.traces:
            self._trace_differences(comparison)
        if any(each.row.has_baseline for each in comparison.measurements):  # a lone row has no budget to share
            self.saved_seconds += unused
        if self._undecided(comparison):
            self.waiting.append(comparison)
        else:
            comparison.discard_answers()

    def spend_what_was_saved(self) -> None:
        waiting = [(each, self._undecided(each)) for each in self.waiting]
        for number, (comparison, undecided) in enumerate(waiting):
            seconds = self.saved_seconds * len(undecided) / sum(len(rows) for _, rows in waiting[number:])
            if seconds <= comparison.set_seconds:
                continue
            task = f"{listed(list(dict.fromkeys(each.row.workload for each in undecided)), 3)}, {undecided[0].row.mode}"
            tick(f"{task}: up to {seconds:.0f} s more for {plural(len(undecided), 'undecided row')}")
            started, groups = time.monotonic(), in_groups(with_baselines(undecided, comparison.alive()))
            shares: list[float] = [len(compared_within(undecided, group)) for group in groups]
            self.saved_seconds -= seconds - self._time(comparison, groups, shares, seconds, 1)
            comparison.seconds += time.monotonic() - started
            (self.measure if comparison.lost_a_baseline else self._close)(comparison)

    def _stops_early(self, comparison: Comparison) -> bool:
        """A reference is there for the history, which needs exact ratios more than quick verdicts."""
        return not (self.launcher.settings.full_budget or any(each.reference for each in comparison.measurements))

    def _needs(self, comparison: Comparison) -> dict[Measurement, Need]:
        """Of the rows that are not done."""
        alive = comparison.alive()
        if not self._stops_early(comparison):
            return dict.fromkeys(alive, Need.MORE_SETS)
        found = needs([each.row for each in alive], comparison.samples, self.launcher.settings, self.planned)
        return {each: need for each in alive if (need := found.get(each.row.variant))}

    def _undecided(self, comparison: Comparison) -> list[Measurement]:
        return [each for each in self._needs(comparison) if each.row.has_baseline and self._stops_early(comparison)]

    def _time(
        self, comparison: Comparison, groups: list[list[Measurement]], shares: list[float], seconds: float, fewest: int
    ) -> float:
        """Each group gets its share of the time that those before it have left. Gives what the last has left."""
        deadline = time.monotonic() + seconds
        for number, (group, share) in enumerate(zip(groups, shares, strict=True)):
            if share:
                own = share * max((deadline - time.monotonic()) / sum(shares[number:]), seconds / sum(shares))
                with ExitStack() as lifetime:
                    self._take_sets(comparison, group, Templates(group, self.launcher, lifetime), own, fewest)
        return deadline - time.monotonic()

    def _take_sets(
        self, comparison: Comparison, group: list[Measurement], templates: Templates, seconds: float, fewest: int
    ) -> None:
        """Until no row of the group needs one, or the `fewest` are taken and the time is spent."""
        begun, turns, done, closing = time.monotonic(), fit_turns(group), 0, 0.0
        while not comparison.lost_a_baseline:
            found = self._needs(comparison)
            wanted = [each for each in group if each in found and (each.reference or each.baseline in group)]
            if not (rows := with_baselines(wanted, group)):
                return
            started = time.monotonic()
            left, sets_left = begun + seconds - started, max(fewest - done, 1)
            tick(f"{rows[0].row.workload}, {rows[0].row.mode}: set {done + 1}, at most {max(left, 0):.0f} s left")
            # Percentiles need steps and not sets. Where no verdict is awaited, sets are made long enough for them.
            awaited = any(found[each] is Need.MORE_SETS and each.row.has_baseline for each in wanted)
            steps = (
                0
                if awaited
                else max(missing_steps(comparison.samples.of(each.row), self.launcher.settings) for each in rows)
            )
            with ExitStack() as stack:
                processes = (WindowSet if rows[0].row.serves else ProcessSet)(rows, templates.start_workers, stack)
                overhead = time.monotonic() - started + closing
                window = set_length(started - begun, left, overhead, sets_left)
                round_seconds = processes.take_turns(turns, window, steps / sets_left, left / sets_left - overhead)
                timed = time.monotonic()
                record = processes.finish(comparison.attempt)
            closing, comparison.set_seconds, done = time.monotonic() - timed, time.monotonic() - started, done + 1
            comparison.samples.add(record)
            self.store(record)
            if done >= fewest and begun + seconds - time.monotonic() < overhead + max(round_seconds, window / 3):
                return

    def _close(self, comparison: Comparison) -> None:
        undecided = self._undecided(comparison)
        for each in comparison.alive() if self._stops_early(comparison) else ():
            each.row.ended_by = None if not each.row.has_baseline else "clock" if each in undecided else "verdict"
        self.store(comparison.record(self.save_log))

    def _trace_differences(self, comparison: Comparison) -> None:
        """The verdict is stored by now, however this ends. A row that is not steady would part anywhere."""
        differing = [each for each in comparison.alive() if each.row.has_wrong_outputs and each.scenario.traceable]
        for each in (each for each in differing if each.row.steady is not False):
            assert each.baseline and each.row.divergence
            tick(f"{each.row.workload}: {each.row.cell} gives other outputs; finding where they first part")
            locate_divergence(each, each.baseline, each.row.divergence, self.launcher)
        if differing:
            self._close(comparison)


def set_length(spent: float, left: float, overhead: float, fewest_left: int) -> float:
    """How long one set takes turns. Processes differ as turns do, so many short sets beat a few long ones."""
    wanted = min(max(overhead, spent * GROWTH), max((spent + left) / WANTED_SETS - overhead, overhead / 2))
    sets_left = max(round(left / (overhead + wanted)), fewest_left)
    return max(left / sets_left - overhead, 10 * TURN_SECONDS)
