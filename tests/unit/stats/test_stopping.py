"""When a row may stop, and that stopping costs neither the intervals' honesty nor the ratios'."""

import math

import numpy as np
import pytest

from error_rate import misses, simulated_row
from ortmatrix.records import Process, Row, SetRecord, Settings
from ortmatrix.stats.estimate import estimate
from ortmatrix.stats.ratios import step_ratios
from ortmatrix.stats.samples import Samples
from ortmatrix.stats.stopping import Need, is_decided, needs


def simulated(runs, *case, **more):
    random = np.random.default_rng(1)
    return [simulated_row(random, *case, **more) for _ in range(runs)]


# benchmarks/error_rate.py has a grid of these.
@pytest.mark.parametrize(("percent", "between", "within"), [(0, 2, 0), (2, 1, 2)])
def test_the_interval_holds_the_truth_wherever_a_row_stops(percent, between, within):
    assert np.mean([misses(each, percent) for each in simulated(300, percent, between, within)]) <= 0.055


def test_a_verdict_alone_decides_nothing():
    found = estimate(np.log([1.04, 1.12, 1.06, 1.1, 1.08, 1.09]), 1)
    assert found.verdict(2) == "slower" and not is_decided(found, 2)


def test_noisy_sets_that_agree_by_luck_decide_nothing():
    noisy, calm = (
        estimate([np.linspace(-reach, reach, 8) + at for at in (0.0095, 0.01, 0.0105)], 1) for reach in (0.08, 0.002)
    )
    assert not is_decided(noisy, 2) and is_decided(calm, 2)


@pytest.mark.parametrize(("percent", "threshold"), [(1, 0.5), (3, 2)])
def test_stopping_hardly_biases_the_ratio(percent, threshold):
    errors = [each.log_ratio - math.log1p(percent / 100) for each in simulated(200, percent, 0.7, threshold=threshold)]
    assert abs(np.mean(errors)) < 0.001


@pytest.mark.parametrize(
    ("percent", "verdict", "most_sets"), [(130, "slower", 3), (3, "slower", 5), (-5, "faster", 4), (0, "same", 6)]
)
def test_a_clear_row_stops_soon(percent, verdict, most_sets):
    found = simulated(50, percent, 0.4, 1)
    assert {each.verdict(2) for each in found} == {verdict}
    assert np.median([each.sets for each in found]) <= most_sets


def test_a_change_within_the_threshold_is_seldom_called_slower():
    assert np.mean([each.verdict(2) == "slower" for each in simulated(100, 1.5, 0.7)]) <= 0.06


def row(cell, baseline=None, **settings):
    made = Row(cell=cell, workload="w", mode="inference", provider="cpu", driver="c", settings=settings)
    made.set_baseline((baseline or made).variant)
    return made


def needs_after(sets, rows, settings=None, rounds=10):
    """Each row comes with its step in ms, and may have a load time, a spread of that, and every nth step stalled."""
    samples, random = Samples(), np.random.default_rng(0)
    for number in range(sets):
        processes = []
        for each, facts in rows:
            steps = (
                facts["ms"]
                * 1e6
                * np.exp(random.normal(0, 0.002, (rounds, 5)) + facts.get("noise", 0) * (-1) ** number)
            )
            steps.flat[:: facts.get("stall_every", 1)] *= 3 if "stall_every" in facts else 1
            load = facts.get("load", 1) * (1 + facts.get("load_spread", 0) * (-1) ** number)
            start = {"load_seconds": load, "first_step_seconds": 1, "peak_memory_bytes": 1}
            processes.append(Process.of(each.variant, turns=steps.astype(int).tolist(), **start))
        samples.add(SetRecord(attempt="a", steps_per_sample=1, interleaved=False, processes=processes))
    found = needs([each for each, _ in rows], samples, settings or Settings(), len(rows) - 1)
    return [found.get(each.variant) for each, _ in rows]


def open_after(*arguments, **more):
    return [index for index, need in enumerate(needs_after(*arguments, **more)) if need]


OLD = row("old")
BASELINE = (OLD, {"ms": 1})


