"""Who takes turns with whom, and for how long."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmatrix.analysis.stopping import StoppingRule
from ortmatrix.launch.launcher import Launch
from ortmatrix.measure import comparison
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.turns import fit_turns
from ortmatrix.pipeline import timing
from ortmatrix.plan.pairs import Pairing
from ortmatrix.records import Row, Settings


def rows(*specs):
    return [
        Row(workload="w", mode="inference", **dict(zip(["cell", "provider", "driver"], spec.split(), strict=True)))
        for spec in specs
    ]


@given(st.integers(2, 40), st.integers(1, 12))
def test_binaries_that_do_not_fit_in_memory_together_each_meet_the_baseline(count, room):
    measurements = [
        Measurement(row, Launch([], {}), {}, None, memory_bytes=100)
        for row in rows(*(f"{n} cpu c" for n in range(count)))
    ]
    for measurement in measurements:
        measurement.baseline = measurements[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comparison.machine, "available_memory", lambda: room * 100)
        groups = comparison._groups(measurements)
    assert all(
        group[0] is measurements[0] and len(group) <= max(2, min(room, comparison.MOST_AT_ONCE)) for group in groups
    )
    assert [measurement for group in groups for measurement in group[1:]] == measurements[1:]


def test_a_csharp_row_whose_c_row_failed_gets_no_time():
    shared = {"cell": "a", "workload": "mlp", "mode": "inference", "provider": "cuda"}
    rows = [Row(**shared, driver="c", status="failed"), Row(**shared, driver="csharp")]
    comparison = Comparison([Measurement(row, None, {}, None) for row in rows], Pairing(), "")
    comparison.pair()
    assert [measurement.row.status for measurement in comparison.measurements] == ["failed", "skipped"]


@pytest.mark.parametrize(("mode", "samples"), [("inference", [49, 1]), ("training", [1, 1])])
def test_a_short_step_beside_a_long_one_gets_a_warm_turn_unless_it_trains(mode, samples):
    pair = [
        Measurement(row.model_copy(update={"mode": mode}), None, {}, None, step_seconds=seconds)
        for row, seconds in zip(rows("a cpu c", "a webgpu c"), (1e-4, 0.3), strict=True)
    ]
    assert [turn.samples for turn in fit_turns(pair).values()] == samples


def test_a_decided_row_leaves_the_turns_and_a_baseline_stays_for_the_open_ones():
    first, decided, undecided, lone = group = [
        Measurement(row, None, {}, None) for row in rows("a cpu c", "b cpu c", "c cpu c", "a webgpu c")
    ]
    referee = SimpleNamespace(open_rows=lambda attempt, rows: {each.row.variant for each in still_open})
    first.baseline = decided.baseline = undecided.baseline = first
    lone.baseline = lone
    for still_open, needed in (([undecided], [first, undecided]), ([lone], [lone]), ([], [])):  # noqa: B007
        assert comparison._needed(Comparison(group, Pairing(), "", referee=referee), group) == needed
    assert comparison._needed(Comparison(group, Pairing(), ""), group) == group


@pytest.mark.parametrize(
    ("state", "step_seconds", "wanted"),
    [("lone", 0.01, 100), ("lone", 0.1, 0), ("open", 0.01, 0), ("decided", 0.01, 100)],
)
def test_only_rows_that_await_no_verdict_get_sets_that_are_sized_for_a_p99(state, step_seconds, wanted):
    group = [Measurement(row, None, {}, None, step_seconds=step_seconds) for row in rows("a cpu c", "b cpu c")]
    for each in group:
        each.baseline = each if state == "lone" else group[0]
    referee = StoppingRule(Settings(), 1)
    referee.decided = {group[1].row.variant} if state == "decided" else set()
    assert comparison._missing_steps(Comparison(group, Pairing(), "", referee=referee), group) == wanted


@pytest.mark.parametrize(("cells", "shared"), [(["a"], 0), (["a", "b"], 3)])
def test_only_the_time_that_a_comparison_saves_is_shared(monkeypatch, cells, shared):
    workload = SimpleNamespace(spec=SimpleNamespace(name="w"))
    group = [Measurement(row, None, {}, workload) for row in rows(*(f"{cell} cpu c" for cell in cells))]
    for each in group:
        each.row.set_baseline(group[0].row.variant)
    monkeypatch.setattr(timing, "measure", lambda *_: [])
    run = timing.Timing(SimpleNamespace(settings=Settings()), SimpleNamespace(save_log=None), planned=1)
    run.measure(Comparison(group, Pairing(), "", unused_seconds=3))
    assert run.saved_seconds == shared
