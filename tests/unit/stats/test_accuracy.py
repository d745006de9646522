"""The verdict on accuracy keeps its error rate, and can still decide."""

import pytest

from accuracy import simulate
from ortmatrix.records import Tally
from ortmatrix.stats import accuracy


@pytest.mark.parametrize("case", [(30, 0, 0.05), (100, 0, 0.0201), (300, 0.05, 0.0201), (100, 0.05, 0.05, 50)])
def test_a_real_loss_is_within_the_interval_and_does_not_pass(case):
    rates = simulate(*case, runs=500)
    assert rates.misses <= 0.05 and rates.passes <= 0.05


def test_enough_labels_pass_an_equal_model_and_fail_a_worse_one():
    equal, lossy = (simulate(1000, 0.005, loss, runs=200) for loss in (0, 0.05))
    assert equal.worse <= 0.05 and equal.passes >= 0.95 and lossy.worse >= 0.95


def test_the_labels_that_are_advised_do_settle_it():
    advised = accuracy.labels_to_settle(Tally(labels=50, squares=50), 1, 1)
    assert 183 <= advised <= 250  # 0.98 ** 183 is 2.5%
    assert accuracy.rules_out_a_loss(accuracy.interval(Tally(labels=advised, squares=advised), 1), 1)
