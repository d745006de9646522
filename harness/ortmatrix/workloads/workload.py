"""A workload made ready: the same files for every binary."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ortmatrix.errors import InputError
from ortmatrix.plan.matrix.sections import INTEROP_WORKLOAD
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.plan.workloads import FinetuneSpec, WorkloadSpec
from ortmatrix.records import BUILT_IN, WorkloadRecord
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import bytes_digest, digest_of, file_digest, folder_digest
from ortmatrix.system.shipped import WORKER_FOLDER
from ortmatrix.worker.arrays import to_array, to_value
from ortmatrix.worker.values import Values, read_values, write_values
from ortmatrix.workloads import model_file
from ortmatrix.workloads.builtin import built_in
from ortmatrix.workloads.examples import make_examples
from ortmatrix.workloads.generated_inputs import generate_inputs, is_setting
from ortmatrix.workloads.given_inputs import read_expected, read_inputs
from ortmatrix.workloads.graphs import known_shapes
from ortmatrix.workloads.head import check_encoder
from ortmatrix.workloads.precision import Precision, precision_of
from ortmatrix.workloads.signature import Input, choose_shapes, named_sizes, optional_inputs, signature_of
from ortmatrix.workloads.trainable import LABELS, check_labels, check_trainable
from ortmatrix.workloads.uses import LOSSES


@dataclass(frozen=True)
class Workload:
    spec: WorkloadSpec
    record: WorkloadRecord
    model: Path
    inputs: Path
    labels: Path | None = None
    precision: Precision = field(default_factory=Precision)
    examples: Path | None = None  # all that fine-tuning uses; the inputs are their first batch
    original: Path | None = None  # the user's own file, of which `model` is a copy
    has_links: bool = False
    has_open_sizes: bool = False
    guesses: str = ""  # the generated inputs whose sizes or values may not fit the model
    expected: Values = field(default_factory=dict)  # the outputs that lie beside the inputs

    @property
    def cure_for_blank_outputs(self) -> str:
        return f"give {'other' if self.spec.inputs else 'real'} inputs with --inputs"


@functools.cache
def code_digest() -> str:
    """What this package makes is cached until its code, or the worker's, changes."""
    return digest_of(folder_digest(Path(__file__).parent), folder_digest(WORKER_FOLDER))


def needs_a_binary(spec: WorkloadSpec) -> bool:
    """Only a runtime can read the inputs of a model in the .ort format."""
    return spec.model is not None and model_file.is_ort_format(spec.model)


def prepare_workload(
    spec: WorkloadSpec, describe: Callable[[Path], list[Input]] | None = None, baseline: Workload | None = None
) -> Workload:
    """Raises InputError for whatever is wrong with the user's files. It takes the baseline's inputs, if they fit."""
    if spec.model is None:
        return _interop(spec) if spec.name == INTEROP_WORKLOAD else _built_in(spec)
    file = model_file.open_model(spec.model)
    inputs = signature_of(file.model) if file.model is not None else describe(file.path) if describe else []
    for each in inputs:
        each.check_type()
    if spec.inputs and spec.shapes:
        raise InputError(f"the workload '{spec.name}' has both inputs and shapes", "Shapes are for generated inputs.")
    precision = precision_of(file)
    facts: dict[str, Any] = {
        "model": spec.model if spec.model.startswith("hf://") else Path(spec.model).name,
        "model_sha256": file.sha256,
        "model_bytes": file.bytes,
        "tolerance": precision.loosest,
    }
    if spec.finetune:
        return replace(_for_finetuning(spec, spec.finetune, file, inputs, facts), precision=precision)
    shared = (
        _inputs_of(baseline, inputs)
        if baseline and (baseline.spec.inputs, baseline.spec.shapes) == (spec.inputs, spec.shapes)
        else None
    )
    if baseline and shared:
        arrays, labels = shared, to_array(read_values(str(baseline.labels))["labels"]) if baseline.labels else None
        facts |= {"guessed_inputs": baseline.record.guessed_inputs, "inputs_sha256": baseline.record.inputs_sha256}
    elif spec.inputs:
        optional = optional_inputs(file.model) if file.model is not None and not spec.train else []
        arrays, labels = read_inputs(spec.inputs, inputs, optional)
    else:
        generated = generate_inputs(inputs, choose_shapes(inputs, file.model, spec.shapes), file.model)
        arrays, labels, facts["guessed_inputs"] = generated.arrays, None, generated.guessed
    if file.model is not None:
        _check_own_labels(file.model, arrays)
    if spec.train:
        check_trainable(file.model, labels, named_sizes(inputs, {name: array.shape for name, array in arrays.items()}))
    shapes = _show_shapes(arrays)
    facts["notes"] = [f"inputs from {spec.inputs.name}: {shapes}" if spec.inputs else f"generated inputs: {shapes}"]
    doubtful = [each.name for each in inputs if each.has_open_sizes or np.dtype(each.dtype).kind in "iu"]
    expected = read_expected(spec.inputs, file.output_names()) if spec.inputs and spec.inputs.is_dir() else {}
    return replace(
        _with_inputs(spec, file.path, arrays, labels, facts),
        precision=precision,
        # A model from the Hub lies in its client's cache, which is no choice of the user's.
        original=None if spec.model.startswith("hf://") else file.original,
        has_links=file.has_links and not spec.model.startswith("hf://"),
        has_open_sizes=any(each.has_open_sizes for each in inputs),
        guesses="" if spec.inputs else ", ".join(f"'{name}'" for name in facts["guessed_inputs"] or doubtful),
        expected={name: to_value(array) for name, array in expected.items()},
    )


