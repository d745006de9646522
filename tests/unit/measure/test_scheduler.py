"""Who takes turns with whom, and for how long."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmatrix.measure import scheduler
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios import scenario_of
from ortmatrix.measure.timing import groups as grouping
from ortmatrix.measure.timing.turns import fit_turns
from ortmatrix.plan.pairs import Pairing
from ortmatrix.records import Row, SetRecord, Settings
from ortmatrix.stats.stopping import Need


def rows(*specs):
    return [
        Row(workload="w", mode="inference", **dict(zip(["cell", "provider", "driver"], spec.split(), strict=True)))
        for spec in specs
    ]


@given(st.integers(2, 40), st.integers(1, 12))
def test_binaries_that_do_not_fit_in_memory_together_each_meet_the_baseline(count, room):
    measurements = [
        Measurement(row, None, scenario_of("inference"), memory_bytes=100)
        for row in rows(*(f"{n} cpu c" for n in range(count)))
    ]
    for measurement in measurements:
        measurement.baseline = measurements[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grouping.machine, "available_memory", lambda: room * 100)
        groups = grouping.in_groups(measurements)
    assert all(
        group[0] is measurements[0] and len(group) <= max(2, min(room, grouping.MOST_AT_ONCE)) for group in groups
    )
    assert [measurement for group in groups for measurement in group[1:]] == measurements[1:]


def test_a_csharp_row_whose_c_row_failed_gets_no_time():
    shared = {"cell": "a", "workload": "mlp", "mode": "inference", "provider": "cuda"}
    rows = [Row(**shared, driver="c", status="failed"), Row(**shared, driver="csharp")]
    comparison = Comparison([Measurement(row, None, scenario_of("inference")) for row in rows], Pairing(), "")
    comparison.begin_attempt()
    assert [measurement.row.status for measurement in comparison.measurements] == ["failed", "skipped"]


@pytest.mark.parametrize(("mode", "samples"), [("inference", [49, 1]), ("training", [1, 1])])
def test_a_short_step_beside_a_long_one_gets_a_warm_turn_unless_it_trains(mode, samples):
    pair = [
        Measurement(row, None, scenario_of(mode), step_seconds=seconds)
        for row, seconds in zip(rows("a cpu c", "a webgpu c"), (1e-4, 0.3), strict=True)
    ]
    assert [turn.samples for turn in fit_turns(pair).values()] == samples


class Bench:
    """A scheduler whose sets take a second each, by its own clock. `script` has each cell's need after each set."""

    def __init__(self, monkeypatch, **settings):
        self.now, self.sets, self.script = 0.0, [], {}
        self.scheduler = scheduler.Scheduler(SimpleNamespace(settings=Settings(**settings)), lambda _: None, None, 1)
        monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(scheduler, "ProcessSet", self.process_set)
        monkeypatch.setattr(scheduler, "needs", self.needs)
        monkeypatch.setattr(scheduler, "missing_steps", lambda *_: 100)
        for name in ("scheduler.check", "scheduler.compare_answers", "comparison.conclude_answers"):
            monkeypatch.setattr(f"ortmatrix.measure.{name}", lambda *_: None)

    def needs(self, rows, samples, *_):
        return {
            row.variant: each[min(samples.count, len(each) - 1)] for row in rows if (each := self.script.get(row.cell))
        }

    def process_set(self, group, *_):
        self.now += 0.25

        def take_turns(turns, seconds, steps, most_seconds):
            self.sets.append(("".join(each.row.cell for each in group), steps))
            self.now += 0.75
            return 0.01

        record = SetRecord(attempt="", steps_per_sample=1, processes=[])
        return SimpleNamespace(take_turns=take_turns, finish=lambda attempt: record)

    def measure(self, **script):
        self.script |= script
        group = [
            Measurement(row, None, scenario_of("inference"), step_seconds=1)
            for row in rows(*(f"{n} cpu c" for n in script))
        ]
        self.scheduler.measure(Comparison(group, Pairing(), ""))
        return [each.row for each in group]


SETS, STEPS, DONE = Need.MORE_SETS, Need.MORE_STEPS, Need.DONE


def test_a_decided_row_leaves_the_turns_and_a_baseline_stays_for_the_open_ones(monkeypatch):
    bench = Bench(monkeypatch)
    bench.measure(a=[], b=[SETS] * 3 + [DONE], c=[SETS] * 4 + [STEPS, DONE])
    assert bench.sets == [("abc", 0)] * 3 + [("ac", 0), ("ac", 100)]


def test_the_full_budget_changes_only_when_a_row_stops(monkeypatch):
    bench = Bench(monkeypatch, full_budget=True)
    assert [row.ended_by for row in bench.measure(a=[], b=[SETS] * 3 + [DONE])] == [None, None]
    assert bench.sets == [("ab", 0)] * 8


def test_an_open_row_gets_what_comparisons_save_and_not_what_lone_rows_do(monkeypatch):
    bench = Bench(monkeypatch)
    undecided = bench.measure(a=[], b=[SETS])[1]
    bench.measure(c=[SETS] * 3 + [DONE])
    decided = bench.measure(d=[], e=[SETS] * 3 + [DONE])[1]
    bench.scheduler.spend_what_was_saved()
    assert [cells for cells, _ in bench.sets] == ["ab"] * 8 + ["c"] * 3 + ["de"] * 3 + ["ab"] * 5
    assert (undecided.ended_by, decided.ended_by) == ("clock", "verdict")
