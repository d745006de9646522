"""How often outputs that differ only in rounding are called different, and how often a real change is missed.

It judges no speed, so it may run on a busy machine. docs/models.md has the figures.
"""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from common import Targets, ortmatrix
from ortmatrix.plan.matrix.spelling import SMALL_WORKLOADS
from ortmatrix.workloads.builtin.models import built_in
from ortmatrix.workloads.graphs import GraphWriter

RELEASES = ("1.19.2", "1.21.0", "1.23.2", "1.26.0", "latest")
MINILM = "hf://Xenova/all-MiniLM-L6-v2/onnx"
QUICK = ("--mode", "inference", "--budget", 0.01, "--json")
ROWS, WIDTH = 100, 10
LAYOUTS = {
    "rows": lambda graph, y: y,
    "columns": lambda graph, y: graph.op("Transpose", y),
    "flat": lambda graph, y: graph.op("Reshape", y, graph.constant([-1], "int64")),
}
CHANGES = ("mask", "scores", "offset", "labels", "classes")


def in_float16(name: str, folder: Path) -> Path:
    model = built_in(name)[0]
    for weight in (each for each in model.graph.initializer if each.data_type == TensorProto.FLOAT):
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype("float16"), weight.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = TensorProto.FLOAT16
    onnx.save(model, folder / f"{name}-float16.onnx")
    return folder / f"{name}-float16.onnx"


def rounding_only(folder: Path) -> Iterator[tuple[str, str | None]]:
    halves = [in_float16(name, folder) for name in ("mlp", "transformer")]
    for model in (*SMALL_WORKLOADS, f"{MINILM}/model.onnx", f"{MINILM}/model_quantized.onnx", *halves):
        levels = ([release, "--set", "optimization=none,all"] for release in (RELEASES[0], RELEASES[-1]))
        for sides in (RELEASES, *levels):
            for row in ortmatrix("compare", *sides, "--model", model, *QUICK, cwd=folder).json["results"][1:]:
                yield f"{row['workload']} with {row['cell']} {row['settings']}", row["outputs"]


def hiding(change: str, layout: str, quantized: bool, changed: bool) -> onnx.ModelProto:
    """Two of these differ in small values, beside large ones that stay as they are."""
    graph, x = GraphWriter(), "x"
    if quantized:
        step = graph.constant(0.03), graph.constant(0, "int8")
        x = graph.op("DequantizeLinear", graph.op("QuantizeLinear", x, *step), *step)
    plain, other = (graph.dense(x, WIDTH, WIDTH) for _ in range(2))
    best = graph.op("Cast", graph.op("ArgMax", plain, axis=1), to=TensorProto.FLOAT)
    labels = graph.op("Add", best, graph.constant(100 + changed))
    boxes = graph.op("Mul", graph.op("Sigmoid", plain), graph.constant([640] * 8 + [1 - changed / 2] * 2))
    y = {
        "mask": graph.op("Add", other if changed else plain, graph.constant([-1e9] + [0] * 9)),
        "scores": boxes,
        "offset": graph.op("Add", other if changed else plain, graph.constant(100 if quantized else 1e5)),
        "labels": labels,
        "classes": graph.op("Concat", graph.op("Mul", plain, graph.constant(100)), labels, axis=1),
    }[change]
    graph.op("Identity", LAYOUTS[layout](graph, y), output="y")
    return graph.model({"x": (ROWS, WIDTH)}, {"y": None})


def real_changes(folder: Path) -> Iterator[tuple[str, str | None]]:
    np.savez(folder / "x.npz", x=np.random.RandomState(0).standard_normal((ROWS, WIDTH)).astype("float32"))
    for change, layout, quantized in product(CHANGES, LAYOUTS, (False, True)):
        for name in ("a", "b"):
            onnx.save(hiding(change, layout, quantized, changed=name == "b"), folder / f"{name}.onnx")
        models = "--model", "a.onnx", "--model", "b.onnx", "--inputs", "x.npz"
        row = ortmatrix("compare", RELEASES[0], *models, *QUICK, cwd=folder).json["results"][1]
        yield f"{change} in {layout}{', quantized' * quantized}", row["outputs"]


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        for pairs, right in ((real_changes, "differ"), (rounding_only, "agree")):
            outcomes = list(pairs(Path(temporary)))
            wrong = [f"  {name}: {outcome}" for name, outcome in outcomes if outcome != right]
            print(*wrong, sep="\n", end="\n" if wrong else "")
            targets.judge(f"{len(outcomes) - len(wrong)} of {len(outcomes)} pairs {right}", "all", not wrong)
    targets.exit()


if __name__ == "__main__":
    main()
