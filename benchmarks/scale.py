"""Ten times the cells, the model or the run's length: what does it cost in time and in memory?"""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx

from common import INFERENCE, Targets, Timed, ortmatrix
from ortmatrix.binaries.obtain import obtain
from ortmatrix.workloads.graphs import GraphWriter

WIDTH = 1500  # a square float32 matrix of 9 MB


def judge_tenfold(name: str, small: Timed, large: Timed, targets: Targets) -> None:
    def memory(done: Timed) -> float:
        return (done.peak_bytes + max(row["peak_memory_bytes"] or 0 for row in done.json["results"])) / 1e6

    time_factor, memory_factor = large.seconds / small.seconds, memory(large) / memory(small)
    figure = f"{name}: {small.seconds:.0f} s to {large.seconds:.0f} s, {time_factor:.1f} times"
    targets.judge(figure, "12 times", time_factor <= 12)
    figure = f"{name}: harness and a worker {memory(small):.0f} MB to {memory(large):.0f} MB, {memory_factor:.1f} times"
    targets.judge(figure, "12 times", memory_factor <= 12)


def with_cells(count: int, folder: Path) -> Timed:
    cells = [{"id": f"cell-{number}", "binary": INFERENCE} for number in range(count)]
    (folder / "matrix.yaml").write_text(
        json.dumps({"flavors": [], "include": cells, "workloads": "mlp", "modes": "inference"})
    )
    return ortmatrix("run", "--budget", 0.5, "--results", f"cells-{count}", "--json", cwd=folder)


def with_model(layers: int, folder: Path) -> Timed:
    graph, x = GraphWriter(), "x"
    for _ in range(layers):
        x = graph.op("MatMul", x, graph.constant(np.eye(WIDTH, dtype="float32")))
    onnx.save(graph.model({"x": [1, WIDTH]}, {x: [1, WIDTH]}), folder / "model.onnx")
    # A cache of its own, so that the model is copied in each time and does not stay.
    wheel, cache = obtain(INFERENCE, "3.11").package, {"ORTMATRIX_CACHE": str(folder / "cache")}
    ortmatrix("inspect", wheel, cwd=folder, env=cache)
    return ortmatrix("compare", wheel, wheel, "--model", "model.onnx", "--budget", 1, "--json", cwd=folder, env=cache)


def with_length(workloads: int, folder: Path) -> Timed:
    graph = GraphWriter()
    graph.op("Tanh", "x", output="y")
    onnx.save(graph.model({"x": [100_000]}, {"y": [100_000]}), folder / "tanh.onnx")
    listed = [{"name": f"w{number}", "model": "tanh.onnx"} for number in range(workloads)]
    cells = [{"id": name, "binary": INFERENCE} for name in "ab"]
    (folder / "matrix.yaml").write_text(json.dumps({"flavors": [], "include": cells, "workloads": listed}))
    return ortmatrix("run", "--budget", 3, "--results", f"length-{workloads}", "--no-dashboard", cwd=folder)


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        with_cells(2, folder)  # warms the cache
        judge_tenfold("12 to 120 cells", with_cells(12, folder), with_cells(120, folder), targets)
        judge_tenfold("a model of 90 to 900 MB", with_model(10, folder), with_model(100, folder), targets)
        short, long = (with_length(count, folder).peak_bytes / 1e6 for count in (2, 20))
        targets.judge(
            f"a run ten times as long: the harness peaks at {short:.0f} and {long:.0f} MB",
            "no growth (5%)",
            long <= short * 1.05,
        )
    targets.exit()


if __name__ == "__main__":
    main()
