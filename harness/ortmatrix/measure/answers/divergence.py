"""Where two binaries that answer differently first part."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import onnx

from ortmatrix.errors import StatusError
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.measure.answers.outputs import differences
from ortmatrix.measure.measurement import Measurement
from ortmatrix.records import Divergence
from ortmatrix.worker.messages import Job
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import read_values
from ortmatrix.workloads.graphs import upstream_of
from ortmatrix.workloads.precision import FLOAT_TOLERANCE

AT_ONCE = 32  # values exposed in one run: each stays in memory
SHORTEST_SECONDS = 10  # however small the budget


def locate_divergence(measurement: Measurement, baseline: Measurement, found: Divergence, launcher: Launcher) -> None:
    """Adds whether it outlasts the graph optimizations, and its first node, as far as a budget's time allows."""
    sides, path = [measurement, baseline], measurement.workload.model
    if any(each.job["model"] != path for each in sides):
        return  # a minimal build runs a model that was optimized beforehand
    deadline = time.monotonic() + max(launcher.settings.budget, SHORTEST_SECONDS)
    deadline += max(each.launch.compile_seconds for each in sides)

    def compare(model: Path, optimize: bool, names: Sequence[str]) -> dict[str, Difference]:
        with ExitStack() as stack:
            workers = [stack.enter_context(launcher.starting(each.launch)) for each in sides]
            for each, worker in zip(sides, workers, strict=True):
                launcher.greeting(worker)
                level = each.job["optimization"] if optimize else 0
                # The row's cached engines were built for another graph.
                worker.send(Requests.load, job=jobs[each] | {"model": model, "optimization": level, "engines": {}})
            for worker in workers:
                worker.timeout, worker.compile_seconds = max(deadline - time.monotonic(), 1e-3), 0
                worker.receive()
                worker.send(Requests.outputs, path=worker.folder / "outputs")
            for worker in workers:
                worker.receive()
            ours, theirs = (read_values(str(worker.folder / "outputs")) for worker in workers)
        return differences(ours, {name: theirs.get(name) for name in names}, lambda _: baseline.tolerance(found.output))

    try:
        jobs = {each: _on_the_worst_example(each, measurement, found) for each in sides}
        plain = compare(path, False, [found.output])[found.output]
        found.error_without_optimizations = plain.error
        # Within a quantized model's wide tolerance, they may be nearly as far apart as before.
        close = (plain.error or 0) <= max(FLOAT_TOLERANCE, (found.difference or 0) / 100)
        found.without_optimizations = "differ" if plain.detail else "agree" if close else None
        if path.suffix == ".ort":
            return
        model = onnx.load(path, load_external_data=False)
        with launcher.folder() as folder:
            shutil.copytree(path.parent, folder, dirs_exist_ok=True)

            def parted(names: Sequence[str]) -> list[str]:
                compared = compare(_expose(model, names, folder / path.name), not plain.detail, names)
                return [name for name in names if compared[name].detail]

            # An exposed value blocks the fusion around it, so where that matters only one is exposed at a time.
            node = first_to_differ(model.graph, found.output, parted, AT_ONCE if plain.detail else 1)
        if node:
            found.first_node, found.first_op = node.name or node.output[0], node.op_type
    except StatusError as problem:
        cause = "the time was up; a larger --budget gives it more" if time.monotonic() > deadline else problem.cause
        measurement.row.notes.append(f"the difference could not be traced: {cause}")


def _on_the_worst_example(side: Measurement, differing: Measurement, found: Divergence) -> Job:
    distances = differing.answer.scores.distances
    if not (side.feeder and distances and found.output in distances.worst):
        return side.job
    return side.job | {"inputs": side.feeder.files([distances.worst[found.output].number])[0]}


def first_to_differ(
    graph: onnx.GraphProto, output: str, parted: Callable[[Sequence[str]], list[str]], at_once: int
) -> onnx.NodeProto | None:
    """A node that the output depends on, which differs although all that it reads agrees."""
    makers = {name: node for node in graph.node for name in node.output if name and node.op_type != "Constant"}
    culprit, cleared = output, set[str]()
    while True:
        open_names = upstream_of(graph, [culprit]) - cleared - {culprit}
        if not (suspects := [name for name in makers if name in open_names]):
            return makers.get(culprit)
        places = (len(suspects) * number // (at_once + 1) for number in range(1, at_once + 1))
        tried = suspects if len(suspects) <= at_once else [suspects[place] for place in places]
        differing = parted(tried)
        cleared |= upstream_of(graph, tried[: tried.index(differing[0])] if differing else tried)
        culprit = differing[0] if differing else culprit


def _expose(model: onnx.ModelProto, names: Sequence[str], path: Path) -> Path:
    outputs, count = model.graph.output, len(model.graph.output)
    already = {each.name for each in outputs}
    outputs.extend(onnx.ValueInfoProto(name=name) for name in names if name not in already)
    path.write_bytes(model.SerializeToString())
    del outputs[count:]
    return path
