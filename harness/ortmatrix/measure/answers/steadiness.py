"""Holds a row's later steps against its first. A worker hands over only those whose bytes are not the same."""

from pathlib import Path

import numpy as np

from ortmatrix.launch.channel import Message
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers.outputs import blank_outputs, differences, divergence, shape_of
from ortmatrix.measure.measurement import Measurement
from ortmatrix.worker.arrays import to_value
from ortmatrix.worker.values import Values, read_values, write_values

LOSSES = "losses"


def take_first_step(measurement: Measurement, worker: Worker, path: Path) -> None:
    answer = measurement.answer
    answer.path, answer.digests = path, worker.ask("outputs", path=path).get("digests")
    outputs = answer.read()
    answer.names, answer.blank = set(outputs), blank_outputs(outputs, measurement.workload.precision.fixed)


def keep_first_losses(measurement: Measurement, losses: list[float], path: Path) -> None:
    measurement.row.losses, measurement.answer.path, measurement.answer.names = losses, path, {LOSSES}
    write_values(str(path), _as_outputs(losses))


def watch(measurement: Measurement, worker: Worker) -> None:
    """From now on, the worker's turns look at their outputs."""
    answer = measurement.answer
    if answer.digests:
        settled = {*answer.random, *answer.unsteady}
        digests = {name: digest for name, digest in answer.digests.items() if name not in settled}
        worker.ask("watch", digests=digests, path=worker.folder / "unusual")


def check_turn(measurement: Measurement, worker: Worker, reply: Message) -> None:
    if reply.get("unusual"):
        known = len(measurement.answer.random) + len(measurement.answer.unsteady)
        first = measurement.answer.read()
        for number in range(reply["unusual"]):
            _judge(measurement, read_values(str(worker.folder / f"unusual{number}")), first)
        if len(measurement.answer.random) + len(measurement.answer.unsteady) > known:
            watch(measurement, worker)
    elif reply.get("watched"):
        _conclude(measurement)


def check_one_more_step(measurement: Measurement, worker: Worker) -> None:
    """For a worker whose turns cannot look: one in C#, or one whose outputs stay on a device."""
    if not measurement.answer.digests:
        _judge(measurement, worker.outputs(), measurement.answer.read())


def check_losses(measurement: Measurement, losses: list[float], start: int) -> None:
    """Each training step gives another loss. But a fresh process must give the same ones again."""
    first = (measurement.row.losses or [])[start : start + len(losses)]
    _judge(measurement, _as_outputs(losses[: len(first)]), _as_outputs(first))


def _as_outputs(losses: list[float]) -> Values:
    return {LOSSES: to_value(np.array(losses))}


def _judge(measurement: Measurement, later: Values, first: Values) -> None:
    answer, precision = measurement.answer, measurement.workload.precision
    for name, found in differences(later, first, measurement.tolerance).items():
        if found.detail and (name in precision.random or (measurement.trains and precision.random)):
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
