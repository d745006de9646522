"""Proves a device's clock. A device that only queues its work would make any binary look fast."""

from statistics import median

from ortmatrix.launch.worker import Worker
from ortmatrix.measure.measurement import Measurement
from ortmatrix.records import Clock
from ortmatrix.worker.serve import Requests

STEPS = 2  # few, as in a turn: over many steps, a short queue would hide
SECONDS, MOST_TRIALS = 0.5, 25


def check_clock(measurement: Measurement, worker: Worker) -> None:
    """Holds the sum of a few step times against a wall clock that ends with the outputs on the host."""
    reply = worker.ask(Requests.clock, steps=STEPS, seconds=SECONDS, most_trials=MOST_TRIALS)
    stepped, then_fetched, fetched = (median(times) / 1e9 for times in zip(*reply["trials"], strict=True))
    # What a fetching step takes longer after the steps than on an idle device is their unfinished work.
    wall = stepped + (max(then_fetched - fetched, 0) if reply["bound"] else 0)
    clock = Clock(step_seconds=stepped / STEPS, wall_seconds=wall / STEPS, copies=not reply["bound"])
    measurement.row.clock, measurement.fetching_seconds = clock, fetched
    # A tiny step can pass the check by chance, and a row must be timed the same way in every run.
    if not clock.copies and not (clock.agrees and measurement.provider.waits):
        time_with_copies(measurement)


def time_with_copies(measurement: Measurement) -> None:
    assert measurement.row.clock
    measurement.row.clock.copies, measurement.job["fetch"] = True, True
    measurement.step_seconds = measurement.fetching_seconds


def align_clocks(measurements: list[Measurement]) -> None:
    """Where one row of a provider is timed with its copies, so are the rows that it is compared with."""
    copying = {each.row.provider for each in measurements if each.job.get("fetch")}
    for measurement in measurements:
        if measurement.row.provider in copying and measurement.row.clock and not measurement.row.clock.copies:
            time_with_copies(measurement)
