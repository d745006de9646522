"""What counts as the same answer."""

import numpy as np
import pytest

from ortmatrix.measure.answers.numbers import Tolerance
from ortmatrix.measure.answers.outputs import blank_outputs, differences, divergence
from ortmatrix.measure.answers.rows import unlike_falls
from ortmatrix.worker.arrays import to_value
from ortmatrix.workloads.precision import FLOAT_TOLERANCE, QUANTIZED_TOLERANCE

FLOAT, QUANTIZED = Tolerance(FLOAT_TOLERANCE), Tolerance(QUANTIZED_TOLERANCE)
LAYOUTS = {
    "rows": lambda table: table,
    "columns": lambda table: table.T[None],
    "flat": lambda table: table.ravel(),
    "end to end": lambda table: table.T.ravel(),
    "shuffled": lambda table: np.random.default_rng(0).permutation(table.ravel()).reshape(-1, 20),
}


def found(ours, theirs, tolerance=FLOAT):
    return divergence(differences({"y": to_value(ours)}, {"y": to_value(theirs)}, lambda name: tolerance))


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype("float32")


@pytest.mark.parametrize(
    ("ours", "theirs", "differs"),
    [
        (np.float32([1, 1e-9]), np.float32([1.000001, 1e-7]), False),
        (np.float32([5, 1e-9]), np.float32([5, 1e-7]), False),
        (np.float32([-1e9, 1]), np.float32([-1e9, 2]), True),
        (np.float32([1, 2]), np.float32([1, 2.001]), True),
        (np.float16([1, 2]), np.float16([1, 2.004]), False),
        (np.float32([np.nan, np.inf, 1]), np.float32([np.nan, np.inf, 1.000001]), False),
        (np.float32([np.inf]), np.float32([-np.inf]), True),
        (np.float32([1e-3]), np.float32([0]), True),
        (np.float32(1), np.float32(1.5), True),
        (np.float32([0.0]), np.float32([-0.0]), False),
        (np.float64([1.7e308, 5e-324]), np.float64([-1.7e308, 0]), True),
        (np.int64([2**60]), np.int64([2**60 + 1]), True),
        (np.bool_([True, False]), np.bool_([True, True]), True),
        (np.zeros((2, 1)), np.zeros((1, 2)), True),
        ([{"a": 0.5}], [{"a": 0.6}], True),
        ([{"a": 0.5}], [{"b": 0.5}], True),
        ([np.ones(1)], [np.ones(1)] * 2, True),
        (None, np.ones(1), True),
    ],
)
def test_what_counts_as_a_difference(ours, theirs, differs):
    assert bool(found(ours, theirs)) == differs


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(("mask", "tolerance"), [(-1e9, FLOAT), (-65504, FLOAT), (-3e38, FLOAT), (-100, QUANTIZED)])
def test_a_mask_hides_nothing(layout, mask, tolerance):
    masks = np.float32([mask] * 7 + [0] * 3)
    ours, theirs = (layout(normal(seed, 100, 10) + masks) for seed in (0, 1))
    assert found(ours, theirs, tolerance)
    assert not found(theirs * np.float32(1 + 1e-6), theirs, tolerance)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("factor", [0, 0.6])
def test_coordinates_do_not_hide_a_score(layout, factor):
    boxes = np.random.default_rng(0).random((100, 5), "float32") * np.float32([640, 640, 640, 640, 1])
    assert found(layout(boxes * np.float32([1, 1, 1, 1, factor])), layout(boxes), QUANTIZED)


def test_scores_that_vanish_from_one_box_or_from_many_classes_are_seen():
    assert found(np.float32([120.5, 80.2, 600.1, 410.7, 0]), np.float32([120.5, 80.2, 600.1, 410.7, 0.9]), QUANTIZED)
    heads = np.abs(normal(0, 22, 500)) * np.float32([[100]] * 4 + [[1e-4]] * 18)
    heads[4:, 0] = np.linspace(0.1, 0.5, 18)
    for side in (1, -1):
        assert found(*[heads * np.float32([[1]] * 4 + [[0]] * 18), heads][::side], QUANTIZED)


