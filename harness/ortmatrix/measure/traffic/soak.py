"""Keeps one process of a row working, reads its memory, and then holds it against new ones."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ortmatrix.errors import StatusError
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.traffic.requests import examples_at_once
from ortmatrix.records import SoakSamples
from ortmatrix.system.progress import tick
from ortmatrix.units import show_bytes, show_duration
from ortmatrix.worker.serve import Requests

READINGS = 120  # however long it lasts
STRETCH_SECONDS, MOST_STEPS = 0.1, 2000  # of one request to the worker, which is too short to need memory of its own
NEW_PROCESSES, MOST_ROUNDS, ROUND_SECONDS, MOST_ROUND_STEPS = 4, 12, 0.02, 8  # each stays young, at some 100 steps
AGEING_SHARE = 0.15  # of the soak's time, on top of it


def soak(measurement: Measurement, launcher: Launcher) -> None:
    seconds = launcher.settings.soak
    samples = SoakSamples(seconds=seconds, requests=[], held_bytes=[], ageing=[])
    with _process(measurement, launcher) as worker:
        try:
            _keep_working(measurement, worker, samples)
        except StatusError as problem:
            grown = (
                f" and {show_bytes(samples.held_bytes[-1] - samples.held_bytes[0])} of growth"
                if samples.requests
                else ""
            )
            problem.cause = f"in its soak, after {max(samples.requests, default=0):,} requests{grown}: {problem.cause}"
            raise
        worker.pause()
        share = seconds * AGEING_SHARE / NEW_PROCESSES
        samples.ageing = [_beside_a_new_one(measurement, worker, launcher, share) for _ in range(NEW_PROCESSES)]
        worker.resume()
        worker.ask(Requests.close)
    measurement.row.soak_samples = samples


@contextmanager
def _process(measurement: Measurement, launcher: Launcher) -> Iterator[Worker]:
    with launcher.worker(measurement.launch) as worker:
        worker.ask(Requests.load, job=measurement.job | {"small_pages": True, "callers": measurement.row.callers})
        steadiness.watch(measurement, worker)
        for _ in range(measurement.cold_steps):
            measurement.scenario.work(measurement, worker, range(measurement.job["sessions"]))
        yield worker


def _keep_working(measurement: Measurement, worker: Worker, samples: SoakSamples) -> None:
    seconds, begun = samples.seconds, time.monotonic()
    most = examples_at_once(measurement) if measurement.feeder else MOST_STEPS
    count, done = min(math.ceil(min(STRETCH_SECONDS, seconds / READINGS) / measurement.step_seconds), most), 0
    count = max(count, measurement.row.callers)
    while (spent := time.monotonic() - begun) < seconds:
        measurement.scenario.work(measurement, worker, range(done, done + count))
        done += count
        if spent >= seconds * len(samples.requests) / READINGS:
            tick(f"{measurement.row.workload}: soaking {measurement.row.cell}, {show_duration(seconds - spent)} left")
            # A window also serves a request for each further caller.
            samples.requests.append(done + done // count * (measurement.row.callers - 1))
            samples.held_bytes.append(worker.ask(Requests.held)["bytes"])


def _beside_a_new_one(measurement: Measurement, old: Worker, launcher: Launcher, seconds: float) -> list[float]:
    """In turns, since the machine may have changed during the soak."""
    count = max(min(math.ceil(ROUND_SECONDS / measurement.step_seconds), MOST_ROUND_STEPS), measurement.row.callers)
    ratios: list[float] = []
    with _process(measurement, launcher) as new:
        new.pause()
        deadline, orders = time.monotonic() + seconds, itertools.cycle([(old, new), (new, old)])
        while len(ratios) < 2 or (len(ratios) < MOST_ROUNDS and time.monotonic() < deadline):
            taken = {}
            for worker in next(orders):
                worker.resume()
                taken[worker] = measurement.scenario.work(measurement, worker, range(count))
                worker.pause()
            ratios.append(round(math.log(taken[old] / taken[new]), 4))
    return ratios