@pytest.mark.parametrize(
    ("facts", "settings", "stays_open"),
    [
        ({}, {}, False),
        ({"ms": 2.3}, {}, False),
        ({"noise": 0.05}, {}, True),
        ({"load_spread": 0.1}, {}, False),
        ({"load_spread": 0.1}, {"awaited": ["load"]}, True),
        ({"load_spread": 0.1}, {"thresholds": {"load": 10}}, True),
        ({"load_spread": 0.1, "load": 1.08}, {}, True),
        ({"load_spread": 0.2, "load": 1.25}, {}, True),
        ({"load_spread": 0.01, "load": 1.25}, {}, False),
    ],
)
def test_a_row_stays_open_while_its_step_or_a_metric_is_in_doubt(facts, settings, stays_open):
    rows = [BASELINE, (row("new", OLD), {"ms": 1, **facts})]
    assert open_after(4, rows, Settings(**settings)) == ([1] if stays_open else [])


def test_no_row_stops_before_three_sets_or_without_the_steps_for_a_p99():
    rows = [BASELINE, (row("new", OLD), {"ms": 5})]
    found = [needs_after(sets, rows, rounds=rounds)[1] for sets, rounds in ((2, 20), (3, 2), (3, 20))]
    assert found == [Need.MORE_SETS, Need.MORE_STEPS, Need.DONE]
    assert open_after(3, rows, Settings(budget=0.2), rounds=2) == []


@pytest.mark.parametrize(
    ("facts", "stays_open"), [({"ms": 5}, False), ({"ms": 5, "stall_every": 25}, True), ({"ms": 1}, True)]
)
def test_a_row_waits_for_the_ratio_of_its_p99_where_that_is_cheap_or_shows_a_stall(facts, stays_open):
    """150 steps give a p99, but no ratio. The step is twice the baseline's, which a stall cannot put in doubt."""
    rows = [(OLD, {"ms": facts["ms"] / 2}), (row("new", OLD), facts)]
    assert (open_after(3, rows), open_after(8, rows)) == ([1] if stays_open else [], [])


def test_settings_that_beat_the_baseline_stay_open_until_they_are_ranked():
    def sweep(*times):
        first = row("a", threads=1)
        others = [(row("a", first, threads=2 + at), {"ms": ms, "noise": 0.02}) for at, ms in enumerate(times)]
        return open_after(6, [(first, {"ms": 1}), *others])

    assert (sweep(0.5, 0.51, 3), sweep(0.3, 0.5, 3)) == ([1, 2], [])


def test_a_lone_row_stops_when_its_time_is_known():
    assert (open_after(4, [BASELINE]), open_after(4, [(OLD, {"ms": 1, "noise": 0.2})])) == ([], [0])


def test_a_lone_row_leaves_its_time_to_the_comparisons_of_its_run():
    rows = [(row("lone"), {"ms": 1, "noise": 0.2}), BASELINE, (row("new", OLD), {"ms": 1, "noise": 0.05})]
    assert (open_after(2, rows), open_after(4, rows)) == ([0, 2], [2])


def test_pools_are_compared_without_their_callers_waits():
    """Two threads, 3% apart. A neighbour takes the calling thread's core for 4 ms in most steps."""
    rows, samples = (row("new", threads=2), row("old", threads=2)), Samples()
    random, start = np.random.default_rng(0), {"load_seconds": 1, "first_step_seconds": 1, "peak_memory_bytes": 1}
    for _ in range(10):
        processes = []
        for each, ms in zip(rows, (2.06, 2), strict=True):
            waits = 4_000_000 * (random.random((8, 1)) < 0.7)
            turns = (ms * 1e6 * random.lognormal(0, 0.01, (8, 1)) + waits).astype(int).tolist()
            processes.append(Process.of(each.variant, turns=turns, step_waits=waits.ravel().tolist(), **start))
        samples.add(SetRecord(attempt="a", steps_per_sample=1, interleaved=False, processes=processes))
    found = step_ratios(*map(samples.of, rows), 1).reported(2)
    assert found.verdict(2) == "slower" and found.ratio == pytest.approx(1.03, abs=0.004)
