"""Mode inference: one call on the same inputs, again and again. Its answer is its outputs."""

import math
from pathlib import Path

from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.answers.rows import compare_with_expected
from ortmatrix.measure.check import FEWEST_COLD_STEPS, MOST_COLD_STEPS, cold_steps, undisturbed_step
from ortmatrix.measure.files.engines import prepare_engines
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.scenario import CONVERTED, Context, Scenario


class Inference(Scenario):
    def prepare(self, measurement: Measurement, context: Context) -> None:
        row, model = measurement.row, context.workload.model
        if context.cells[row.cell].loads_only_ort and model.suffix != ".ort":
            model = context.converter(row).to_ort(model, str(row.settings.get("optimization", "all")))
            row.notes.append(CONVERTED)
        measurement.launch = context.launch(row)
        measurement.job = context.job(row, model=model, inputs=context.workload.inputs)
        prepare_engines(measurement, context.cells[row.cell].record.hashes, context.launcher)

    def first_steps(self, measurement: Measurement, worker: Worker, path: Path) -> list[float]:
        """Until one is hardly faster than the step before."""
        steadiness.take_first_step(measurement, worker, path)
        steadiness.watch(measurement, worker)
        seconds = [math.inf]
        while len(seconds) < FEWEST_COLD_STEPS + 2 or len(seconds) - 1 == cold_steps(seconds) < MOST_COLD_STEPS:
            seconds.append(undisturbed_step(measurement, worker, 1))
        return seconds

    def check_answer(self, measurement: Measurement, worker: Worker) -> None:
        self.last_step(measurement, worker)
        compare_with_expected(measurement)

    def warm_up(self, measurement: Measurement, worker: Worker, steps: int) -> None:
        for _ in range(steps):
            steadiness.check_turn(measurement, worker, worker.steps())

    def last_step(self, measurement: Measurement, worker: Worker) -> None:
        if not measurement.answer.digests:  # its turns cannot look: it is in C#, or its outputs stay on a device
            steadiness.judge(measurement, worker.outputs(), measurement.answer.read())


SCENARIO = Inference()
