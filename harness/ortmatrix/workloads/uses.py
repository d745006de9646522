"""What a model does with an input, as far as that limits its values."""

from dataclasses import dataclass, field

import onnx

from ortmatrix.worker.values import TYPES
from ortmatrix.workloads.graphs import attribute, consumers, known_shapes


def _places(text: str) -> set[tuple[str, int]]:
    """Each word is an operator and the positions of some of its inputs."""
    return {(op, int(at)) for op, _, positions in (word.partition(":") for word in text.split()) for at in positions}


SAME_VALUES = {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
LOOKUPS = {"Gather", "GatherElements", "ScatterElements"}
LOSSES = {"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}
NEEDS_POSITIVE = _places(
    "Div:1 Mod:1 Pow:0 Log:0 Sqrt:0 Reciprocal:0 Acos:0 Asin:0 Dropout:1 BatchNormalization:4 "
    "QuantizeLinear:1 DequantizeLinear:1 QLinearConv:146 QLinearMatMul:146"
)
# Any value will do for these; an integer that reaches another operator may be a shape, an axis or a count.
ARITHMETIC = set("Abs Add Concat Div Equal Greater Less MatMul Max Min Mod Mul Neg Sub".split())  # noqa: SIM905
_REDUCTIONS = " ".join(f"Reduce{name}:1" for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split())  # noqa: SIM905
# The values that reach these decide which way a model goes, or how much is left for the nodes after them.
BRANCHES = _places("If:0 Loop:01 NonMaxSuppression:1 NonZero:0 Compress:1 Unique:0")
# Inputs that steer an operator. Their values decide how much it does, and whether it runs at all.
ROLES = {
    "shape": _places("Reshape:1"),
    "axes": _places(f"Squeeze:1 Unsqueeze:1 Slice:3 Pad:3 {_REDUCTIONS}"),
    "zeros": _places("Slice:1 Range:0 CumSum:1 Pad:1"),
    "end": _places("Slice:2 Range:1"),
    "lengths": _places("LSTM:4 GRU:4 RNN:4 ReverseSequence:1"),
    "ones": _places(
        "Expand:1 Tile:1 ConstantOfShape:0 If:0 Loop:0 TopK:1 Resize:23 Upsample:1 Slice:4 Range:2 Split:1 OneHot:1 "
        "SplitToSequence:1 NonMaxSuppression:2 DFT:12 STFT:13 Col2Im:12 CenterCropPad:1 AffineGrid:1 "
        "HannWindow:0 HammingWindow:0 BlackmanWindow:0 MelWeightMatrix:012 MaxUnpool:2"
    ),
}


@dataclass
class Uses:
    bounds: list[int] = field(default_factory=list)  # sizes of what it indexes
    positive: bool = False
    delicate: bool = False
    truncated: bool = False  # cast to whole numbers on its way
    steers: bool = False  # it, or something computed from it, has one of the ROLES
    branches: bool = False  # the same of the BRANCHES
    role: str | None = None  # where it has one itself
    steered: onnx.NodeProto | None = None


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
                role = next((role for role, places in ROLES.items() if (node.op_type, position) in places), None)
                found.steers |= bool(role)
                found.branches |= (node.op_type, position) in BRANCHES
                if role and unchanged and not found.role:
                    found.role, found.steered = role, node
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
