"""Holds a row's later steps against its first. A worker hands over only those whose bytes are not the same."""

from pathlib import Path

from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers.outputs import blank_outputs, differences, divergence, shape_of
from ortmatrix.measure.measurement import Measurement
from ortmatrix.worker.messages import Timed
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values, read_values


def take_first_step(measurement: Measurement, worker: Worker, path: Path) -> None:
    answer = measurement.answer
    answer.path, answer.digests = path, worker.ask(Requests.outputs, path=path).get("digests")
    outputs = answer.read()
    answer.names, answer.blank = set(outputs), blank_outputs(outputs, measurement.workload.precision.fixed)


def watch(measurement: Measurement, worker: Worker) -> None:
    """From now on, the worker's turns look at their outputs."""
    answer = measurement.answer
    if answer.digests:
        worker.ask(Requests.watch, digests=answer.unsettled(answer.digests), path=worker.folder / "unusual")


def check_turn(measurement: Measurement, worker: Worker, reply: Timed) -> None:
    if reply.get("unusual"):
        known = len(measurement.answer.random) + len(measurement.answer.unsteady)
        for number, example in enumerate(reply["unusual"]):
            later, first = read_values(str(worker.folder / f"unusual{number}")), measurement.answer.read(example)
            judge(measurement, later, {name: each for name, each in first.items() if name in measurement.answer.names})
        if len(measurement.answer.random) + len(measurement.answer.unsteady) > known:
            watch(measurement, worker)
    elif reply.get("watched"):
        _conclude(measurement)


def judge(measurement: Measurement, later: Values, first: Values) -> None:
    answer, precision = measurement.answer, measurement.workload.precision
    for name, found in differences(later, first, measurement.tolerance).items():
        if found.detail and (name in precision.random or (measurement.scenario.stateful and precision.random)):
            answer.random.add(name)
            resized = shape_of(later.get(name)) != shape_of(first[name])
            measurement.row.random_work |= resized or precision.random_work
        elif found.detail:
            answer.unsteady.setdefault(name, found)
    _conclude(measurement)


def _conclude(measurement: Measurement) -> None:
    row, answer = measurement.row, measurement.answer
    row.unsteadiness = divergence(answer.unsteady)
    row.steady = False if answer.unsteady else True if answer.names - answer.random - answer.blank.keys() else None
