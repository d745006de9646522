"""What the scenarios that train have in common. Their answer is their first losses."""

import math
import time
from pathlib import Path

import numpy as np

from ortmatrix.errors import Failed
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.scenario import Scenario
from ortmatrix.worker.arrays import to_value
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values, write_values

FIRST_LOSSES = 5
LEARNING_RATE, USERS_LEARNING_RATE = 1e-3, 1e-5  # a trained or a deep model needs small steps


class Learning(Scenario):
    answer, stateful = "losses", True
    least_tolerance = 1e-3  # AdamW divides by the gradient's own size, so it magnifies a difference in the last bit

    def first_steps(self, measurement: Measurement, worker: Worker, path: Path) -> list[float]:
        losses, seconds, weights = [], [], worker.ask(Requests.weights)["digest"]
        for _ in range(FIRST_LOSSES):
            started = time.monotonic()
            losses.append(finite_loss(worker))
            seconds.append(time.monotonic() - started)
        # Where the weights cannot be read, a loss that never moves shows the same.
        if worker.ask(Requests.weights)["digest"] == weights if weights else len(set(losses)) == 1:
            raise Failed(f"the weights did not change in {FIRST_LOSSES} training steps on {measurement.row.provider}")
        if losses[-1] >= losses[0]:
            cause = f"the loss did not fall in {FIRST_LOSSES} steps: {losses[0]:.6g} to {losses[-1]:.6g}"
            if measurement.workload.spec.model is None:
                raise Failed(cause)
            measurement.row.notes.append(cause)  # on the user's model it need not be the binary's fault
        measurement.row.losses, measurement.answer.path, measurement.answer.names = losses, path, {self.answer}
        write_values(str(path), self._as_outputs(losses))
        return seconds

    def warm_up(self, measurement: Measurement, worker: Worker, steps: int) -> None:
        """Each step gives another loss. But a fresh process must give the same ones again."""
        losses, first = [finite_loss(worker) for _ in range(steps)], (measurement.row.losses or [])[1 : steps + 1]
        steadiness.judge(measurement, self._as_outputs(losses[: len(first)]), self._as_outputs(first))

    def last_step(self, measurement: Measurement, worker: Worker) -> None:
        finite_loss(worker)

    def _as_outputs(self, losses: list[float]) -> Values:
        return {self.answer: to_value(np.array(losses))}


def finite_loss(worker: Worker) -> float:
    loss = worker.loss()
    if not math.isfinite(loss):
        raise Failed(f"training diverged: the loss became {loss}", "Check the inputs and labels for extreme values.")
    return loss
