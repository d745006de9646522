"""The tiny models that feature probes load."""

from pathlib import Path
from typing import Any

import onnx

from ortmatrix.workloads.graphs import GraphWriter

MICROSOFT = "com.microsoft"


def _one_node(op_type: str, inputs: int = 1, **attributes: Any) -> Any:
    graph = GraphWriter()
    graph.op(op_type, *["x"] * inputs, output="y", **attributes)
    return graph.model({"x": [2]}, {"y": [2]}, opset=14)


def _python_op(name_attribute: str) -> Any:
    kinds: dict[str, Any] = {
        f"{side}_tensor_{fact}": [1] for side in ("input", "output") for fact in ("types", "ranks")
    }
    model = _one_node("PythonOp", domain=MICROSOFT, input_convention="d", input_requires_grads=[0], **kinds)
    node = model.graph.node[0]
    node.attribute.append(onnx.helper.make_attribute(name_attribute, "probe"))
    node.output.insert(0, "context")
    return model


def _adamw() -> Any:
    graph = GraphWriter()
    zero = graph.op("Sub", "x", "x")
    state = [graph.op("SequenceConstruct", each) for each in ("x", graph.op("Abs", "x"), zero, graph.op("Neg", zero))]
    graph.op("AdamWOptimizer", graph.constant([0.1]), graph.constant([1], "int64"), *state, domain=MICROSOFT)
    graph.nodes[-1].output.append("weights")
    graph.op("SequenceAt", "weights", graph.constant(0, "int64"), output="y")
    return graph.model({"x": [2]}, {"y": [2]}, opset=14)


def _no_node() -> Any:
    return GraphWriter().model({"x": [2]}, {"x": [2]}, opset=14)


def _rare() -> Any:
    """No real model needs all of these, so a build that has them has not been reduced."""
    graph = GraphWriter()
    graph.op("Hardmax", graph.op("Shrink", graph.op("Acosh", graph.op("Softsign", "x"))), output="y")
    return graph.model({"x": [2]}, {"y": [2]}, opset=14)


def _matmul() -> Any:
    graph = GraphWriter()
    graph.op("MatMul", "x", graph.constant([[1, 2], [3, 4]], name="w"), output="y")
    return graph.model({"x": [1, 2]}, {"y": [1, 2]}, opset=14)


def _loss() -> Any:
    graph = GraphWriter()
    # Large enough that the optimizer does not merge it with other constants under another name.
    product = graph.op("Mul", "x", graph.constant([[1, 1]] * 16, name="w"))
    graph.op("ReduceMean", product, output="y", keepdims=0)
    return graph.model({"x": [1, 2]}, {"y": []}, opset=14)


def write_probe_models(folder: Path) -> None:
    models = {
        "no_node": _no_node(),
        "rare": _rare(),
        "relu": _one_node("Relu"),
        "relu_grad": _one_node("ReluGrad", inputs=2, domain=MICROSOFT),
        "adamw": _adamw(),
        "aten": _one_node("ATen", domain="org.pytorch.aten", operator="abs"),
        "python_op": _python_op("func_name"),
        "python_op_before_1.16": _python_op("name"),
        "matmul": _matmul(),
        "loss": _loss(),
    }
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
