"""One comparison: one mode of one workload, or of models that are compared, in rows that take turns."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from ortmatrix.errors import Skipped
from ortmatrix.launch.failures import StepRefused
from ortmatrix.measure.answers.rows import conclude_answers
from ortmatrix.measure.measurement import Measurement, SaveLog, stopped
from ortmatrix.plan.pairs import Pairing
from ortmatrix.records import ComparisonRecord
from ortmatrix.stats.samples import Samples
from ortmatrix.targets.drivers import driver_beneath


@dataclass
class Comparison:
    measurements: list[Measurement]
    pairing: Pairing
    identity: str
    prove: Callable[[list[Measurement]], None] = lambda measurements: None
    attempt: str = ""
    samples: Samples = field(default_factory=Samples)  # of this attempt
    seconds: float = 0.0  # so far
    set_seconds: float = 0.0  # what its last set of processes took

    def alive(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.ok]

    @property
    def lost_a_baseline(self) -> bool:
        return any(measurement.baseline and not measurement.baseline.ok for measurement in self.alive())

    def begin_attempt(self) -> None:
        """Pairs the rows as planned, but where a baseline has dropped out."""
        self.attempt, self.samples = uuid.uuid4().hex[:12], Samples()
        self._skip_lone_layers()
        alive = {measurement.row.variant: measurement for measurement in self.alive()}
        for variant, baseline in self.pairing.baselines(list(alive)).items():
            alive[variant].baseline = alive[baseline]
            alive[variant].row.set_baseline(baseline)

    def record(self, save_log: SaveLog) -> ComparisonRecord:
        for measurement in self.alive():
            conclude_answers(measurement)
        for measurement in self.measurements:
            row = measurement.row
            row.log, row.notes = row.log or measurement.keep_log(save_log), list(dict.fromkeys(row.notes))
        self._blame_inputs()
        rows = [measurement.row for measurement in self.measurements]
        return ComparisonRecord(attempt=self.attempt, identity=self.identity, seconds=self.seconds, rows=rows)

    def discard_answers(self) -> None:
        for each in self.measurements:
            each.answer.discard()

    def _skip_lone_layers(self) -> None:
        """Only the row beneath vouches for a layer's answers and, on a GPU, for its provider."""
        standing = {measurement.row.variant for measurement in self.alive()}
        for measurement in self.alive():
            row = measurement.row
            driver = driver_beneath(row.mode, row.driver)
            if driver and row.variant._replace(driver=driver) not in standing:
                measurement.row = stopped(row, Skipped(f"it is set against its {driver} row, which did not run"))

    def _blame_inputs(self) -> None:
        """Where all binaries load the model and refuse one example, or what was guessed, none is at fault."""
        running = {each.row.workload for each in self.alive()}
        for each in (each for each in self.measurements if isinstance(each.error, StepRefused)):
            row, workload = each.row, each.workload
            refusals = {other.stopped_on for other in self.measurements if other.workload is workload}
            shorter = " Its text may be too long: try fewer --new-tokens." if workload.decoder else ""
            if each.stopped_on and refusals == {each.stopped_on} and workload.spec.inputs:
                reason = (
                    f"no binary runs {each.stopped_on} ({each.error}). Correct that example, or remove it.{shorter}"
                )
                row.status, row.needs_inputs, row.reason = "skipped", True, reason
            elif (
                workload.guesses
                and row.workload not in running
                and (workload.record.guessed_inputs or not each.scenario.stateful)
            ):
                cause = f"no binary runs it on what ortmatrix guessed for {workload.guesses} ({each.error})"
                cure = f"Give real inputs with --inputs{', or sizes with --shape' * workload.has_open_sizes}."
                row.status, row.needs_inputs, row.reason = "skipped", True, f"{cause}. {cure}{shorter}"
