"""Models with the layers of ResNet-50, BERT-base and GPT-2, whose steps give a GPU real work."""

from functools import partial

import numpy as np

from ortmatrix.workloads.builtin.layers import Layers
from ortmatrix.workloads.builtin.written import Written, classifier
from ortmatrix.workloads.graphs import GraphWriter

WIDTH, HEADS, LAYERS = 768, 12, 12


def resnet50(graph: GraphWriter) -> Written:
    """Its batch normalizations are folded into the convolutions, as in any export."""

    def convolve(x: str, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> str:
        fan_in = inputs * size**2
        weights = graph.weight(outputs, inputs, size, size, fan_in=fan_in), graph.weight(outputs, fan_in=fan_in)
        return graph.op("Conv", x, *weights, kernel_shape=[size] * 2, pads=[size // 2] * 4, strides=[stride] * 2)

    x, channels = graph.op("Relu", convolve("x", 3, 64, 7, 2)), 64
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            inner = graph.op("Relu", convolve(graph.op("Relu", convolve(x, channels, width)), width, width, 3, stride))
            shortcut = x if block else convolve(x, channels, 4 * width, 1, stride)
            x, channels = graph.op("Relu", graph.op("Add", convolve(inner, width, 4 * width), shortcut)), 4 * width
    graph.dense(graph.op("Flatten", graph.op("GlobalAveragePool", x)), channels, 1000, output="logits")
    return classifier(graph, 1000, 8, 3, 224, 224)


def bert(graph: GraphWriter) -> Written:
    batch, tokens, words, classes = 4, 128, 30522, 2
    layers = Layers(graph, WIDTH, HEADS, (batch, tokens))
    x = graph.op("Gather", graph.weight(words, WIDTH, fan_in=WIDTH), "input_ids")
    x = layers.add_and_normalize(x, graph.weight(tokens, WIDTH, fan_in=WIDTH))
    for _ in range(LAYERS):
        x = layers.block(x, layers.attention)
    pooled = graph.op("Tanh", graph.dense(graph.op("ReduceMean", x, axes=[1], keepdims=0), WIDTH, WIDTH))
    graph.dense(pooled, WIDTH, classes, output="logits")
    model = graph.model({"input_ids": (batch, tokens)}, {"logits": (batch, classes)}, integers=["input_ids"])
    return Written(
        model, {"input_ids": graph.random.randint(0, words, (batch, tokens), "int64")}, np.arange(batch) % classes
    )


def decoder(
    graph: GraphWriter, width: int = WIDTH, heads: int = HEADS, depth: int = LAYERS, words: int = 50257
) -> Written:
    """With the inputs and outputs that optimum gives one."""
    layers, table, prompt = Layers(graph, width, heads), graph.weight(words, width, fan_in=width), 64
    places = graph.op("Gather", graph.weight(prompt + 4096, width, fan_in=width), "position_ids")
    x = layers.add_and_normalize(graph.op("Gather", table, "input_ids"), places)
    # A token sees those whose count in the mask is at most one past its own position.
    counts = graph.op(
        "Sub", graph.op("CumSum", "attention_mask", graph.constant(1, "int64")), graph.constant(1, "int64")
    )
    seen, seeing = (
        graph.op("Unsqueeze", name, graph.constant(axes, "int64"))
        for name, axes in ((counts, [1, 2]), ("position_ids", [1, 3]))
    )
    bias = graph.op("Where", graph.op("Greater", seen, seeing), graph.constant(-1e4), graph.constant(0))
    for layer in range(depth):
        x = layers.block(x, partial(layers.cached_attention, layer=layer, bias=bias))
    graph.op("MatMul", x, graph.op("Transpose", table, perm=[1, 0]), output="logits")
    new, total = ("batch_size", "sequence_length"), "past_sequence_length + sequence_length"
    given = {"input_ids": new, "attention_mask": ("batch_size", total), "position_ids": new}
    caches = [f"{layer}.{kind}" for layer in range(depth) for kind in ("key", "value")]
    pasts, presents = (
        {f"{prefix}.{name}": ("batch_size", heads, length, width // heads) for name in caches}
        for prefix, length in (("past_key_values", "past_sequence_length"), ("present", total))
    )
    model = graph.model({**given, **pasts}, {"logits": (*new, words), **presents}, integers=given)
    tokens = graph.random.randint(0, words, (1, prompt), "int64")
    inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "position_ids": np.arange(prompt)[None]}
    return Written(model, inputs | dict.fromkeys(pasts, np.zeros((1, heads, 0, width // heads), "float32")))
