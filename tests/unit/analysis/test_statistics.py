"""Ratios, intervals, verdicts and baselines."""

import math
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmatrix.analysis.statistics import (
    Estimate,
    choose_estimate,
    estimate,
    quiet_log_time,
    sample_times,
    set_log_ratio,
)
from ortmatrix.records import Process
from ortmatrix.worker import serve

log_ratios = st.lists(st.floats(-1, 1), min_size=3, max_size=30)
times = st.lists(st.floats(1e3, 1e9), min_size=1, max_size=50).map(np.array)


@given(log_ratios, st.integers(1, 100))
def test_swapping_the_binaries_inverts_the_ratio_and_its_interval(values, comparisons):
    one, other = estimate(values, comparisons), estimate([-value for value in values], comparisons)
    assert one.interval[0] <= one.ratio <= one.interval[1]
    assert one.interval == pytest.approx((1 / other.interval[1], 1 / other.interval[0]))
    assert one.interval[1] >= estimate(values, 1).interval[1]


@given(times, st.floats(0.5, 2), st.integers(1, 2))
def test_drift_that_hits_both_binaries_cancels(drift, factor, threads):
    assert set_log_ratio(np.log(drift * factor), np.log(drift), threads) == pytest.approx(math.log(factor), abs=1e-9)


def test_disturbed_turns_and_a_few_disturbed_sets_do_not_move_the_ratio():
    assert quiet_log_time(np.log([103] * 5 + [400] * 15)) == pytest.approx(math.log(103))
    assert set_log_ratio(np.log([103, 206, 900, 103]), np.log([100, 200, 100, 500]), 1) == pytest.approx(math.log(1.03))
    found = estimate(np.log([1.03] * 8 + [1.6, 2]), 1)
    assert (found.ratio, found.verdict(2)) == (pytest.approx(1.03), "slower")


@pytest.mark.parametrize(
    ("mean_ratio", "sets", "expected"),
    [
        (1.5, 12, (1.5, "slower")),
        (1.03, 12, (1, "same")),
        (1.05, 12, (1, "inconclusive")),
        (1.5, 3, (1, "inconclusive")),
    ],
)
def test_a_stall_that_spares_the_best_steps_is_found_by_the_means(mean_ratio, sets, expected):
    found = choose_estimate(Estimate(0, 0.005, sets, 1), Estimate(math.log(mean_ratio), 0.02, sets, 1), 2)
    assert (found.ratio, found.verdict(2)) == expected


def test_the_time_that_a_long_step_waited_for_its_core_is_taken_off():
    facts = {"cell": "a", "provider": "cpu", "driver": "c", "load_seconds": 0, "first_step_seconds": 0}
    process = Process(**facts, peak_memory_bytes=0, turns=[[300], [210]], waits=[100, 10])
    assert sample_times(process)[0].tolist() == [[200], [200]]
    for elsewhere in ({"settings": {"threads": 2}}, {"provider": "webgpu"}):
        assert sample_times(process.model_copy(update=elsewhere))[0].tolist() == [[300], [210]]
    process.turns = [[100, 200], [100, 110]]
    assert sample_times(process)[1] == 100


@pytest.mark.parametrize(
    ("ratio", "spread", "verdict"),
    [
        (1.01, 0.005, "same"),
        (1.03, 0.02, "slower"),
        (0.97, 0.02, "faster"),
        (1.015, 0.015, "inconclusive"),
        (1.05, 0.2, "inconclusive"),
    ],
)
def test_verdicts(ratio, spread, verdict):
    assert Estimate(math.log(ratio), spread, 12, 1).verdict(2) == verdict


@pytest.mark.parametrize("comparisons", [1, 50])
def test_a_run_raises_a_false_alarm_once_in_twenty_however_many_comparisons_it_has(comparisons):
    random, runs = np.random.default_rng(0), 600

    def alarmed():
        baseline, *others = random.standard_t(5, (comparisons + 1, 10)) * 0.01
        return any(estimate(other - baseline, comparisons).verdict(0) != "inconclusive" for other in others)

    assert 0.005 < sum(alarmed() for _ in range(runs)) / runs < 0.06


@given(st.sampled_from([0.95, 1, 1.01, 1.04]), st.floats(0.01, 0.1))
def test_the_suggested_budget_settles_an_inconclusive_row(ratio, spread):
    budget = Estimate(math.log(ratio), spread, 8, 3).budget_to_settle(2, 8)
    assert budget > 8
    assert Estimate(math.log(ratio), spread, round(budget), 3).verdict(2) != "inconclusive"


def test_a_wait_outside_the_samples_is_not_taken_off_them(monkeypatch):
    def descheduled_while_reading():
        time.sleep(0.02)
        return next(readings)

    readings, requests = iter([0, 20_000_000]), serve.Requests()
    requests.session = SimpleNamespace(step=lambda: None)
    monkeypatch.setattr(serve, "waited_for_a_core", descheduled_while_reading)
    assert requests.turn(warm_up=0, samples=1, steps_per_sample=1)["waited"] == 0
