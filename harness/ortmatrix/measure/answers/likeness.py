"""How alike two outputs are to those who use them: as classes, or as embeddings."""

import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from ortmatrix.measure.answers.scales import chunks
from ortmatrix.worker.arrays import fits_an_array, to_array
from ortmatrix.worker.values import Values

CLASSES = re.compile(r"(?i)logit|prob|score|class|label|pred")
EMBEDDING = re.compile(r"(?i)hidden|embed|feature|pool|encod|vector|latent")
NO_CLASS = -99  # of scores that hold a NaN


def tensors(outputs: Values) -> dict[str, Any]:
    plain = (each for each in outputs.items() if fits_an_array(each[1]))
    return {name: to_array(value) for name, value in plain}


def best_classes(scores: Any, axis: int = -1) -> Any:
    return np.where(np.isnan(scores).any(axis), NO_CLASS, scores.argmax(axis))


def may_be_scores(array: Any, axis: int = -1) -> bool:
    """Floats, or quantized ones. A lone axis may be that of the samples."""
    numbers = array.dtype.kind == "f" or (array.dtype.kind in "iu" and array.itemsize == 1)
    return bool(numbers and array.ndim > 1 and array.size and array.shape[axis] > 1)


def _reading(name: str, array: Any, known_labels: Collection[str]) -> Callable[[Any], Any] | None:
    """How classes are read from such an output. None where it holds none."""
    axis = 1 if array.ndim == 4 else -1  # an image has its classes before its pixels
    if name not in known_labels and may_be_scores(array, axis):
        suits = array.ndim == 2 or (CLASSES.search(name) and array.ndim <= 4)
        return partial(best_classes, axis=axis) if suits and not EMBEDDING.search(name) else None
    named = name in known_labels or re.search("(?i)class|label|pred", name)
    return np.asarray if named and array.dtype.kind != "f" else None


def same_classes(ours: dict[str, Any], theirs: dict[str, Any], known_labels: Collection[str]) -> tuple[int, int]:
    """How many best classes are the same, and of how many, in the first output that has any."""
    for name in sorted((name for name in theirs if name in ours), key=lambda name: not CLASSES.search(name)):
        if read := _reading(name, theirs[name], known_labels):
            expected = read(theirs[name])
            if ours[name].shape != theirs[name].shape or (ours[name].dtype.kind == "O") != (expected.dtype.kind == "O"):
                return 0, expected.size
            return int(np.count_nonzero((read(ours[name]) == expected) & (expected != NO_CLASS))), expected.size
    return 0, 0


def least_cosine(ours: dict[str, Any], theirs: dict[str, Any]) -> float | None:
    """Of any sample, in the first output that holds vectors."""
    for name in sorted((name for name in theirs if name in ours), key=lambda name: not EMBEDDING.search(name)):
        a, b = (np.atleast_2d(each[name]) for each in (ours, theirs))
        if a.dtype.kind == b.dtype.kind == "f" and a.shape == b.shape and b.size > len(b):
            return min((each for each in map(_cosine, a, b) if each is not None), default=None)
    return None


def _cosine(ours: Any, theirs: Any) -> float | None:
    """What is not finite counts as 0."""
    sums = np.zeros(3)
    for pair in chunks(ours, theirs):
        a, b = (np.nan_to_num(each.astype(float), posinf=0, neginf=0).clip(-1e150, 1e150) for each in pair)
        sums += (a * b).sum(), (a * a).sum(), (b * b).sum()
    product, *lengths = sums[0], *np.sqrt(sums[1:])
    return float(np.clip(product / lengths[0] / lengths[1], -1, 1)) if all(lengths) else 0.0 if any(lengths) else None
