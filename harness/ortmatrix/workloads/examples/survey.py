"""Reads every example once, to refuse a bad one early and to learn what is needed of them all."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortmatrix.errors import CutOff, InputError
from ortmatrix.plan.matrix.spelling import Span
from ortmatrix.plan.sweeps import Shape
from ortmatrix.system.progress import counting
from ortmatrix.worker.arrays import to_value
from ortmatrix.workloads.examples.example import Arrays, Example
from ortmatrix.workloads.examples.sources import Reader

GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Examples:
    reader: Reader
    sha256: str
    checksums: Any
    order: Any  # in which they are timed: any stretch of it has all sizes in their true shares
    largest: int
    batch: float  # the mean
    mean_bytes: float
    shapes: dict[str, Shape]

    def __len__(self) -> int:
        return len(self.checksums)

    def __getitem__(self, number: int) -> Example:
        cure = "Let whatever writes to it finish."
        try:
            example = self.reader.source[number]
        except InputError as error:
            raise CutOff(f"an example changed during the run: {error.cause}", cure) from error
        if _checksum(example) != self.checksums[number]:
            raise CutOff(f"{example.place} changed during the run", cure)
        return self.reader.fit(example)


def survey(reader: Reader, title: str) -> Examples:
    count, first = len(reader.source), reader.fit(reader.source[0])
    checksums, sizes, samples, held = np.zeros(count, "uint64"), np.zeros(count, "int64"), 0, 0
    bounds = {name: (array.shape, array.shape) for name, array in first.arrays.items()}
    for number in counting(count, f"{title}: reading examples"):
        given = reader.source[number]
        example = reader.fit(given)
        if (example.labels is None) != (first.labels is None):
            one, other = (first, example) if example.labels is None else (example, first)
            raise InputError(f"{other.place} has no labels, and {one.place} has", "Give labels to all, or to none.")
        checksums[number], sizes[number] = _checksum(given), sum(array.size for array in example.arrays.values())
        samples, held = samples + batch_of(example.arrays), held + sum(each.nbytes for each in example.arrays.values())
        for name, (low, high) in bounds.items():
            shape = example.arrays[name].shape if name in example.arrays else low
            bounds[name] = tuple(map(min, low, shape)), tuple(map(max, high, shape))
    ranks = np.argsort(np.argsort((np.arange(count) * GOLDEN_RATIO + 0.5) % 1))
    shapes = {
        name: tuple(a if a == b else Span(a, b) for a, b in zip(*each, strict=True)) for name, each in bounds.items()
    }
    order = np.argsort(sizes, kind="stable")[ranks]
    sha256 = hashlib.sha256(checksums.tobytes()).hexdigest()
    return Examples(reader, sha256, checksums, order, int(sizes.argmax()), samples / count, held / count, shapes)


def batch_of(arrays: Arrays) -> int:
    return next((array.shape[0] for array in arrays.values() if array.ndim > 1), 1)


def _checksum(example: Example) -> int:
    """Of its content, whatever its name."""
    digest = hashlib.sha256()
    for name, array in [*sorted(example.arrays.items()), *sorted(example.expected.items())]:
        value = to_value(array)
        digest.update(value.pop("data", b""))
        digest.update(json.dumps([name, value]).encode())
    digest.update(repr(None if example.labels is None else example.labels.tolist()).encode())
    return int.from_bytes(digest.digest()[:8])
