"""Puts a classification head on an encoder, and picks which of its layers are trained."""

import re

import onnx
from onnx import TensorProto

from ortmatrix.errors import InputError
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.workloads.graphs import GraphWriter, consumers, float_tensor
from ortmatrix.workloads.precision import random_outputs
from ortmatrix.workloads.trainable import trainable_weights, trained_output

LOGITS = "head_logits"
LAYER_NUMBER = re.compile(r"(?:^|[./_])(?:layers?|(?:res)?blocks?|h)[./_]?(\d+)")


def check_encoder(model: onnx.ModelProto | None, layers: int | None) -> None:
    """What can be told before any binary is installed."""
    if model is None:
        raise InputError("a model in the .ort format cannot be fine-tuned", "Name the .onnx file it was made from.")
    output = trained_output(model)
    if output.type.tensor_type.HasField("shape"):
        _check_rank(output.name, [dim.dim_value or "?" for dim in output.type.tensor_type.shape.dim])
    if output.name in random_outputs(model, dropout=False):  # training turns that on and off itself
        raise InputError(f"the encoder's output '{output.name}' is random", "Export the model in eval mode.")
    last_layers(model, layers)


def _check_rank(output: str, shape: list[int] | list[int | str]) -> None:
    if len(shape) not in (2, 3, 4):
        cure = "Name an encoder that gives batch x features, batch x tokens x features, or a map of an image."
        raise InputError(f"a head does not fit on the output '{output}', whose shape is {show_shape(shape)}", cure)


def last_layers(model: onnx.ModelProto, count: int | None) -> list[str]:
    """The weights from the first of the last `count` layers onwards. None means all weights."""
    weights = set(trainable_weights(model, trained_output(model).name))
    uses = consumers(model.graph)
    numbers: dict[str, int | None] = {}  # in the order in which the graph first uses each weight
    for node in model.graph.node:
        for name in (name for name in node.input if name in weights and name not in numbers):
            # Exporters leave matrices nameless, but not the node that uses one, or the bias added next.
            biases = [each for after, _ in uses[node.output[0]] for each in after.input if each in weights]
            found = LAYER_NUMBER.search("/".join([name, node.name, *(biases if node.op_type == "MatMul" else [])]))
            numbers[name] = int(found[1]) if found else None
    layers = list(dict.fromkeys(number for number in numbers.values() if number is not None))
    if count is None or count == 0:
        return list(numbers) if count is None else []
    if count > len(layers):
        cause = f"cannot train the last {count} layers: the names in the model show {len(layers) or 'none'}"
        raise InputError(cause, f"Set `layers` to head or all{f', or to at most {len(layers)}' if layers else ''}.")
    return list(numbers)[list(numbers.values()).index(layers[-count]) :]


def turn_off_dropout(model: onnx.ModelProto) -> None:
    """A checkpoint does not hold the random generator's state, so a resumed run could not be checked."""
    for node in model.graph.node:
        if node.op_type == "Dropout":
            del node.input[2:]  # training_mode, which is false unless given


def add_head(model: onnx.ModelProto, shape: list[int], classes: int) -> list[str]:
    """Pools the model's one output, which has this shape, and makes logits of it. Gives the head's weights."""
    graph, writer = model.graph, GraphWriter(prefix="head_")
    _check_rank(graph.output[0].name, shape)
    features, width = _pooled(model, len(shape), writer), shape[1 if len(shape) == 4 else -1]
    weights = [writer.weight(width, classes, fan_in=width), writer.constant([0] * classes)]
    writer.op("Gemm", features, *weights, output=LOGITS)
    graph.node.extend(writer.nodes)
    graph.initializer.extend(writer.weights)
    graph.output[0].CopyFrom(float_tensor(LOGITS, [None, classes]))
    return weights


def _pooled(model: onnx.ModelProto, rank: int, writer: GraphWriter) -> str:
    """One vector for each example: the mean over its pixels, or over its tokens without the padding."""
    output = str(model.graph.output[0].name)
    if rank == 2:
        return output
    masks = [
        each.name
        for each in model.graph.input
        if "mask" in each.name.lower() and len(each.type.tensor_type.shape.dim) == 2
    ]
    if rank == 3 and masks:
        mask = writer.op("Cast", masks[0], to=TensorProto.FLOAT)
        row = writer.op("Reshape", mask, writer.constant([0, 1, -1], "int64"))
        count = writer.op("MatMul", row, writer.op("Transpose", row, perm=[0, 2, 1]))
        return writer.op("Flatten", writer.op("MatMul", writer.op("Div", row, count), output))
    axes = [1] if rank == 3 else [2, 3]
    if any(each.domain in ("", "ai.onnx") and each.version >= 18 for each in model.opset_import):
        return writer.op("ReduceMean", output, writer.constant(axes, "int64"), keepdims=0)
    return writer.op("ReduceMean", output, axes=axes, keepdims=0)
