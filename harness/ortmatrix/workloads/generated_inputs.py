"""Inputs that are valid for what the model does with them: indices in range, masks set, no zero divisors."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from ortmatrix.worker.values import TYPES
from ortmatrix.workloads.graphs import attribute, consumers, known_shapes
from ortmatrix.workloads.signature import Input

WORDS = ["the", "quick", "build", "runs", "on", "every", "machine"]
SAME_VALUES = {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
LOOKUPS = {"Gather", "GatherElements", "ScatterElements"}
LOSSES = {"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}
NEEDS_POSITIVE = {
    ("Div", 1),
    ("Mod", 1),
    ("Pow", 0),
    *((op, 0) for op in ("Log", "Sqrt", "Reciprocal", "Acos", "Asin")),
}
# Any value will do for these; an integer that reaches another operator may be a shape, an axis or a count.
ARITHMETIC = {
    "Abs",
    "Add",
    "Concat",
    "Div",
    "Equal",
    "Greater",
    "Less",
    "MatMul",
    "Max",
    "Min",
    "Mod",
    "Mul",
    "Neg",
    "Sub",
}


@dataclass
class Uses:
    bounds: list[int] = field(default_factory=list)  # sizes of what it indexes
    positive: bool = False
    delicate: bool = False
    truncated: bool = False  # cast to whole numbers on its way


class UseFinder:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.consumers, self.shapes = consumers(model.graph), known_shapes(model.graph)

    def uses(self, name: str) -> Uses:
        found, waiting, seen = Uses(), [(name, True)], {name}
        while waiting:
            value, unchanged = waiting.pop()
            for node, position in self.consumers.get(value, []):
                if (bound := self._bound(node, position)) and unchanged:
                    found.bounds.append(bound)
                    continue
                if node.op_type in ("Shape", "Size"):
                    continue
                found.positive |= (node.op_type, position) in NEEDS_POSITIVE
                found.truncated |= node.op_type == "Cast" and "int" in TYPES.get(attribute(node, "to", 0), [""])[0]
                passes = node.op_type in SAME_VALUES and position == 0
                found.delicate |= not passes and node.op_type not in ARITHMETIC
                waiting += [(output, unchanged and passes) for output in node.output if output not in seen]
                seen.update(node.output)
        return found

    def _bound(self, node: onnx.NodeProto, position: int) -> int | None:
        if node.op_type == "EmbedLayerNormalization" and position == 0:
            table, axis = node.input[2], 0
        elif node.op_type in LOOKUPS | LOSSES and position == 1:
            table, axis = node.input[0], 1 if node.op_type in LOSSES else attribute(node, "axis", 0)
        else:
            return None
        shape = self.shapes.get(table, [])
        return shape[axis] if -len(shape) <= axis < len(shape) else None


def generate_inputs(
    inputs: list[Input], shapes: dict[str, tuple[int, ...]], model: onnx.ModelProto | None
) -> dict[str, Any]:
    random, finder = np.random.RandomState(0), UseFinder(model) if model is not None else None
    unknown = Uses(positive=True, delicate=True)  # the graph of an .ort file is not read
    return {
        each.name: np.asarray(
            _values(each, shapes[each.name], finder.uses(each.name) if finder else unknown, random)
        ).astype(each.dtype)
        for each in inputs
    }


def _values(each: Input, shape: tuple[int, ...], uses: Uses, random: np.random.RandomState) -> Any:
    dtype, name = np.dtype(each.dtype), each.name.lower()
    if dtype.kind == "O":
        return random.choice(WORDS, shape)
    if re.search("token_type|segment|use_cache", name):
        return np.zeros(shape)
    if "mask" in name or dtype.kind == "b":
        return np.ones(shape)
    if dtype.kind == "f" and not uses.bounds:
        return random.uniform(0.1, 0.9, shape) + uses.truncated if uses.positive else random.standard_normal(shape)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]) % min(uses.bounds, default=max(shape[-1], 1)), shape)
    if uses.bounds:
        largest = min([*uses.bounds, *([np.iinfo(dtype).max] if dtype.kind != "f" else [])])
        return random.randint(int(uses.positive and largest > 1), largest, shape)
    if uses.delicate and dtype.itemsize > 1:
        return np.ones(shape)
    return random.randint(1, 100, shape)
