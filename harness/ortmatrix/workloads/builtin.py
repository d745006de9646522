"""The built-in workloads: three small classifiers, sized so that a step takes 1 to 30 ms on one core."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortmatrix.workloads.graphs import GraphWriter

CLASSES = 10


def mlp(graph: GraphWriter) -> tuple[int, ...]:
    hidden = graph.op("Relu", graph.dense("x", 784, 512))
    hidden = graph.op("Relu", graph.dense(hidden, 512, 512))
    graph.dense(hidden, 512, CLASSES, output="logits")
    return 96, 784


def cnn(graph: GraphWriter) -> tuple[int, ...]:
    x = "x"
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        weights = graph.weight(outputs, inputs, 3, 3, fan_in=inputs * 9), graph.weight(outputs, fan_in=inputs * 9)
        x = graph.op("Relu", graph.op("Conv", x, *weights, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))
        x = graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    graph.dense(graph.op("Flatten", x), 64 * 4 * 4, CLASSES, output="logits")
    return 20, 3, 32, 32


def transformer(graph: GraphWriter) -> tuple[int, ...]:
    batch, tokens, width, heads = 4, 32, 128, 4

    def split_heads(x: str, order: list[int]) -> str:
        shape = graph.constant([batch, tokens, heads, width // heads], "int64")
        return graph.op("Transpose", graph.op("Reshape", graph.dense(x, width, width), shape), perm=order)

    def attention(x: str) -> str:
        scores = graph.op("MatMul", split_heads(x, [0, 2, 1, 3]), split_heads(x, [0, 2, 3, 1]))
        shares = graph.op("Softmax", graph.op("Mul", scores, graph.constant((width // heads) ** -0.5)), axis=-1)
        mixed = graph.op("Transpose", graph.op("MatMul", shares, split_heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return graph.dense(graph.op("Reshape", mixed, graph.constant([batch, tokens, width], "int64")), width, width)

    def gelu(x: str) -> str:
        gate = graph.op("Add", graph.op("Erf", graph.op("Div", x, graph.constant(2**0.5))), graph.constant(1))
        return graph.op("Mul", graph.op("Mul", x, gate), graph.constant(0.5))

    def add_and_normalize(x: str, change: str) -> str:
        scale, bias = graph.constant(np.ones(width)), graph.constant(np.zeros(width))
        return graph.op("LayerNormalization", graph.op("Add", x, change), scale, bias, axis=-1)

    x = "x"
    for _ in range(2):
        x = add_and_normalize(x, attention(x))
        x = add_and_normalize(x, graph.dense(gelu(graph.dense(x, width, 4 * width)), 4 * width, width))
    graph.dense(graph.op("ReduceMean", x, axes=[1], keepdims=0), width, CLASSES, output="logits")
    return batch, tokens, width


WRITERS: dict[str, Callable[[GraphWriter], tuple[int, ...]]] = {"mlp": mlp, "cnn": cnn, "transformer": transformer}


def built_in(name: str) -> tuple[Any, dict[str, Any], Any]:
    """The model, its inputs and its labels."""
    graph = GraphWriter()
    shape = WRITERS[name](graph)
    model = graph.model({"x": shape}, {"logits": (shape[0], CLASSES)})
    inputs = {"x": graph.random.standard_normal(shape).astype("float32")}
    return model, inputs, graph.random.randint(0, CLASSES, shape[0]).astype("int64")
