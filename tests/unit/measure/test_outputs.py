"""What counts as the same answer."""

import numpy as np
import pytest

from ortmatrix.measure.answers import unlike_falls
from ortmatrix.measure.outputs import Tolerance, first_difference
from ortmatrix.worker.arrays import to_value
from ortmatrix.workloads.precision import QUANTIZED_TOLERANCE


@pytest.mark.parametrize(
    ("ours", "theirs", "differs"),
    [
        (np.float32([1, 1e-9]), np.float32([1.000001, 1e-7]), False),
        (np.float32([1, 2]), np.float32([1, 2.001]), True),
        (np.float16([1, 2]), np.float16([1, 2.004]), False),
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 1.000001]), False),
        (np.float32([np.inf]), np.float32([-np.inf]), True),
        (np.float32([1e-3]), np.float32([0]), True),
        (np.int64([2**60]), np.int64([2**60 + 1]), True),
        (np.zeros((2, 1)), np.zeros((1, 2)), True),
        ([{"a": 0.5}], [{"a": 0.6}], True),
        ([{"a": 0.5}], [{"b": 0.5}], True),
        ([np.ones(1)], [np.ones(1)] * 2, True),
        (None, np.ones(1), True),
    ],
)
def test_what_counts_as_a_difference(ours, theirs, differs):
    assert bool(first_difference({"y": to_value(ours)}, {"y": to_value(theirs)}, Tolerance(1e-4))) == differs


@pytest.mark.parametrize(("dtype", "differs"), [("uint8", False), ("int64", True)])
def test_a_quantized_models_values_may_be_off_by_one_and_its_classes_may_not(dtype, differs):
    ours, theirs = ({"y": to_value(np.array([value], dtype))} for value in (200, 201))
    assert bool(first_difference(ours, theirs, Tolerance(QUANTIZED_TOLERANCE))) == differs


@pytest.mark.parametrize(
    ("ours", "theirs", "differs"),
    [([2, 2], [2, 1.9995], True), ([2, 1.99951], [2, 1.9995], False), ([2, 2], [2, 1.9999998], False)],
)
def test_losses_that_stand_still_differ_from_losses_that_fall_a_little(ours, theirs, differs):
    assert bool(unlike_falls(ours, theirs)) == differs
