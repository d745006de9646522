"""When a row may stop, and that stopping costs neither the intervals' honesty nor the ratios'."""

import math

import numpy as np
import pytest

from ortmatrix.analysis.samples import Samples
from ortmatrix.analysis.statistics import FIRST_LOOK, estimate
from ortmatrix.analysis.stopping import StoppingRule, is_decided
from ortmatrix.analysis.weighting import weighted_estimate
from ortmatrix.records import Process, Row, SetRecord, Settings


def stopped(log_ratios, threshold, comparisons=1, variances=None):
    """The estimate that is reported, where the clock allows that many sets."""
    variances = [math.nan] * len(log_ratios) if variances is None else variances
    for sets in range(FIRST_LOOK, len(log_ratios) + 1):
        found = weighted_estimate(log_ratios[:sets], variances[:sets], comparisons, "verdict")
        if is_decided(found, threshold):
            return found
    return weighted_estimate(log_ratios, variances, comparisons, "clock")


def draws(percent, spread, runs=1000, sets=15):
    return math.log1p(percent / 100) + np.random.default_rng(1).normal(0, spread / 100, (runs, sets))


def misses(found, percent):
    return not found.interval[0] <= 1 + percent / 100 <= found.interval[1]


# The first is the worst of a grid of truths, spreads and budgets.
@pytest.mark.parametrize(("percent", "spread", "sets"), [(0, 4, 30), (2, 2, 15), (3, 1, 15)])
def test_the_interval_holds_the_truth_wherever_a_row_stops(percent, spread, sets):
    missed = [misses(stopped(each, 2), percent) for each in draws(percent, spread, sets=sets)]
    assert np.mean(missed) <= 0.055


def uneven_draws(percent, between, within, runs=1000, sets=15):
    """Some sets are calmer than others, and each knows only roughly how calm it was."""
    random = np.random.default_rng(1)
    variances = (within / 100 * random.lognormal(0, 0.7, (runs, sets))) ** 2
    log_ratios = math.log1p(percent / 100) + random.normal(0, np.sqrt((between / 100) ** 2 + variances))
    return zip(log_ratios, variances * random.chisquare(8, (runs, sets)) / 8, strict=True)


@pytest.mark.parametrize(("percent", "between", "within", "sets"), [(0, 4, 0.2, 30), (2, 2, 0.2, 15), (0, 1, 2, 20)])
def test_weighted_sets_keep_that_error_rate(percent, between, within, sets):
    runs = uneven_draws(percent, between, within, sets=sets)
    assert np.mean([misses(stopped(each, 2, 1, variances), percent) for each, variances in runs]) <= 0.055


def test_weights_decide_more_rows_on_an_uneven_machine():
    runs = list(uneven_draws(0, 0.2, 1.5, runs=200, sets=12))
    weighted = np.mean([stopped(each, 2, 1, variances).verdict(2) == "same" for each, variances in runs])
    trimmed = np.mean([stopped(each, 2).verdict(2) == "same" for each, _ in runs])
    assert weighted > 0.85 and trimmed < weighted - 0.1


def test_noisy_sets_that_agree_by_luck_decide_nothing():
    lucky = np.log([1.0095, 1.01, 1.0105])
    noisy, calm = (weighted_estimate(lucky, [each**2] * 3, 1, "verdict") for each in (0.015, 0.001))
    assert not is_decided(noisy, 2) and is_decided(calm, 2)


def test_a_calm_set_with_a_bad_layout_is_passed_over():
    found = weighted_estimate(np.log([1.029, 1.031] * 4 + [1.6]), [1e-5] * 9, 1, "clock")
    assert found.ratio == pytest.approx(1.03, abs=1e-4) and found.verdict(2) == "slower"


def test_ordinary_intervals_would_not_stand_those_looks():
    def ever_misses(log_ratios):
        return any(misses(estimate(log_ratios[:sets], 1), 0) for sets in range(FIRST_LOOK, len(log_ratios) + 1))

    assert np.mean([ever_misses(each) for each in draws(0, 4, runs=200)]) > 0.12


def test_many_comparisons_hold_together_under_stopping():
    runs = draws(0, 2.5, runs=5000, sets=8).reshape(-1, 10, 8)
    assert np.mean([any(misses(stopped(each, 2, 10), 0) for each in run) for run in runs]) <= 0.055


