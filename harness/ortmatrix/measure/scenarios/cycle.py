"""The whole fine-tuning cycle on one row: train, evaluate, save a checkpoint, resume from it, and export."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ortmatrix.errors import CutOff, Failed, StatusError
from ortmatrix.launch.launcher import Launch, Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.losses import finite_loss
from ortmatrix.worker.arrays import to_array, to_value
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import read_values, write_values
from ortmatrix.workloads.artifacts import Artifacts
from ortmatrix.workloads.graphs import strip_unused_opsets
from ortmatrix.workloads.head import LOGITS
from ortmatrix.workloads.trainable import LABELS, LOSS
from ortmatrix.workloads.training_set import Batch, TrainingSet
from ortmatrix.workloads.workload import Workload

EXPORT, TRAINED = "inference_model.onnx", "trained_checkpoint"
RESUMED_STEPS = 3  # the first shows the weights, the others the optimizer's state


class Cycle:
    """Leaves the export and the trained checkpoint in its folder."""

    def __init__(
        self, measurement: Measurement, artifacts: Artifacts, workload: Workload, launcher: Launcher, folder: Path
    ) -> None:
        assert workload.training_set and workload.spec.finetune
        self.measurement, self.artifacts, self.launcher, self.folder = measurement, artifacts, launcher, folder
        self.examples = TrainingSet.read(workload.training_set, int(workload.record.batch))
        self.epochs, self.tolerance = workload.spec.finetune.epochs, workload.record.tolerance
        self.input_names = list(read_values(str(artifacts.inputs)))
        nodes = onnx.load(workload.model, load_external_data=False).graph.node
        self.normalizes_batches = any(node.op_type == "BatchNormalization" for node in nodes)
        self.sample = self.examples.held_out()[0]

    def run(self, inference_cell: str, inference: Launch) -> None:
        checks = self.measurement.row.checks
        with self.launcher.worker(self.measurement.launch) as worker:
            worker.ask(Requests.load, job=self.measurement.job | {"artifacts": self.artifacts.files})
            progress = self._train(worker)
            evaluated = self._evaluate(worker, self.sample)
            worker.ask(Requests.export, path=self.folder / EXPORT, outputs=[LOGITS])
            worker.ask(Requests.checkpoint, path=self.folder / TRAINED)
            losses = self._go_on(worker)
        checks["evaluate"] = progress + self._match_losses(losses[0], evaluated[LOSS])
        checks["resume"] = self._resume(losses)
        checks["export"] = self._run_export(inference_cell, inference, evaluated[LOGITS])

    def _train(self, worker: Worker) -> str:
        before, steps = self._score(worker), 0
        for batch in self.examples.for_training(self.epochs):
            worker.ask(Requests.feed, inputs=self._file(batch))
            finite_loss(worker)
            steps += 1
        after = self._score(worker)
        if after == before:
            raise Failed(f"after {steps} training steps the eval model's loss is still {before[0]:.6g}")
        if after[0] > before[0]:  # it need not be the binary's fault
            self.measurement.row.notes.append("the held-out loss rose; try a lower learning_rate, or fewer epochs")
        count = sum(len(batch[LABELS]) for batch in self.examples.held_out())
        return (
            f"{steps} steps took the loss on {count} held-out examples from {before[0]:.3g} to {after[0]:.3g}, "
            f"and the accuracy from {before[1]:.0%} to {after[1]:.0%}"
        )

    def _score(self, worker: Worker) -> tuple[float, float]:
        """The loss and the accuracy on the held-out examples."""
        results = [(self._evaluate(worker, batch), batch[LABELS]) for batch in self.examples.held_out()]
        right = [outputs[LOGITS].argmax(-1) == labels for outputs, labels in results]
        return float(np.mean([outputs[LOSS] for outputs, _ in results])), float(np.mean(right))

    def _evaluate(self, worker: Worker, batch: Batch) -> Batch:
        path = self.folder / "evaluated"
        worker.ask(Requests.evaluate, inputs=self._file(batch), path=path)
        return {name: to_array(value) for name, value in read_values(str(path)).items()}

    def _match_losses(self, trained: float, evaluated: Any) -> str:
        if self.normalizes_batches:
            self.measurement.row.notes.append("BatchNormalization uses each batch's statistics only while training")
            return ""
        gap = self._gap(trained, evaluated, "the training model's loss differs from the eval model's")
        return f"; the eval model gave the training model's loss {gap}"

    def _go_on(self, worker: Worker) -> list[float]:
        """These steps come after the export and the checkpoint, so nothing that is kept has seen the sample."""
        worker.ask(Requests.feed, inputs=self._file(self.sample))
        return [finite_loss(worker) for _ in range(RESUMED_STEPS)]

    def _resume(self, uninterrupted: list[float]) -> str:
        files = self.measurement.job["artifacts"] | {"checkpoint": self.folder / TRAINED}
        with self.launcher.worker(self.measurement.launch) as worker:
            worker.ask(Requests.load, job=self.measurement.job | {"artifacts": files})
            resumed = self._go_on(worker)
        gap = self._gap(resumed, uninterrupted, "the losses after the checkpoint differ from the uninterrupted run's")
        return f"from the checkpoint, a new process gave the next {RESUMED_STEPS} losses of the uninterrupted run {gap}"

    def _run_export(self, cell: str, launch: Launch, expected: Any) -> str:
        model = onnx.load(self.folder / EXPORT)
        strip_unused_opsets(model)
        onnx.save(model, self.folder / EXPORT)
        job = self.launcher.job(model=self.folder / EXPORT, inputs=self._file(self.sample, labelled=False))
        try:
            with self.launcher.worker(launch) as worker:
                worker.ask(Requests.load, job=job)
                logits = to_array(worker.outputs()[LOGITS])
        except CutOff:
            raise
        except StatusError as problem:
            raise Failed(f"{cell} cannot run the export: {problem.cause}", problem.cure, problem.log) from problem
        gap = self._gap(logits, expected, f"in {cell}, the export's logits differ from the eval model's")
        return f"{cell} loaded the export and gave the eval model's logits {gap}"

    def _gap(self, found: Any, expected: Any, complaint: str) -> str:
        gap = float(np.max(np.abs(np.subtract(found, expected))))
        if not gap <= self.tolerance * float(np.max(np.abs(expected))):
            raise Failed(f"{complaint}, by up to {gap:.3g}")
        return f"to within {gap:.1g}" if gap else "exactly"

    def _file(self, batch: Batch, labelled: bool = True) -> Path:
        names = [name for name in self.input_names if labelled or name != LABELS]
        write_values(str(self.folder / "batch"), {name: to_value(batch[name]) for name in names})
        return self.folder / "batch"
