"""Labelled examples to fine-tune on: the user's own, or generated ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx

from ortmatrix.errors import InputError
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.plan.workloads import FinetuneSpec, WorkloadSpec
from ortmatrix.worker.values import STRING
from ortmatrix.workloads.examples.files import Files, examples_in
from ortmatrix.workloads.examples.generated import draw_shapes
from ortmatrix.workloads.examples.texts import holds_texts
from ortmatrix.workloads.generated_inputs import generate_inputs
from ortmatrix.workloads.signature import Input, choose_shapes
from ortmatrix.workloads.storing import read_arrays
from ortmatrix.workloads.trainable import LABELS, check_labels

BATCH, CLASSES, GENERATED_BATCHES = 8, 2, 10
HELD_OUT_SHARE = 0.2
MOST_CLASSES = 100_000

Batch = dict[str, Any]  # an array for each input, and the labels


@dataclass(frozen=True)
class TrainingSet:
    """Shuffled already. The last ones are held out, in whole batches."""

    arrays: Batch
    batch: int

    @classmethod
    def read(cls, path: Path, batch: int) -> Self:
        return cls(read_arrays(path), batch)

    def __len__(self) -> int:
        return len(self.arrays[LABELS])

    @property
    def classes(self) -> int:
        return max(int(self.arrays[LABELS].max()) + 1, CLASSES)

    @property
    def trained(self) -> int:
        return len(self) - max(round(len(self) * HELD_OUT_SHARE / self.batch), 1) * self.batch

    def first(self) -> Batch:
        return self._batches(np.arange(self.batch))[0]

    def for_training(self, epochs: int) -> Iterator[Batch]:
        random = np.random.RandomState(0)
        for _ in range(epochs):
            yield from self._batches(random.permutation(self.trained))

    def held_out(self) -> list[Batch]:
        return self._batches(np.arange(self.trained, len(self)))

    def _batches(self, order: Any) -> list[Batch]:
        whole = order[: len(order) // self.batch * self.batch].reshape(-1, self.batch)
        return [{name: array[places] for name, array in self.arrays.items()} for places in whole]


def make_training_set(
    spec: WorkloadSpec, finetune: FinetuneSpec, inputs: list[Input], model: onnx.ModelProto
) -> TrainingSet:
    for each in inputs:
        if each.shape == [] or each.type == STRING:
            cause = f"the input '{each.name}' is {'text' if each.type == STRING else 'a scalar'}"
            raise InputError(cause, "Fine-tuning needs inputs of numbers, whose first axis is the batch.")
    if spec.inputs and (holds_texts(spec.inputs) or examples_in(spec.inputs)[1:]):
        raise InputError(f"fine-tuning does not take {spec.inputs}", "Put all its examples into one .npz file.")
    if not inputs:
        raise InputError("the model has no inputs", "Name an encoder.")
    fixed = next((each.shape[0] for each in inputs if each.shape and isinstance(each.shape[0], int)), None)
    if fixed and finetune.batch not in (None, fixed):
        raise InputError(f"the model takes only batches of {fixed}", "Leave `batch` out.")
    if spec.inputs:
        arrays = _own(spec.inputs, inputs, finetune.classes)
        batch = fixed or finetune.batch or max(min(BATCH, len(arrays[LABELS]) // 2), 1)
        if len(arrays[LABELS]) < 2 * batch:
            cause = f"{spec.inputs} has {len(arrays[LABELS])} examples, too few to train on a batch and hold one out"
            raise InputError(cause, f"Give at least {2 * batch}.")
    else:
        shapes = choose_shapes(inputs, model, _without_ranges(spec))
        asked = shapes[inputs[0].name][0]
        batch = fixed or finetune.batch or (asked if asked > 1 or inputs[0].name in spec.shapes else BATCH)
        arrays = _generated(inputs, shapes, model, batch, finetune.classes or CLASSES)
    order = np.random.RandomState(0).permutation(len(arrays[LABELS]))
    return TrainingSet({name: array[order] for name, array in arrays.items()}, batch)


def _without_ranges(spec: WorkloadSpec) -> dict[str, tuple[int, ...]]:
    shapes, *others = draw_shapes(spec.shapes)
    if others:
        raise InputError("fine-tuning takes no range of sizes", "Give one size with --shape.")
    return shapes


def _own(path: Path, inputs: list[Input], classes: int | None) -> Batch:
    any_number = [replace(each, shape=each.shape and [None, *each.shape[1:]]) for each in inputs]
    example = Files(path, any_number, (), [])[0]
    arrays, labels = example.arrays, example.labels
    if labels is None or labels.dtype.kind not in "iu" or labels.ndim != 1:
        found = "no labels" if labels is None else f"labels of {labels.dtype.name}, {show_shape(labels.shape)}"
        raise InputError(f"{path} has {found}", "Give it an array 'labels' with one class number for each example.")
    for name, array in arrays.items():
        if array.shape[:1] != labels.shape:
            cause = f"{path} has {len(labels)} labels, and '{name}' has the shape {show_shape(array.shape)}"
            raise InputError(cause, "Give every array one row for each example.")
    if not classes and labels.max() >= MOST_CLASSES:
        raise InputError(f"{path} holds the label {labels.max()}", "Number the classes from 0, without gaps.")
    check_labels(labels, classes, "labels")
    return arrays | {LABELS: labels.astype("int64")}


def _generated(
    inputs: list[Input], shapes: dict[str, tuple[int, ...]], model: onnx.ModelProto, batch: int, classes: int
) -> Batch:
    """Each class has a random pattern, and each example is half that pattern and half noise: a task to learn."""
    count, random = batch * GENERATED_BATCHES, np.random.RandomState(0)
    labels = np.arange(count, dtype="int64") % classes
    drawn = generate_inputs(inputs, {name: (2 * count, *shape[1:]) for name, shape in shapes.items()}, model)
    mixed = {
        name: np.where(random.rand(count, *array.shape[1:]) < 0.5, array[count:][labels], array[:count])
        for name, array in drawn.arrays.items()
    }
    return mixed | {LABELS: labels}
