"""Before anything is timed: each binary's answer, how long its step is, and how many steps it takes to warm up."""

import uuid
from contextlib import ExitStack

from ortmatrix.errors import Failed
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.answers.answer import Answer
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.clock import check_clock
from ortmatrix.measure.timing.starts import start_workers
from ortmatrix.stats.latency import without_wait
from ortmatrix.system import machine
from ortmatrix.system.progress import say, tick
from ortmatrix.worker.serve import Requests

# ORT plans its memory in the first step and allocates the plan in the second, so at best the third is warm.
FEWEST_COLD_STEPS, MOST_COLD_STEPS, STILL_COLD = 2, 8, 1.1
ESTIMATE_SECONDS, LONGEST_STEP_TO_REPEAT, FEWEST_SAMPLES, MOST_SAMPLES = 0.02, 0.03, 4, 100


def check(measurements: list[Measurement], launcher: Launcher) -> None:
    """One after another, though as many workers start at once as there are cores."""
    at_once = len(machine.cores())
    for batch in (measurements[start : start + at_once] for start in range(0, len(measurements), at_once)):
        with ExitStack() as stack:
            for measurement, worker in start_workers(batch, stack, launcher).items():
                tick(f"{measurement.row.workload}, {measurement.row.mode}: checking {measurement.row.cell}")
                with worker:
                    with measurement.catching_errors():
                        _load(measurement, worker, launcher)
                    with measurement.catching_errors(measurement.workload.first if measurement.feeder else None):
                        if measurement.ok:
                            _check(measurement, worker, launcher)


def _check(measurement: Measurement, worker: Worker, launcher: Launcher) -> None:
    measurement.answer = Answer()
    seconds = measurement.scenario.first_steps(measurement, worker, launcher.scratch / f"answer-{uuid.uuid4().hex}")
    measurement.cold_steps, rough = cold_steps(seconds), min(seconds)
    if not measurement.provider.is_ort_cpu:
        check_clock(measurement, worker)
    if measurement.job.get("fetch"):  # this worker's own steps would only be queued
        rough = measurement.fetching_seconds
    elif rough < LONGEST_STEP_TO_REPEAT:
        samples = min(max(int(ESTIMATE_SECONDS / rough), FEWEST_SAMPLES), MOST_SAMPLES)
        rough = undisturbed_step(measurement, worker, samples)
    measurement.scenario.check_answer(measurement, worker)
    measurement.step_seconds = max(rough, 1e-7)
    measurement.memory_bytes = worker.ask(Requests.close)["peak_memory_bytes"]


def cold_steps(seconds: list[float]) -> int:
    """From the times of a process's steps, the first among them."""
    later = seconds[FEWEST_COLD_STEPS:]
    return FEWEST_COLD_STEPS + next(at for at, each in enumerate(later) if each <= STILL_COLD * min(later))


def undisturbed_step(measurement: Measurement, worker: Worker, samples: int) -> float:
    """Turns are sized by it. One that reads long would leave each turn with a single sample."""
    reply = worker.steps(samples)
    steadiness.check_turn(measurement, worker, reply)
    taken, waited = min(zip(reply["times"], reply.get("step_waits", [0] * samples), strict=True))
    return without_wait(taken, waited) / 1e9


def _load(measurement: Measurement, worker: Worker, launcher: Launcher) -> None:
    """From where the user has the model: a release may refuse links that the copy in the cache does not have."""
    job, workload = measurement.job, measurement.workload
    if measurement.launch.compile_seconds and "engines" not in job:
        say(f"{measurement.row.cell} compiles code for this GPU when it first runs, which may take minutes")
    needs_the_copy = measurement.launch.image or "engines" in job  # these go by the file's name
    if not workload.original or job.get("model") != workload.model or needs_the_copy:
        if job.get("model") == workload.model and workload.has_links:
            where = "in its container" if measurement.launch.image else "for its engines"
            measurement.row.notes.append(f"{where} it loaded a copy of the model, which has no links")
        worker.ask(Requests.load, job=job)
        return
    try:
        worker.ask(Requests.load, job=job | {"model": workload.original})
    except Failed as failure:
        if failure.resumable or not workload.has_links:
            raise
        with launcher.worker(measurement.launch) as second:
            second.ask(Requests.load, job=job)
        cure = "It does load a copy without links, such as `cp -rL` makes."
        raise Failed(f"it cannot load the model where it lies: {failure.cause}", cure, failure.log) from failure
