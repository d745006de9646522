"""Inputs that are valid for what the model does with them, and make it do its real work."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from ortmatrix.workloads.signature import TOKENS, Input, named_sizes, past_length
from ortmatrix.workloads.uses import UseFinder, Uses

WORDS = ["the", "quick", "build", "runs", "on", "every", "machine"]
LIMITS = re.compile(r"(^|_)(max|min)")
MOST_IN_A_SETTING = 16  # values; a longer input, or one with more dimensions, is data


@dataclass
class Generated:
    arrays: dict[str, Any] = field(default_factory=dict)
    guessed: list[str] = field(default_factory=list)  # inputs whose values set the amount of work


def is_setting(shape: tuple[int, ...]) -> bool:
    return len(shape) <= 1 and math.prod(shape) <= MOST_IN_A_SETTING


def generate_inputs(
    inputs: list[Input], shapes: dict[str, tuple[int, ...]], model: onnx.ModelProto | None, seed: int = 0
) -> Generated:
    random, finder, generated = (
        np.random.RandomState(seed),
        UseFinder(model) if model is not None else None,
        Generated(),
    )
    past = past_length(named_sizes(inputs, shapes))
    for each in inputs:
        # The graph of an .ort file is not read.
        uses, shape = finder.uses(each.name) if finder else Uses(positive=True, delicate=True), shapes[each.name]
        whole = np.dtype(each.dtype).kind in "iu"
        if whole and (length := _described_length(each, uses, inputs, shapes, past)) is not None:
            values = np.full(shape, length)
        elif (
            is_setting(shape)
            and not uses.bounds
            and "use_cache" not in each.words
            and (uses.steers or (whole and uses.delicate and not finder))
        ):
            values = _steering(shape, uses, finder)
            generated.guessed.append(each.name)
        else:
            values = _values(each, shape, uses, past, random)
            # A full mask and a decoder's switch are what real inputs have too. Noise in place of an image is not.
            if uses.branches and not re.search("mask|use_cache|token_type|segment|position", each.words):
                generated.guessed.append(each.name)
        generated.arrays[each.name] = np.asarray(values).astype(each.dtype)
    return generated


def _described_length(
    each: Input, uses: Uses, inputs: list[Input], shapes: dict[str, tuple[int, ...]], past: int
) -> int | None:
    """For an input that says how long the sequences of another are."""
    name, shape = each.words, shapes[each.name]
    if uses.role == "lengths" and uses.steered and uses.steered.input[0] in shapes:
        return shapes[uses.steered.input[0]][0]  # these operators have time first
    sequences = [other for other in inputs if len(shapes[other.name]) > 1 and other is not each]
    if not each.is_a_length or LIMITS.search(name) or math.prod(shape[1:]) > 1 or not sequences:
        return None
    if "past" in name:
        return past
    described = max(sequences, key=lambda other: len({*other.words.split("_")} & {*name.split("_")}))
    dynamic = [axis for axis, size in enumerate(described.shape or []) if axis and not isinstance(size, int)]
    length = shapes[described.name][dynamic[0] if dynamic else 1]
    return length + past if "total" in name else length


def _steering(shape: tuple[int, ...], uses: Uses, finder: UseFinder | None) -> Any:
    count = math.prod(shape)
    if uses.role == "shape" and uses.steered and finder:
        declared = finder.shapes.get(uses.steered.output[0], [])
        known = len(declared) == count and None not in declared
        return np.array(declared if known else [*[1] * count, -1][1:]).reshape(shape)
    values = {"axes": np.arange(count), "zeros": np.zeros(count), "end": np.full(count, TOKENS)}
    return values.get(str(uses.role), np.ones(count)).reshape(shape)


def _values(each: Input, shape: tuple[int, ...], uses: Uses, past: int, random: np.random.RandomState) -> Any:
    dtype, name = np.dtype(each.dtype), each.name.lower()
    if dtype.kind == "O":
        return random.choice(WORDS, shape)
    if "use_cache" in name:
        return np.full(shape, past > 0)
    if re.search("token_type|segment", name):
        return np.zeros(shape)
    if "mask" in name or dtype.kind == "b":
        return np.ones(shape)
    if dtype.kind == "f" and not uses.bounds:
        return random.uniform(0.1, 0.9, shape) + uses.truncated if uses.positive else random.standard_normal(shape)
    if "position" in name and shape:
        positions = past + np.arange(shape[-1])
        return np.broadcast_to(positions % min(uses.bounds) if uses.bounds else positions, shape)
    if uses.bounds:
        largest = min([*uses.bounds, *([np.iinfo(dtype).max] if dtype.kind != "f" else [])])
        return random.randint(int(uses.positive and largest > 1), largest, shape)
    if uses.delicate and dtype.itemsize > 1:
        return np.ones(shape)
    return random.randint(1, 100, shape)