@pytest.mark.parametrize(("percent", "threshold"), [(0, 2), (1, 0.5), (2, 2), (3, 2), (130, 2)])
def test_stopping_does_not_bias_the_ratio(percent, threshold):
    errors = [stopped(each, threshold).log_ratio - math.log1p(percent / 100) for each in draws(percent, 0.7)]
    assert abs(np.mean(errors)) < 0.001


@pytest.mark.parametrize(
    ("percent", "verdict", "most_sets"), [(130, "slower", 3), (3, "slower", 5), (-5, "faster", 4), (0, "same", 6)]
)
def test_a_clear_row_stops_soon(percent, verdict, most_sets):
    found = [stopped(each, 2) for each in draws(percent, 0.7, runs=100)]
    assert {each.verdict(2) for each in found} == {verdict}
    assert np.median([each.sets for each in found]) <= most_sets


def test_a_change_within_the_threshold_is_seldom_called_slower():
    assert np.mean([stopped(each, 2).verdict(2) == "slower" for each in draws(1.5, 0.7, runs=200)]) < 0.05


def row(cell, baseline=None, **settings):
    made = Row(cell=cell, workload="w", mode="inference", provider="cpu", driver="c", settings=settings)
    made.set_baseline((baseline or made).variant)
    return made


def open_after(sets, rows, settings=None, rounds=10):
    """Each row comes with its step in ms, and may have a load time, a spread of that, and every nth step stalled."""
    rule, random = StoppingRule(settings or Settings(), len(rows) - 1), np.random.default_rng(0)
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
        rule.add(SetRecord(attempt="a", steps_per_sample=1, interleaved=False, processes=processes))
    still_open = rule.open_rows("a", [each for each, _ in rows])
    return [index for index, (each, _) in enumerate(rows) if each.variant in still_open]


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
        ({"stall_every": 25}, {}, True),
    ],
)
def test_a_row_stays_open_while_its_step_or_a_metric_is_in_doubt(facts, settings, stays_open):
    rows = [BASELINE, (row("new", OLD), {"ms": 1, **facts})]
    assert open_after(4, rows, Settings(**settings)) == ([1] if stays_open else [])


def test_no_row_stops_before_three_sets_or_without_the_steps_for_a_p99():
    rows = [BASELINE, (row("new", OLD), {"ms": 5})]
    assert (open_after(2, rows), open_after(3, rows, rounds=2), open_after(3, rows)) == ([1], [1], [])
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
        return open_after(4, [(first, {"ms": 1}), *others])

    assert (sweep(0.5, 0.51, 3), sweep(0.3, 0.5, 3)) == ([1, 2], [])


def test_a_lone_row_stops_when_its_time_is_known():
    assert (open_after(4, [BASELINE]), open_after(4, [(OLD, {"ms": 1, "noise": 0.2})])) == ([], [0])


def test_a_lone_row_leaves_its_time_to_the_comparisons_of_its_run():
    rows = [(row("lone"), {"ms": 1, "noise": 0.2}), BASELINE, (row("new", OLD), {"ms": 1, "noise": 0.05})]
    assert (open_after(2, rows), open_after(3, rows)) == ([0, 2], [2])


def stalled_pools(ended_by, **their_settings):
    """Two threads, 3% apart. A neighbour takes the calling thread's core for 4 ms in most steps."""
    rows, samples = (row("new", threads=2), row("old", threads=2, **their_settings)), Samples(1)
    random, start = np.random.default_rng(0), {"load_seconds": 1, "first_step_seconds": 1, "peak_memory_bytes": 1}
    for _ in range(10):
        processes = []
        for each, ms in zip(rows, (2.06, 2), strict=True):
            waits = 4_000_000 * (random.random((8, 1)) < 0.7)
            turns = (ms * 1e6 * random.lognormal(0, 0.01, (8, 1)) + waits).astype(int).tolist()
            processes.append(Process.of(each.variant, turns=turns, step_waits=waits.ravel().tolist(), **start))
        samples.add(SetRecord(attempt="a", steps_per_sample=1, interleaved=False, processes=processes))
    return samples.ratios(*rows, ended_by).quiet


def test_like_pools_are_compared_without_their_waits():
    found = stalled_pools("clock")
    assert found.verdict(2) == "slower" and found.ratio == pytest.approx(1.03, abs=0.004)


def test_unlike_pools_and_histories_keep_their_waits():
    unlike, history = stalled_pools("clock", spinning="off"), stalled_pools(None)
    assert unlike.log_ratio == history.log_ratio != stalled_pools("clock").log_ratio
