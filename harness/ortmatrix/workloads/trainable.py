"""Makes a model fit for training: repairs it, picks its weights and gives it a loss."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from ortmatrix.errors import InputError, Unsupported
from ortmatrix.workloads.graphs import (
    GraphWriter,
    consumers,
    float_tensor,
    keep,
    strip_unused_opsets,
    upstream_of,
)
from ortmatrix.workloads.signature import signature_of

# What every maker of artifacts reads. The loss needs opset 12.
NEWEST_IR, OLDEST_OPSET, NEWEST_OPSET = 9, 12, 20
LOSS, LABELS = "ortmatrix_loss", "ortmatrix_labels"
# Where an operator takes weights. Its other constants (scales, bounds, running means) are not trained.
WEIGHT_POSITIONS = {
    **dict.fromkeys(["Add", "Sub", "Mul", "Div", "MatMul", "Einsum", "PRelu"], (0, 1)),
    **dict.fromkeys(["Gemm", "Conv", "ConvTranspose", "Concat"], (0, 1, 2)),
    **dict.fromkeys(["LayerNormalization", "BatchNormalization", "InstanceNormalization"], (1, 2)),
    **dict.fromkeys(["Gather", "Transpose", "Reshape", "Expand", "Identity"], (0,)),
    **dict.fromkeys(["LSTM", "GRU", "RNN"], (1, 2, 3)),
}
# Optional outputs that an export for inference leaves out, and that the backward pass reads.
OUTPUTS_FOR_GRADIENTS = {"LayerNormalization": ("mean", "deviation"), "Dropout": ("mask",)}


def trained_output(model: onnx.ModelProto) -> onnx.ValueInfoProto:
    """A scalar output, which is the model's own loss, or else the first one of floats."""
    floats: list[onnx.ValueInfoProto] = [
        each for each in model.graph.output if each.type.tensor_type.elem_type == TensorProto.FLOAT
    ]
    if not floats:
        raise InputError("the model has no float32 output to train on", "Train a float32 export, or leave out --train.")
    scalars = [
        each for each in floats if each.type.tensor_type.HasField("shape") and not each.type.tensor_type.shape.dim
    ]
    return (scalars or floats)[0]


def trainable_weights(model: onnx.ModelProto, output: str) -> list[str]:
    uses, needed = consumers(model.graph), upstream_of(model.graph, [output])
    return [
        tensor.name
        for tensor in model.graph.initializer
        if tensor.name in needed
        and tensor.data_type == TensorProto.FLOAT
        and (math.prod(tensor.dims) > 1 or any(node.op_type in ("MatMul", "Gemm") for node, _ in uses[tensor.name]))
        and all(position in WEIGHT_POSITIONS.get(node.op_type, ()) for node, position in uses[tensor.name])
    ]


def check_trainable(model: onnx.ModelProto | None, labels: Any, sizes: Mapping[str, int]) -> None:
    """What can be told before any binary is installed. `sizes` are those of the inputs' named dimensions."""
    if model is None:
        raise InputError("a model in the .ort format cannot be trained", "Name the .onnx file that it was made from.")
    output = trained_output(model)
    if not trainable_weights(model, output.name):
        raise InputError(
            "the model has no float32 weights to train", "Leave out --train, or export it with its weights."
        )
    if labels is not None and labels.dtype.kind not in "iuf":
        raise InputError(f"the labels are {labels.dtype.name}", "Give class numbers, or float targets.")
    dims = output.type.tensor_type.shape.dim
    if labels is None or not dims:
        return
    shape = [dim.dim_value or sizes.get(dim.dim_param, 0) for dim in dims]
    if labels.dtype.kind in "iu":
        check_labels(labels, shape[-1] or None, "labels")
    stale = dims[0].dim_value and any(each.has_open_batch for each in signature_of(model))
    if min(shape) > 0 and not stale:
        _check_label_shape(labels, shape, output.name)


