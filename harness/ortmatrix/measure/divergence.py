"""Where two binaries that answer differently first part."""

import bisect
import shutil
from collections.abc import Sequence
from pathlib import Path

import onnx

from ortmatrix.errors import Setback
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers import tolerance_of
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.outputs import first_difference
from ortmatrix.records import Divergence
from ortmatrix.workloads.graphs import upstream_of

AT_ONCE = 256  # values exposed in one run: each stays in memory


def locate_divergence(
    measurement: Measurement, baseline: Measurement, divergence: Divergence, launcher: Launcher
) -> None:
    """Adds to the divergence whether it outlasts the graph optimizations, and its first node."""
    workload, tolerance = measurement.workload, tolerance_of(measurement, launcher.settings)
    if any(each.job["model"] != workload.model for each in (measurement, baseline)):
        return  # a minimal build runs a model that was optimized beforehand

    def difference(model: Path, optimize: bool, names: Sequence[str]) -> Divergence | None:
        answers = []
        for each in (measurement, baseline):
            with launcher.worker(each.launch) as worker:
                worker.ask("load", job=each.job | {"model": model, "optimize": optimize})
                answers.append(worker.outputs())
        return first_difference(answers[0], {name: answers[1][name] for name in names if name in answers[1]}, tolerance)

    try:
        plain = difference(workload.model, False, [divergence.output])
        divergence.without_optimizations = "differ" if plain else "agree"
        if workload.model.suffix == ".ort":
            return
        model = onnx.load(workload.model, load_external_data=False)
        needed = upstream_of(model.graph, [divergence.output])
        makers = {name: node for node in model.graph.node for name in node.output if name in needed}
        names = [name for name, node in makers.items() if node.op_type != "Constant"]
        with launcher.folder() as folder:
            shutil.copytree(workload.model.parent, folder, dirs_exist_ok=True)

            def parted(exposed: Sequence[str]) -> Divergence | None:
                return difference(_expose(model, exposed, folder / workload.model.name), not plain, exposed)

            if plain:
                found = filter(None, (parted(names[at : at + AT_ONCE]) for at in range(0, len(names), AT_ONCE)))
                first = next(found, divergence).output
            else:  # an exposed value blocks the fusion around it, so only one is exposed at a time
                first = names[bisect.bisect(names[:-1], False, key=lambda name: bool(parted([name])))]
        divergence.first_node, divergence.first_op = makers[first].name or first, makers[first].op_type
    except Setback as setback:
        measurement.row.notes.append(f"the difference could not be traced: {setback.cause}")


def _expose(model: onnx.ModelProto, names: Sequence[str], path: Path) -> Path:
    outputs, count = model.graph.output, len(model.graph.output)
    already = {each.name for each in outputs}
    outputs.extend(onnx.ValueInfoProto(name=name) for name in names if name not in already)
    path.write_bytes(model.SerializeToString())
    del outputs[count:]
    return path
