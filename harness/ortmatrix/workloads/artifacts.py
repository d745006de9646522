"""The four training artifacts: made once by a published training wheel, and given to every binary."""

import json
from dataclasses import dataclass
from pathlib import Path

import onnx

from ortmatrix import upstream
from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import Unsupported
from ortmatrix.launch.launcher import Launch, Launcher, prepare_launch
from ortmatrix.system.cache import cached
from ortmatrix.system.progress import tick
from ortmatrix.worker.arrays import to_array, to_value
from ortmatrix.worker.values import read_values, write_values
from ortmatrix.workloads.trainable import LABELS, add_loss, repair, trainable_weights, trained_output
from ortmatrix.workloads.workload import Workload, code_digest

FILES = {
    "training": "training_model.onnx",
    "eval": "eval_model.onnx",
    "optimizer": "optimizer_model.onnx",
    "checkpoint": "checkpoint",
}
MAKING_SECONDS = 1800


@dataclass(frozen=True)
class Artifacts:
    folder: Path

    @property
    def files(self) -> dict[str, Path]:
        return {role: self.folder / name for role, name in FILES.items()}

    @property
    def inputs(self) -> Path:
        """The workload's inputs, and the labels."""
        return self.folder / "inputs"

    @property
    def repairs(self) -> list[str]:
        return list(json.loads((self.folder / "repairs.json").read_text()))


def maker_for(version: str | None) -> str:
    maker = upstream.by_version(upstream.ARTIFACT_MAKERS, version)
    if maker is None:
        raise Unsupported(f"no published wheel makes training artifacts in the format that {version} reads")
    return maker


def maker_launch(maker: str) -> Launch:
    return prepare_launch(obtain(maker, upstream.ARTIFACT_MAKER_PYTHON, [upstream.ARTIFACT_MAKER_ONNX]), "python")


def training_artifacts(workload: Workload, version: str | None, launcher: Launcher) -> Artifacts:
    """Artifacts that a binary of this version reads."""
    maker, record = maker_for(version), workload.record

    def make(folder: Path) -> None:
        tick(f"Making the training artifacts of {record.name}")
        model = onnx.load(workload.model)
        model, repairs = repair(model, trained_output(model).name)
        write_artifacts(workload, model, trainable_weights(model, model.graph.output[0].name), maker, launcher, folder)
        (folder / "repairs.json").write_text(json.dumps(repairs))

    key = record.model_sha256, record.inputs_sha256, maker, code_digest()
    return Artifacts(cached("artifacts", key, f"training artifacts of {record.name}", make))


def write_artifacts(
    workload: Workload, model: onnx.ModelProto, trainable: list[str], maker: str, launcher: Launcher, folder: Path
) -> None:
    """From a repaired model with one output. The training and eval models give the loss first, then that output."""
    given = read_values(str(workload.inputs))
    inputs = {value.name: given[value.name] for value in model.graph.input}
    labels = to_array(read_values(str(workload.labels))["labels"]) if workload.labels else None
    with launcher.worker(maker_launch(maker)) as worker:
        path = worker.folder / "model.onnx"
        onnx.save(model, path)
        write_values(str(folder / "inputs"), inputs)
        worker.ask("load", job=launcher.job(model=path, inputs=folder / "inputs"))
        labels = add_loss(model, worker.outputs()[model.graph.output[0].name]["shape"], labels)
        if labels is not None:
            write_values(str(folder / "inputs"), inputs | {LABELS: to_value(labels)})
        onnx.save(model, path)
        frozen = [name for name in trainable_weights(model, model.graph.output[0].name) if name not in trainable]
        worker.send("artifacts", model=path, folder=folder, trainable=trainable, frozen=frozen)
        worker.receive(MAKING_SECONDS)