def _check_label_shape(labels: Any, shape: list[int], output: str) -> None:
    wanted = shape[:-1] if labels.dtype.kind in "iu" else shape
    if labels.size != math.prod(wanted) or len(labels.shape) > len(shape):
        raise InputError(f"the labels have the shape {labels.shape}", f"The output '{output}' needs {tuple(wanted)}.")


def check_labels(labels: Any, classes: int | None, name: str) -> None:
    wrong = labels[(labels < 0) | (labels >= (classes or np.inf))]
    if wrong.size:
        cure = f"The model has {classes} classes, so labels go from 0 to {classes - 1}." if classes else "Count from 0."
        raise InputError(f"'{name}' holds the label {wrong.flat[0]}, which is out of range", cure)


def repair(model: onnx.ModelProto, output: str) -> tuple[onnx.ModelProto, list[str]]:
    """The model cut down to one output, in a form that artifacts can be made from, and what was changed."""
    changes = []
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), OLDEST_OPSET)
    if not OLDEST_OPSET <= opset <= NEWEST_OPSET:
        target = 14 if opset < OLDEST_OPSET else NEWEST_OPSET
        try:
            model = onnx.version_converter.convert_version(model, target)
        except Exception as error:  # the converter raises several types of its own
            cause = (
                f"training needs an opset from {OLDEST_OPSET} to {NEWEST_OPSET}, and {opset} does not convert: {error}"
            )
            raise Unsupported(cause, f"Export the model with opset {target}.") from error
        changes.append(f"converted from opset {opset} to {target}")
    if not 4 <= model.ir_version <= NEWEST_IR:
        changes.append(f"restamped from IR version {model.ir_version} to {NEWEST_IR}")
        model.ir_version = NEWEST_IR
    graph, needed = model.graph, upstream_of(model.graph, [output])
    weights = {tensor.name for tensor in graph.initializer}
    keep(graph.output, lambda value: value.name == output)
    keep(graph.node, lambda node: needed.intersection(node.output))
    keep(graph.initializer, lambda tensor: tensor.name in needed)
    keep(graph.input, lambda value: value.name in needed and value.name not in weights)
    strip_unused_opsets(model)
    for op_type, extras in OUTPUTS_FOR_GRADIENTS.items():
        short = [node for node in graph.node if node.op_type == op_type and len(node.output) <= len(extras)]
        for node in short:
            node.output.extend(f"{node.output[0]}_{extra}" for extra in extras[len(node.output) - 1 :])
        if short:
            changes.append(f"given the outputs that the gradient needs on {len(short)} {op_type} nodes")
    return model, changes


def add_loss(model: onnx.ModelProto, shape: list[int], labels: Any) -> Any:
    """Puts a loss before the model's one output, which has this shape. Gives the labels to feed, if any.

    Class numbers get cross-entropy over the last axis; floats, or no labels at all, get the mean squared error.
    """
    graph, writer = model.graph, GraphWriter(prefix="ortmatrix_")
    output = graph.output[0].name
    if not shape:
        return None
    if labels is None:
        labels = writer.random.standard_normal(shape)
    _check_label_shape(labels, shape, output)
    if labels.dtype.kind in "iu":
        check_labels(labels, shape[-1], "labels")
        labels = labels.astype("int64").reshape(-1)
        scores = output if len(shape) == 2 else writer.op("Flatten", output, axis=len(shape) - 1)
        writer.op("SoftmaxCrossEntropyLoss", scores, LABELS, output=LOSS)
        writer.nodes[-1].output.append("ortmatrix_log_probabilities")
    else:
        labels = labels.astype("float32").reshape(shape)
        error = writer.op("Sub", output, LABELS)
        writer.op("ReduceMean", writer.op("Mul", error, error), output=LOSS, keepdims=0)
    graph.node.extend(writer.nodes)
    kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    graph.input.append(helper.make_tensor_value_info(LABELS, kind, [None, *labels.shape[1:]]))
    graph.output.insert(0, float_tensor(LOSS, []))
    return labels