def _inputs_of(baseline: Workload, inputs: list[Input]) -> dict[str, Any] | None:
    """Floats are converted, as for a float16 copy of a model."""
    theirs = {name: to_array(value) for name, value in read_values(str(baseline.inputs)).items()}

    def fits(each: Input) -> bool:
        array, dtype = theirs[each.name], np.dtype(each.dtype)
        return each.takes(array.shape) and (array.dtype == dtype or array.dtype.kind == dtype.kind == "f")

    if set(theirs) != {each.name for each in inputs} or not all(map(fits, inputs)):
        return None
    return {each.name: theirs[each.name].astype(each.dtype) for each in inputs}


def _show_shapes(arrays: dict[str, Any]) -> str:
    return (
        ", ".join(f"{name} {show_shape(array.shape)}{_show_values(array)}" for name, array in arrays.items()) or "none"
    )


def _show_values(array: Any) -> str:
    """Those of a length, a shape, a scale or the like."""
    if not (array.size and is_setting(array.shape) and array.dtype.kind in "biuf"):
        return ""
    return f" ({' '.join(f'{value:.6g}' for value in array.ravel().tolist())})"


def _for_finetuning(
    spec: WorkloadSpec, finetune: FinetuneSpec, file: model_file.ModelFile, inputs: list[Input], facts: dict[str, Any]
) -> Workload:
    check_encoder(file.model, finetune.layers)
    assert file.model
    if finetune.keep:
        _check_writable(finetune.keep)
    if spec.train:
        check_trainable(file.model, None, {})
    examples = make_examples(spec, finetune, inputs, file.model)
    stored = store_values(
        {name: to_value(array) for name, array in examples.arrays.items()}, f"examples of {spec.name}"
    )
    arrays = {name: array for name, array in examples.first().items() if name != LABELS}
    trained = {0: "a new head", None: "a new head and all weights", 1: "a new head and the last layer"}
    facts["notes"] = [
        f"{len(examples)} {f'examples from {spec.inputs.name}' if spec.inputs else 'generated examples'} of "
        f"{finetune.classes or examples.classes} classes, in batches: {_show_shapes(arrays)}",
        f"fine-tuning trains {trained.get(finetune.layers, f'a new head and the last {finetune.layers} layers')}",
    ]
    workload = _with_inputs(spec, file.path, arrays, None, facts)
    workload.record.inputs_sha256 = digest_of(workload.record.inputs_sha256, file_digest(stored))
    workload.record.batch = examples.batch
    return replace(workload, examples=stored)


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot keep files in {folder}", "Set `keep` to a folder that you can write to.")


def _check_own_labels(model: onnx.ModelProto, arrays: dict[str, Any]) -> None:
    """A model that holds its own loss reads outside its memory on a label that is out of range."""
    for node in model.graph.node:
        if node.op_type in LOSSES and node.input[1] in arrays:
            scores = known_shapes(onnx.shape_inference.infer_shapes(model).graph).get(node.input[0], [])
            ignored = next((each.i for each in node.attribute if each.name == "ignore_index"), None)
            labels = arrays[node.input[1]]
            check_labels(labels[labels != ignored], scores[1] if len(scores) > 1 else None, node.input[1])


def _built_in(spec: WorkloadSpec) -> Workload:
    model, arrays, labels = built_in(spec.name)
    key = spec.name, code_digest()
    path = cached("models", key, spec.name, lambda folder: onnx.save(model, folder / "model.onnx")) / "model.onnx"
    return _with_inputs(spec, path, arrays, labels, {"model": BUILT_IN, "model_sha256": file_digest(path)})


def _interop(spec: WorkloadSpec) -> Workload:
    """Random tokens, each labelled with its neighbour. The model is the worker's own."""
    model, tokens = WORKER_FOLDER / "torch_models.py", np.random.RandomState(0).randint(0, 2048, (8, 64), "int64")
    facts = {"model": BUILT_IN, "model_sha256": file_digest(model)}
    return _with_inputs(spec, model, {"x": tokens}, np.roll(tokens, -1, axis=1), facts)


def _with_inputs(
    spec: WorkloadSpec, model: Path, arrays: dict[str, Any], labels: Any, facts: dict[str, Any]
) -> Workload:
    inputs = store_values({name: to_value(array) for name, array in arrays.items()}, f"inputs of {spec.name}")
    label_file = store_values({"labels": to_value(labels)}, f"labels of {spec.name}") if labels is not None else None
    own = {"inputs_sha256": digest_of([file_digest(path) for path in (inputs, label_file) if path])}
    record = WorkloadRecord(
        name=spec.name,
        sizes=spec.sizes,
        shapes={name: list(array.shape) for name, array in arrays.items()},
        batch=next((array.shape[0] for array in arrays.values() if array.ndim > 1), 1),
        **own | facts,
    )
    return Workload(spec, record, model, inputs, label_file)


def store_values(values: dict[str, Any], label: str) -> Path:
    key = [(name, {**value, "data": bytes_digest(value.get("data", b""))}) for name, value in values.items()]
    return cached("inputs", key, label, lambda folder: write_values(str(folder / "values"), values)) / "values"
