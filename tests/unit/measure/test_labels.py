"""Accuracy, best classes and cosines, for the ways in which models give their answers."""

import numpy as np
import pytest

from ortmatrix.measure.answers.labels import Attempt, NoAccuracy, count
from ortmatrix.measure.answers.likeness import least_cosine, same_classes
from ortmatrix.records import Tally

SCORES = np.eye(3)[[0, 2, 2, 1]]


def tally(labels, ours, theirs=None):
    found = Tally()
    count(found, Attempt(np.array(labels), ours), theirs and Attempt(np.array(labels), theirs))
    return found


@pytest.mark.parametrize(
    ("labels", "outputs", "right", "given"),
    [
        ([0, 2, 1, 1], {"y": SCORES}, 3, 4),
        ([[0], [2], [1], [1]], {"y": SCORES}, 3, 4),
        ([0.0, 2, 1, 1], {"y": SCORES}, 3, 4),
        (np.eye(3)[[0, 2, 1, 1]], {"y": SCORES}, 3, 4),
        (2, {"y": SCORES[1:2]}, 1, 1),
        ([2], {"y": SCORES[1]}, 1, 1),
        ([[0, 2, -100, 0]], {"y": SCORES[None]}, 2, 3),
        ([[[0, 2], [1, 1]]], {"y": SCORES.T.reshape(1, 3, 2, 2)}, 3, 4),
        ([0, 2, 1, 1], {"label": SCORES.argmax(1)}, 3, 4),
        (["a", "b"], {"label": np.array(["a", "c"], object)}, 1, 2),
        ([0, 2, 1, 1], {"embedding": -SCORES, "other": -SCORES, "logits": SCORES}, 3, 4),
        ([1, -1, -1], {"label": np.ones(3, int)}, 1, 3),
        (np.eye(3)[[0, 2, 1, 1]], {"predictions": (255 * SCORES).astype("uint8")}, 3, 4),
        ([0], {"y": np.full((1, 3), np.nan)}, 0, 1),
    ],
)
def test_labels_are_held_against_the_output_that_fits_them(labels, outputs, right, given):
    found = tally(labels, outputs)
    assert (found.right, found.labels) == (right, given)


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ([1, 2, 3, 1], "the label 3 is not among the 3 classes"),
        ([0.5] * 4, "not whole"),
        ([0, 1], "no output"),
        ([1, -1, 1, 1], "the label -1"),
        (["yes"] * 4, "'yes' is neither"),
    ],
)
def test_labels_that_fit_no_output_give_no_accuracy(labels, said):
    with pytest.raises(NoAccuracy, match=said):
        tally(labels, {"y": SCORES})


def test_the_labels_of_one_sample_are_gained_and_lost_together():
    ours, theirs = (
        {"y": np.eye(2)[each]} for each in (np.array([[1, 1, 0], [0, 0, 0]]), np.array([[0, 0, 1], [1, 1, 0]]))
    )
    assert tally(np.ones((2, 3), int), ours, theirs) == Tally(labels=6, squares=18, right=2, gained=1, lost=2)


def test_an_output_gets_only_the_figures_that_suit_it():
    ours, theirs = np.array([[1.0, 0], [1, 0]]), np.array([[2.0, 0], [3, 4]])
    found = {
        name: (same_classes({name: a}, {name: b}, ()), least_cosine({name: a}, {name: b}))
        for name, a, b in (
            ("logits", ours, theirs),
            ("embedding", ours, theirs),
            ("price", ours[:, :1], theirs[:, :1]),
            ("scores", ours[:, 0], theirs[:, 0]),
            ("top5", np.array([[1, 2]]), np.array([[3, 4]])),
            ("predictions", ours.astype("uint8"), theirs),
            ("label", np.array([3, 4]), np.array([3, 5])),
        )
    }
    assert found == {
        "logits": ((1, 2), pytest.approx(0.6)),
        "embedding": ((0, 0), pytest.approx(0.6)),
        "price": ((0, 0), None),
        "scores": ((0, 0), pytest.approx(5 / 26**0.5)),
        "top5": ((0, 0), None),
        "predictions": ((1, 2), None),
        "label": ((1, 2), None),
    }
