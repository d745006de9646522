"""Three small classifiers, sized so that a step takes 1 to 30 ms on one core."""

from ortmatrix.workloads.builtin.layers import Layers
from ortmatrix.workloads.builtin.written import Written, classifier
from ortmatrix.workloads.graphs import GraphWriter

CLASSES = 10


def mlp(graph: GraphWriter) -> Written:
    hidden = graph.op("Relu", graph.dense("x", 784, 512))
    hidden = graph.op("Relu", graph.dense(hidden, 512, 512))
    graph.dense(hidden, 512, CLASSES, output="logits")
    return classifier(graph, CLASSES, 96, 784)


def cnn(graph: GraphWriter) -> Written:
    x = "x"
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        weights = graph.weight(outputs, inputs, 3, 3, fan_in=inputs * 9), graph.weight(outputs, fan_in=inputs * 9)
        x = graph.op("Relu", graph.op("Conv", x, *weights, kernel_shape=[3, 3], pads=[1, 1, 1, 1]))
        x = graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    graph.dense(graph.op("Flatten", x), 64 * 4 * 4, CLASSES, output="logits")
    return classifier(graph, CLASSES, 20, 3, 32, 32)


def transformer(graph: GraphWriter) -> Written:
    batch, tokens, width = 4, 32, 128
    layers, x = Layers(graph, width, heads=4, sizes=(batch, tokens)), "x"
    for _ in range(2):
        x = layers.block(x, layers.attention)
    graph.dense(graph.op("ReduceMean", x, axes=[1], keepdims=0), width, CLASSES, output="logits")
    return classifier(graph, CLASSES, batch, tokens, width)
