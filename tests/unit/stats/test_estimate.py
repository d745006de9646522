"""The estimator, its interval and the verdicts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mstats

from error_rate import process
from ortmatrix.stats.estimate import Estimate, estimate
from ortmatrix.stats.ratios import StepRatios, step_ratios

log_ratios = st.lists(st.floats(-1, 1), min_size=3, max_size=30, unique=True)


def of_sets(ratio, spread, sets=12):
    return Estimate(math.log(ratio), spread / math.sqrt(sets), sets, sets - 1)


@given(log_ratios, st.integers(1, 100))
def test_swapping_the_binaries_inverts_the_interval(values, comparisons):
    one, other = estimate(values, comparisons), estimate([-value for value in values], comparisons)
    assert one.interval == pytest.approx((1 / other.interval[1], 1 / other.interval[0]))


def test_with_one_value_in_each_set_it_is_the_textbooks_trimmed_t_interval():
    values = np.random.default_rng(0).standard_t(3, 102) * 0.1
    found = estimate(values, 1)
    expected = mstats.trimmed_mean_ci(values, (20 / 102 + 1e-9,) * 2, alpha=0.03)
    assert [found.log_ratio + side * found.half_width() for side in (-1, 1)] == pytest.approx(expected, rel=0.02)


def test_more_rounds_do_not_make_up_for_processes_that_disagree():
    biases = np.random.default_rng(0).normal(0, 0.03, 6)
    few, many = (estimate([np.full(rounds, each) for each in biases], 1) for rounds in (5, 500))
    assert many.half_width() > 0.8 * few.half_width() > 0.01


@given(st.lists(st.floats(-9, 0), min_size=1, max_size=50).map(np.array), st.floats(0.5, 2))
def test_drift_that_hits_both_binaries_cancels(drift, factor):
    ours, theirs = ({at: process(drift + at + math.log(each)) for at in range(3)} for each in (factor, 1))
    assert step_ratios(ours, theirs, 1).best.interval == pytest.approx((factor / 1.002, factor * 1.002), rel=1e-4)


def test_disturbed_rounds_and_a_disturbed_set_do_not_move_the_ratio():
    found = estimate([np.log([1.03] * 8 + [0.3, 4])] * 11 + [np.log([1.6] * 10)], 1)
    assert (found.ratio, found.verdict(2)) == (pytest.approx(1.03), "slower")


def test_calm_rounds_decide_although_most_were_disturbed():
    random = np.random.default_rng(0)
    ours, theirs = (
        {at: process(math.log(factor) + np.r_[np.zeros(4), random.uniform(0.1, 0.7, 8)]) for at in range(20)}
        for factor in (1.01, 1)
    )
    unweighted = estimate([ours[at].turns - theirs[at].turns for at in ours], 1)
    assert (step_ratios(ours, theirs, 1).best.verdict(0.5), unweighted.verdict(0.5)) == ("slower", "inconclusive")
    at_once = ({at: each._replace(interleaved=True) for at, each in side.items()} for side in (ours, theirs))
    assert step_ratios(*at_once, 1).best == unweighted


@pytest.mark.parametrize(("mean", "spread", "reported"), [(1.5, 0.02, 1.5), (1.03, 0.02, 1), (1.1, 0.2, 1)])
def test_a_stall_that_spares_the_best_steps_is_found_by_the_means(mean, spread, reported):
    assert StepRatios(of_sets(1, 0.005), of_sets(mean, spread)).reported(2).ratio == pytest.approx(reported)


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
    assert of_sets(ratio, spread).verdict(2) == verdict


@pytest.mark.parametrize("comparisons", [1, 20])
def test_a_run_seldom_raises_a_false_alarm_however_many_comparisons_it_has(comparisons):
    random, runs = np.random.default_rng(0), 400

    def alarmed():
        baseline, *others = random.standard_t(5, (comparisons + 1, 10)) * 0.01
        return any(estimate(other - baseline, comparisons).verdict(0) != "inconclusive" for other in others)

    assert 0.005 < sum(alarmed() for _ in range(runs)) / runs < 0.05


@given(st.sampled_from([0.95, 1, 1.01, 1.04]), st.floats(0.01, 0.1))
def test_the_suggested_budget_settles_an_inconclusive_row(ratio, spread):
    """At a set a second."""
    budget = of_sets(ratio, spread, 8).budget_to_settle(2, 8)
    assert of_sets(ratio, spread, round(budget)).verdict(2) != "inconclusive"
