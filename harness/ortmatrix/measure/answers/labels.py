"""Counts the labels that a row gets right, and those that it gains or loses against its baseline."""

from typing import Any, NamedTuple

import numpy as np

from ortmatrix.measure.answers.likeness import CLASSES, EMBEDDING, best_classes, may_be_scores
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.records import Tally

SKIPPED = -100  # as PyTorch's losses have it


class NoAccuracy(Exception):
    """Says why an example's labels cannot be held against the outputs."""


class Attempt(NamedTuple):
    labels: Any
    outputs: dict[str, Any]


def count(tally: Tally, ours: Attempt, theirs: Attempt | None) -> None:
    right, given = _right(*ours)
    tally.labels += int(given.sum())
    tally.squares += int((given**2).sum())
    tally.right += int(right.sum())
    if theirs is not None:
        other = _right(*theirs)[0]
        change = right - other if right.shape == other.shape else np.array([right.sum() - other.sum()])
        tally.gained += int(change.clip(min=0).sum())
        tally.lost -= int(change.clip(max=0).sum())


def _right(labels: Any, outputs: dict[str, Any]) -> tuple[Any, Any]:
    """For each sample: how many of its labels the model gives, and how many it has."""
    for name in sorted(outputs, key=lambda name: not CLASSES.search(name)):
        if not EMBEDDING.search(name) and (pair := _predicted(labels, outputs[name], name)):
            predicted, wanted = (np.reshape(each, (max(len(np.atleast_1d(pair[0])), 1), -1)) for each in pair)
            given = np.ones(wanted.shape, bool) if wanted.dtype.kind == "U" else wanted != SKIPPED
            return ((predicted == wanted) & given).sum(1), given.sum(1)
    if labels.dtype.kind == "U" and labels.size:
        raise NoAccuracy(f"the label '{labels.flat[0]}' is neither a class's number nor its name in a config.json")
    had = ", ".join(f"'{name}' {show_shape(array.shape)}" for name, array in list(outputs.items())[:3])
    raise NoAccuracy(f"no output ({had}) has a class, or a score for each, for labels of {show_shape(labels.shape)}")


def _predicted(labels: Any, output: Any, name: str) -> tuple[Any, Any] | None:
    """The classes that this output gives, and the labels as classes."""
    if labels.dtype.kind == "U" or output.dtype.kind == "O":
        fits = output.dtype.kind == "O" and output.size == labels.size
        return (output.astype(str), labels.astype(str)) if fits else None
    if not np.array_equal(labels, np.rint(labels.astype(float))):
        raise NoAccuracy("the labels are not whole numbers")
    if output.size == labels.size:
        rows = np.atleast_1d(labels.reshape(output.shape))
        if may_be_scores(output) and np.isin(rows, (0, 1)).all() and (rows.sum(-1) == 1).all():
            return best_classes(output), rows.argmax(-1)
        return None if output.dtype.kind == "f" else (output, labels)
    wanted = [size for size in labels.shape if size != 1]
    for axis in dict.fromkeys([output.ndim - 1, 1][: min(output.ndim, 2)]):
        if [size for at, size in enumerate(output.shape) if size != 1 and at != axis] == wanted and output.size:
            if (wrong := labels[((labels < 0) | (labels >= output.shape[axis])) & (labels != SKIPPED)]).size:
                raise NoAccuracy(f"the label {wrong.flat[0]} is not among the {output.shape[axis]} classes of '{name}'")
            return best_classes(output, axis), labels
    return None
