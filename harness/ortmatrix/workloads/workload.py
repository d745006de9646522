"""A workload made ready: the same files for every binary."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ortmatrix.errors import InputError
from ortmatrix.plan.matrix.sections import INTEROP_WORKLOAD
from ortmatrix.plan.sweeps import Shape, show_shape
from ortmatrix.plan.workloads import FinetuneSpec, WorkloadSpec
from ortmatrix.records import BUILT_IN, WorkloadRecord
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.system.shipped import WORKER_FOLDER
from ortmatrix.worker.messages import DecoderLayout
from ortmatrix.workloads import companions, model_file
from ortmatrix.workloads.builtin.models import stored_model
from ortmatrix.workloads.examples.example import Example, Source, Stored
from ortmatrix.workloads.examples.sources import Reader, open_examples
from ortmatrix.workloads.examples.survey import Examples, batch_of, survey
from ortmatrix.workloads.generated_inputs import is_setting
from ortmatrix.workloads.graphs import attribute, known_shapes
from ortmatrix.workloads.head import check_encoder
from ortmatrix.workloads.language import CACHE, decoder_layout, role_of, with_role
from ortmatrix.workloads.precision import Precision, precision_of
from ortmatrix.workloads.signature import Input, named_sizes, signature_of
from ortmatrix.workloads.storing import store_arrays
from ortmatrix.workloads.trainable import LABELS, check_labels, check_trainable
from ortmatrix.workloads.training_set import make_training_set
from ortmatrix.workloads.uses import LOSSES


@dataclass(frozen=True)
class Workload:
    spec: WorkloadSpec
    record: WorkloadRecord
    model: Path
    inputs: Path  # those of its first example
    labels: Path | None = None  # to train on
    precision: Precision = field(default_factory=Precision)
    first: Example | None = None  # without its arrays
    reader: Reader | None = None  # for the models that are compared with this one
    examples: Examples | None = None  # where there are several, or they are prompts
    decoder: DecoderLayout | None = None  # where it generates
    end_tokens: tuple[int, ...] = ()
    predicts_tokens: bool = False
    training_set: Path | None = None  # all that fine-tuning uses; the inputs are its first batch
    original: Path | None = None  # the user's own file, of which `model` is a copy
    has_links: bool = False
    has_open_sizes: bool = False
    guesses: str = ""  # the generated inputs whose sizes or values may not fit the model

    @property
    def cure_for_blank_outputs(self) -> str:
        return f"give {'other' if self.spec.inputs else 'real'} inputs with --inputs"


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
    alike = baseline and (baseline.spec.inputs, baseline.spec.shapes) == (spec.inputs, spec.shapes)
    reader = open_examples(spec, inputs, file, baseline.reader if baseline and alike else None)
    if baseline and baseline.reader and reader.source is baseline.reader.source:
        facts["inputs_sha256"] = baseline.record.inputs_sha256
    doubtful = [each.name for each in inputs if each.has_open_sizes or np.dtype(each.dtype).kind in "iu"]
    return replace(
        _with_examples(spec, file, reader, facts),
        precision=precision,
        end_tokens=companions.end_tokens(spec.model) if spec.new_tokens else (),
        # A model from the Hub lies in its client's cache, which is no choice of the user's.
        original=None if spec.model.startswith("hf://") else file.original,
        has_links=file.has_links and not spec.model.startswith("hf://"),
        has_open_sizes=any(each.has_open_sizes for each in inputs),
        guesses="" if spec.inputs else ", ".join(f"'{name}'" for name in reader.guessed or doubtful),
    )


def _with_examples(spec: WorkloadSpec, file: model_file.ModelFile, reader: Reader, facts: dict[str, Any]) -> Workload:
    examples = survey(reader, spec.name) if len(reader.source) > 1 or reader.complete else None
    first = reader.fit(reader.source[0])
    if file.model is not None:
        _check_own_labels(file.model, reader.source)
    if spec.train:
        shapes = {name: array.shape for name, array in first.arrays.items()}
        check_trainable(file.model, first.labels, named_sizes(reader.inputs, shapes))
    facts = {"guessed_inputs": reader.guessed, "notes": _notes(spec, first, examples, reader.inputs)} | facts
    if examples:
        sha256 = digest_of(examples.sha256, spec.new_tokens)
        facts |= {"inputs_sha256": sha256, "examples": len(examples), "new_tokens": spec.new_tokens}
    workload = _with_inputs(spec, file.path, first.arrays, first.labels, facts)
    if examples and examples.batch != workload.record.batch:
        workload.record.batch = examples.batch
    return replace(
        workload,
        first=first.without_arrays(),
        reader=reader,
        examples=examples,
        decoder=decoder_layout(reader.inputs, file.output_names()) if spec.new_tokens else None,
        predicts_tokens=bool(with_role(reader.inputs, CACHE)),
    )


def _notes(spec: WorkloadSpec, first: Example, examples: Examples | None, inputs: list[Input]) -> list[str]:
    empty = {each.name for each in inputs if role_of(each) == CACHE and not first.arrays[each.name].size}
    arrays = {name: array for name, array in first.arrays.items() if name not in empty}
    many = examples if examples and len(examples) > 1 else None
    what = f"{len(many):,} {'prompts' if spec.new_tokens else 'examples'}" if many else "inputs"
    shapes = _show_shapes(arrays, many.shapes if many else None) + (", and an empty cache" if empty else "")
    notes = [f"{what} from {spec.inputs.name}: {shapes}" if spec.inputs else f"generated {what}: {shapes}"]
    return notes + (["training takes only the first example"] if many and spec.train else [])


def _show_shapes(arrays: dict[str, Any], ranges: Mapping[str, Shape] | None = None) -> str:
    shown = (
        f"{name} {show_shape(ranges[name]) if ranges else show_shape(array.shape) + _show_values(array)}"
        for name, array in arrays.items()
    )
    return ", ".join(shown) or "none"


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
    examples = make_training_set(spec, finetune, inputs, file.model)
    stored = store_arrays(examples.arrays, f"examples of {spec.name}")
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
    return replace(workload, training_set=stored)


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot keep files in {folder}", "Set `keep` to a folder that you can write to.")


def _check_own_labels(model: onnx.ModelProto, source: Source) -> None:
    """A model that holds its own loss reads outside its memory on a label that is out of range."""
    if not (losses := [node for node in model.graph.node if node.op_type in LOSSES]):
        return
    shapes = cache(lambda: known_shapes(onnx.shape_inference.infer_shapes(model).graph))
    for example in (source[number] for number in range(len(source))):
        for node in (node for node in losses if node.input[1] in example.arrays):
            labels, scores = example.arrays[node.input[1]], shapes().get(node.input[0], [])
            counted = labels[labels != attribute(node, "ignore_index", None)]
            try:
                check_labels(counted, scores[1] if len(scores) > 1 else None, node.input[1])
            except InputError as error:
                raise InputError(f"in {example.place}, {error.cause}", error.cure) from error


def _built_in(spec: WorkloadSpec) -> Workload:
    stored = stored_model(spec.name)
    facts = {"model": BUILT_IN, "model_sha256": file_digest(stored.path), "new_tokens": spec.new_tokens}
    workload = _with_inputs(spec, stored.path, stored.inputs, stored.labels, facts)
    if not spec.new_tokens:
        return workload
    workload.record.inputs_sha256 = digest_of(workload.record.inputs_sha256, spec.new_tokens)
    inputs, outputs = stored.signature
    prompt = Reader(Stored([Example("its prompt", "its prompt", {})], [workload.inputs]), inputs)
    return replace(workload, examples=survey(prompt, spec.name), decoder=decoder_layout(inputs, outputs))


def _interop(spec: WorkloadSpec) -> Workload:
    """Random tokens, each labelled with its neighbour. The model is the worker's own."""
    model, tokens = WORKER_FOLDER / "torch_models.py", np.random.RandomState(0).randint(0, 2048, (8, 64), "int64")
    facts = {"model": BUILT_IN, "model_sha256": file_digest(model)}
    return _with_inputs(spec, model, {"x": tokens}, np.roll(tokens, -1, axis=1), facts)


def _with_inputs(
    spec: WorkloadSpec, model: Path, arrays: dict[str, Any], labels: Any, facts: dict[str, Any]
) -> Workload:
    inputs = store_arrays(arrays, f"inputs of {spec.name}")
    label_file = store_arrays({"labels": labels}, f"labels of {spec.name}") if labels is not None else None
    own = {"inputs_sha256": digest_of([file_digest(path) for path in (inputs, label_file) if path])}
    record = WorkloadRecord(
        name=spec.name,
        sizes=spec.sizes,
        shapes={name: list(array.shape) for name, array in arrays.items()},
        batch=batch_of(arrays),
        **own | facts,
    )
    return Workload(spec, record, model, inputs, label_file)