def test_coordinates_that_move_by_a_pixel_are_no_alarm_beside_their_scores():
    boxes = np.random.default_rng(0).random((1000, 5), "float32") * np.float32([640, 640, 640, 640, 1])
    assert not found(boxes + normal(1, 1000, 5) * np.float32([1, 1, 1, 1, 0.005]), boxes, QUANTIZED)


def test_neither_an_offset_nor_a_ladder_of_sizes_hides_a_change():
    assert found(normal(0, 10, 10) + 1e5, normal(1, 10, 10) + 1e5)
    stamps = 1.7e9 + np.arange(100.5)
    assert found(stamps + 3600.25, stamps)
    ladder = normal(0, 100, 24) * 2 ** np.arange(24, dtype="float32")
    assert found(ladder * np.float32([-1] * 8 + [1] * 16), ladder)


def test_noise_at_a_tenth_of_the_tolerance_is_hardly_ever_an_alarm():
    """A few small values may lie apart by chance, and are then held to their own scale."""
    random, alarms = np.random.default_rng(0), []
    for seed in range(150):
        shape, size = random.integers(2, 13, random.integers(2, 4)), random.choice([1e-3, 1, 1e3])
        values = normal(seed, 4, *shape) * np.float32(size)
        for tolerance in (FLOAT, QUANTIZED):
            noisy = values + normal(seed + 1, 4, *shape) * np.float32(size * tolerance.largest / 10)
            alarms += [found(noisy, values, tolerance), found(noisy.clip(0), values.clip(0), tolerance)]
    assert sum(map(bool, alarms)) <= 1


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float16", "float32"])
def test_labels_are_counted_whatever_their_type(dtype):
    labels = np.arange(100, dtype=dtype)
    assert found(labels + 1, labels, QUANTIZED).detail == "100 of 100 values changed"


def test_one_large_label_is_known_by_the_graph():
    assert found(np.float16([503]), np.float16([500]), Tolerance(1e-2, labels=True)).detail == "1 of 1 values changed"


def test_a_column_of_classes_is_counted_and_floats_too_large_for_a_fraction_are_not():
    boxes = np.column_stack([normal(0, 50, 4) * 100, np.arange(50, dtype="float32") + 100])
    other = boxes.copy()
    other[7, 4] += 1
    assert found(other, boxes, QUANTIZED).detail == "1 of 250 values changed"
    large = np.abs(normal(0, 50)) * 1e9 + 1e8
    assert not found(np.nextafter(large, np.float32(0)), large)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_a_quantized_operators_values_may_be_off_by_one(dtype):
    ours, theirs = (np.array([value, 3], dtype) for value in (200, 201))
    assert not found(ours, theirs, Tolerance(QUANTIZED_TOLERANCE, quantized=True))


@pytest.mark.parametrize(
    ("outputs", "blank"),
    [
        ({"y": np.float32([np.nan, np.inf])}, ["y"]),
        ({"y": np.float32([np.nan, 2, 3])}, []),
        ({"y": np.float32([np.nan, -1e9, np.nan])}, ["y"]),
        ({"boxes": np.zeros((0, 4)), "count": np.int64(0)}, ["boxes", "count"]),
        ({"boxes": np.zeros((9, 4)), "classes": np.full(9, -1)}, ["boxes", "classes"]),
        ({"odds": np.float32([np.nan] * 2), "label": np.array(["cat"])}, ["odds", "label"]),
        ({"odds": [{"cat": np.nan, "dog": np.nan}]}, ["odds"]),
        ({"odds": [{"cat": 0.2, "dog": 0.8}], "none": [], "text": np.array([""])}, ["none", "text"]),
        ({"score": np.float32(0.7)}, []),
    ],
)
def test_outputs_that_say_nothing(outputs, blank):
    assert list(blank_outputs({name: to_value(value) for name, value in outputs.items()})) == blank


@pytest.mark.parametrize(
    ("ours", "theirs", "differs"),
    [([2, 2], [2, 1.9995], True), ([2, 1.99951], [2, 1.9995], False), ([2, 2], [2, 1.9999998], False)],
)
def test_losses_that_stand_still_differ_from_losses_that_fall_a_little(ours, theirs, differs):
    assert bool(unlike_falls(ours, theirs)) == differs
