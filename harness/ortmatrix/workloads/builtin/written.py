"""A built-in model with its inputs and labels."""

from typing import Any, NamedTuple

import onnx

from ortmatrix.workloads.graphs import GraphWriter


class Written(NamedTuple):
    model: onnx.ModelProto
    inputs: dict[str, Any]
    labels: Any = None


def classifier(graph: GraphWriter, classes: int, *shape: int) -> Written:
    """Of a graph that leads from `x` to `logits`."""
    inputs = {"x": graph.random.standard_normal(shape).astype("float32")}
    labels = graph.random.randint(0, classes, shape[0]).astype("int64")
    return Written(graph.model({"x": shape}, {"logits": (shape[0], classes)}), inputs, labels)
