"""Runs a case on two sides, with the checks and the timing of any comparison."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ortmatrix.errors import Failed, StatusError
from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.check import check
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.examples import compare_answers
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.measure.scheduler import Scheduler
from ortmatrix.plan.pairs import Pairing
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Row, Variant, WorkloadRecord
from ortmatrix.stats.samples import Sets
from ortmatrix.targets.settings import SettingValue
from ortmatrix.worker.messages import Job
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values
from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.model_file import ModelFile
from ortmatrix.workloads.precision import precision_of
from ortmatrix.workloads.workload import Workload

NAME = "model"


class Seen(NamedTuple):
    """Of one side."""

    row: Row
    sets: Sets
    outputs: Values


@dataclass(frozen=True)
class _AgainstTheFirst(Pairing):
    def baselines(self, variants: Sequence[Variant]) -> dict[Variant, Variant]:
        return dict.fromkeys(variants, variants[0]) if variants else {}


def with_setting(side: Variant, name: str, value: SettingValue) -> Variant:
    return side._replace(settings=tuple((dict(side.settings) | {name: value}).items()))


@dataclass
class Bench:
    planner: RowPlanner
    launcher: Launcher
    good: Variant
    bad: Variant
    trials: int = field(default=0, init=False)

    def run(self, case: Case, sides: Sequence[Variant], timed: bool = False) -> list[Seen]:
        self.trials += 1
        with self._comparison(case, sides) as comparison:
            if timed:
                Scheduler(self.launcher, lambda record: None, lambda name, text: None, 1, traces=False).measure(
                    comparison
                )
            else:
                check(comparison.alive(), self.launcher)
                comparison.begin_attempt()
                compare_answers(comparison.alive(), self.launcher)
            for row in (each.row for each in comparison.measurements if each.row.resumable):  # no case is to blame
                raise Failed(f"the reduction was cut off: {row.reason}", "The same command goes on with it.")
            return [
                Seen(
                    each.row, comparison.samples.of(each.row), each.answer.read() if each.answer.path.is_file() else {}
                )
                for each in comparison.measurements
            ]

    def evaluate(self, case: Case) -> Values:
        """On GOOD. Raises a StatusError where it cannot."""
        try:
            return self._alone(case, self.good, {"optimization": 0})[0]
        except StatusError:  # it may have kernels only for what its optimizers make
            return self._alone(case, self.good, {})[0]

    def log_of_loading(self, case: Case, side: Variant) -> str:
        try:
            return self._alone(case, side, {"verbose": True})[1]
        except StatusError as problem:
            return problem.log

    def _alone(self, case: Case, side: Variant, more: Job) -> tuple[Values, str]:
        with self._comparison(case, [side]) as comparison:
            (measurement,) = comparison.measurements
            if measurement.error:
                raise measurement.error
            with self.launcher.worker(measurement.launch) as worker:
                worker.ask(Requests.load, job=measurement.job | more)
                return worker.outputs(), worker.end()["output"]

    @contextmanager
    def _comparison(self, case: Case, sides: Sequence[Variant]) -> Iterator[Comparison]:
        name = uuid.uuid4().hex  # what is made of a model is cached by its path
        model, inputs = case.folder / f"{name}.onnx", case.folder / f"{name}.inputs"
        case.write(model, inputs)
        record = WorkloadRecord(name=NAME, model=NAME, model_sha256=name, inputs_sha256=name)
        precision = precision_of(ModelFile(model, name, case.model, model, False, 0))
        workload = Workload(WorkloadSpec(NAME, str(model), train=False), record, model, inputs, precision=precision)
        rows = [Row.of(side._replace(workload=NAME)) for side in sides]
        comparison = replace(self.planner.comparison([workload], rows, self.launcher), pairing=_AgainstTheFirst())
        try:
            yield comparison
        finally:
            comparison.discard_answers()
            model.unlink()
            inputs.unlink()
