"""Chooses where a workload's examples come from, and how each is made to fit its model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from ortmatrix.errors import InputError
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.worker.values import STRING
from ortmatrix.workloads import companions
from ortmatrix.workloads.examples.example import Arrays, Example, Source
from ortmatrix.workloads.examples.files import Files
from ortmatrix.workloads.examples.generated import generate_examples
from ortmatrix.workloads.examples.prompts import Prompts
from ortmatrix.workloads.examples.texts import Texts, holds_texts
from ortmatrix.workloads.language import decoder_layout, from_tokens, token_input
from ortmatrix.workloads.model_file import ModelFile
from ortmatrix.workloads.signature import Input, optional_inputs


@dataclass(frozen=True)
class Reader:
    """Models that are compared share a source, and each fits the examples to its own inputs."""

    source: Source
    inputs: list[Input]
    complete: Callable[[Arrays], Arrays] | None = None  # where the source has only tokens
    guessed: list[str] = field(default_factory=list)

    def fit(self, example: Example) -> Example:
        """Floats are converted, as for a float16 copy of a model."""
        arrays = self.complete(example.arrays) if self.complete else dict(example.arrays)
        for each in self.inputs:
            array, dtype = arrays.get(each.name), np.dtype(each.dtype)
            if array is None or not (array.dtype == dtype or array.dtype.kind + dtype.kind in ("ff", "UO")):
                raise InputError(f"{example.place} has no {dtype.name} array for the input '{each.name}'")
            each.check_shape(array.shape, example.place)
            arrays[each.name] = array.astype(dtype, copy=False)
        return replace(example, arrays=arrays)

    def suits_its_model(self) -> bool:
        try:
            return self.fit(self.source[0]).arrays.keys() == {each.name for each in self.inputs}
        except InputError:
            return False


def open_examples(spec: WorkloadSpec, inputs: list[Input], file: ModelFile, shared: Reader | None = None) -> Reader:
    """`shared` is the baseline's, whose examples are taken if they fit."""
    layout = decoder_layout(inputs, file.output_names()) if spec.new_tokens else None
    complete = partial(from_tokens, inputs=inputs, head_size=cache(partial(companions.head_size, str(spec.model))))
    if spec.inputs and holds_texts(spec.inputs):
        return _texts(spec, inputs, complete, shared)
    if spec.tokenizer:
        raise InputError("a tokenizer is for texts, and none are given", "Add --inputs FILE.txt.")
    if shared and bool(layout) == bool(shared.complete):
        reader = replace(shared, inputs=inputs, complete=complete if layout else None)
        if reader.suits_its_model():
            return reader
    source: Source
    if not spec.inputs:
        source, guessed = generate_examples(spec, inputs, file)
    else:
        needed = [each for each in inputs if not layout or each.name == layout["tokens"]]
        optional = optional_inputs(file.model) if file.model is not None and not spec.train else []
        source = Files(spec.inputs, needed, inputs if layout else optional, file.output_names())
        guessed = []
    return Reader(Prompts(source, layout), inputs, complete) if layout else Reader(source, inputs, None, guessed)


def _texts(
    spec: WorkloadSpec, inputs: list[Input], complete: Callable[[Arrays], Arrays], shared: Reader | None
) -> Reader:
    assert spec.inputs and spec.model
    classes = cache(partial(companions.classes, spec.model))
    if [each.type for each in inputs] == [STRING]:  # it has its tokenizer inside
        name, shape = inputs[0].name, [1] * (len(inputs[0].shape or [1]) - 1) + [-1]
        return Reader(Texts(spec.inputs, lambda texts, _: {name: np.reshape(texts, shape)}, classes), inputs)
    length = (token_input(inputs, "Give --inputs a folder of .npz files.").shape or [None])[-1]
    if found := companions.find_tokenizer(spec.model, spec.tokenizer):
        from ortmatrix.workloads.examples.tokenizer import Tokenizer

        tokenizer = Tokenizer(*found, length if isinstance(length, int) else None)
        return Reader(Texts(spec.inputs, tokenizer, classes), inputs, complete)
    if shared and shared.complete:
        return Reader(shared.source, inputs, complete)
    cause = f"{spec.inputs.name} holds texts, and no {companions.TOKENIZER} lies beside the model {spec.family}"
    raise InputError(cause, "Name one with --tokenizer PATH, or --tokenizer hf://OWNER/NAME.")
