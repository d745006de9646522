"""A worker of the published training wheel that makes artifacts."""

from dataclasses import dataclass
from pathlib import Path

import onnx

from ortmatrix.launch.channel import Message
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.worker.values import Values, write_values
from ortmatrix.workloads.trainable import trainable_weights

MAKING_SECONDS = 1800


@dataclass(frozen=True)
class Maker:
    worker: Worker
    launcher: Launcher

    def run(self, model: onnx.ModelProto, inputs: Values) -> Values:
        write_values(str(self.worker.folder / "inputs"), inputs)
        self.worker.ask("load", job=self.launcher.job(model=self._saved(model), inputs=self.worker.folder / "inputs"))
        return self.worker.outputs()

    def output_shape(self, model: onnx.ModelProto, inputs: Values) -> list[int]:
        return list(self.run(model, inputs)[model.graph.output[0].name]["shape"])

    def make(self, model: onnx.ModelProto, trainable: list[str], folder: Path, load: bool = True) -> Message:
        """The model's first output is its loss. Gives what was `refused` and the `message`, or nothing."""
        frozen = [name for name in trainable_weights(model, model.graph.output[0].name) if name not in trainable]
        order = {"model": self._saved(model), "folder": folder, "trainable": trainable, "frozen": frozen}
        self.worker.send("artifacts", **order, load=load)
        return self.worker.receive(MAKING_SECONDS)

    def _saved(self, model: onnx.ModelProto) -> Path:
        onnx.save(model, self.worker.folder / "model.onnx")
        return self.worker.folder / "model.onnx"
