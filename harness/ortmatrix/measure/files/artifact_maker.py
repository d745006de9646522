"""A worker of the published training wheel that makes artifacts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import StatusError
from ortmatrix.launch.failures import explain
from ortmatrix.launch.launcher import Launcher, prepare_launch
from ortmatrix.launch.worker import Worker
from ortmatrix.targets import companions
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values, write_values
from ortmatrix.workloads.maker import Maker, OpenMaker, Refusal

MAKING_SECONDS = 1800


def makers(launcher: Launcher) -> OpenMaker:
    return partial(_open, launcher)


@contextmanager
def _open(launcher: Launcher, requirement: str) -> Iterator[Maker]:
    binary = obtain(requirement, companions.ARTIFACT_MAKER_PYTHON, [companions.ARTIFACT_MAKER_ONNX])
    with launcher.worker(prepare_launch(binary, "python")) as worker:
        yield _WorkerMaker(worker, launcher)


@dataclass(frozen=True)
class _WorkerMaker:
    worker: Worker
    launcher: Launcher

    def run(self, model: onnx.ModelProto, inputs: Values) -> Values:
        write_values(str(self.worker.folder / "inputs"), inputs)
        self.worker.ask(
            Requests.load, job=self.launcher.job(model=self._saved(model), inputs=self.worker.folder / "inputs")
        )
        return self.worker.outputs()

    def make(
        self, model: onnx.ModelProto, trainable: list[str], frozen: list[str], folder: Path | None, load: bool
    ) -> Refusal | None:
        path, folder = self._saved(model), folder or self.worker.folder
        self.worker.send(Requests.artifacts, model=path, folder=folder, load=load, trainable=trainable, frozen=frozen)
        reply = self.worker.receive(MAKING_SECONDS)
        return Refusal(reply["refused"], reply["message"]) if reply else None

    def explain(self, refusal: Refusal) -> StatusError:
        return explain(refusal.message, "making the training artifacts")

    def _saved(self, model: onnx.ModelProto) -> Path:
        onnx.save(model, self.worker.folder / "model.onnx")
        return self.worker.folder / "model.onnx"
