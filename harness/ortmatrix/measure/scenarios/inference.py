"""Mode inference: one call, on the same inputs or on the next example. Its answer is its outputs."""

import math
from pathlib import Path

from ortmatrix.errors import Unsupported
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.measure.answers.scoring import add_likeness
from ortmatrix.measure.check import FEWEST_COLD_STEPS, MOST_COLD_STEPS, cold_steps, undisturbed_step
from ortmatrix.measure.files.engines import prepare_engines
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.scenario import CONVERTED, Context, Scenario
from ortmatrix.measure.traffic.requests import prepare_to_serve, serve
from ortmatrix.targets.drivers import DRIVERS
from ortmatrix.worker.messages import Job, Window
from ortmatrix.worker.values import Values


class Inference(Scenario):
    traceable = True

    def prepare(self, measurement: Measurement, context: Context) -> None:
        row, model = measurement.row, context.workload.model
        if context.feeder and not DRIVERS[row.driver].takes_examples:
            raise Unsupported(
                f"the {row.driver} driver takes only one example, and no prompt", "Use --driver python or c."
            )
        measurement.feeder = context.feeder
        if context.cells[row.cell].loads_only_ort and model.suffix != ".ort":
            model = context.converter(row).to_ort(model, str(row.settings.get("optimization", "all")))
            row.notes.append(CONVERTED)
        measurement.launch = context.launch(row)
        measurement.job = context.job(row, model=model, inputs=context.workload.inputs) | self.more_of_the_job(context)
        if row.serves:
            prepare_to_serve(measurement)
        prepare_engines(measurement, context.cells[row.cell].record.hashes, context.launcher)

    def more_of_the_job(self, context: Context) -> Job:
        return {}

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

    def compare(
        self, measurement: Measurement, baseline: Measurement, ours: Values, theirs: Values
    ) -> dict[str, Difference]:
        if measurement.feeder or measurement.workload.spec.inputs:
            add_likeness(measurement, baseline, ours, theirs)
        return super().compare(measurement, baseline, ours, theirs)

    def work(self, measurement: Measurement, worker: Worker, places: range) -> float:
        if "decoder" in measurement.job:
            return super().work(measurement, worker, places)
        window = Window(requests=len(places), lead=0, stride=len(places), new_objects=True)
        return serve(measurement, worker, window, places)["nanoseconds"] / len(places) / 1e9

    def warm_up(self, measurement: Measurement, worker: Worker, steps: int) -> None:
        for _ in range(steps):
            steadiness.check_turn(measurement, worker, worker.steps())

    def last_step(self, measurement: Measurement, worker: Worker) -> None:
        if not measurement.answer.digests:  # its turns cannot look: it is in C#, or its outputs stay on a device
            steadiness.judge(measurement, worker.outputs(), measurement.answer.read())


SCENARIO = Inference()
