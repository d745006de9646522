"""Before anything is timed: each binary's answer, how long its step is, and how many steps it takes to warm up."""

import math
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from ortmatrix.errors import Failed
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.answers.answer import Answer
from ortmatrix.measure.answers.rows import compare_with_expected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.clock import check_clock
from ortmatrix.measure.timing.starts import start_workers
from ortmatrix.system import machine
from ortmatrix.system.progress import say, tick
from ortmatrix.workloads.workload import Workload

FIRST_LOSSES = 5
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
                with measurement.catching_errors(), worker:
                    _check(measurement, worker, launcher)


def _check(measurement: Measurement, worker: Worker, launcher: Launcher) -> None:
    workload = measurement.workload
    if measurement.launch.compile_seconds and "engines" not in measurement.job:
        say(f"{measurement.row.cell} compiles code for this GPU when it first runs, which may take minutes")
    _load(measurement, workload, worker, launcher)
    measurement.answer = Answer()
    first_steps = _first_losses if measurement.trains else _first_outputs
    seconds = first_steps(measurement, worker, launcher.scratch / f"answer-{uuid.uuid4().hex}")
    measurement.cold_steps, rough = cold_steps(seconds), min(seconds)
    if not measurement.provider.is_ort_cpu:
        check_clock(measurement, worker)
    if measurement.job.get("fetch"):  # this worker's own steps would only be queued
        rough = measurement.fetching_seconds
    elif rough < LONGEST_STEP_TO_REPEAT:
        samples = min(max(int(ESTIMATE_SECONDS / rough), FEWEST_SAMPLES), MOST_SAMPLES)
        rough = _undisturbed_step(measurement, worker, samples)
    if not measurement.trains:
        steadiness.check_one_more_step(measurement, worker)
        compare_with_expected(measurement)
    measurement.step_seconds = max(rough, 1e-7)
    measurement.memory_bytes = worker.ask("close")["peak_memory_bytes"]


def cold_steps(seconds: list[float]) -> int:
    """From the times of a process's steps, the first among them."""
    later = seconds[FEWEST_COLD_STEPS:]
    return FEWEST_COLD_STEPS + next(at for at, each in enumerate(later) if each <= STILL_COLD * min(later))


def _undisturbed_step(measurement: Measurement, worker: Worker, samples: int) -> float:
    """Turns are sized by it. One that reads long would leave each turn with a single sample."""
    reply = worker.ask("turn", warm_up=0, samples=samples, steps_per_sample=1)
    steadiness.check_turn(measurement, worker, reply)
    taken, waited = min(zip(reply["times"], reply.get("step_waits", [0] * samples), strict=True))
    return float(taken - waited if waited < taken else taken) / 1e9


def _load(measurement: Measurement, workload: Workload, worker: Worker, launcher: Launcher) -> None:
    """From where the user has the model: a release may refuse links that the copy in the cache does not have."""
    job = measurement.job
    needs_the_copy = measurement.launch.image or "engines" in job  # these go by the file's name
    if not workload.original or job.get("model") != workload.model or needs_the_copy:
        if job.get("model") == workload.model and workload.has_links:
            where = "in its container" if measurement.launch.image else "for its engines"
            measurement.row.notes.append(f"{where} it loaded a copy of the model, which has no links")
        worker.ask("load", job=job)
        return
    try:
        worker.ask("load", job=job | {"model": workload.original})
    except Failed as failure:
        if failure.resumable or not workload.has_links:
            raise
        with launcher.worker(measurement.launch) as second:
            second.ask("load", job=job)
        cure = "It does load a copy without links, such as `cp -rL` makes."
        raise Failed(f"it cannot load the model where it lies: {failure.cause}", cure, failure.log) from failure


def finite_loss(worker: Worker) -> float:
    loss = worker.loss()
    if not math.isfinite(loss):
        raise Failed(f"training diverged: the loss became {loss}", "Check the inputs and labels for extreme values.")
    return loss


def _first_outputs(measurement: Measurement, worker: Worker, path: Path) -> list[float]:
    """Takes steps until one is hardly faster than the step before, and gives their times."""
    steadiness.take_first_step(measurement, worker, path)
    steadiness.watch(measurement, worker)
    seconds = [math.inf]
    while len(seconds) < FEWEST_COLD_STEPS + 2 or len(seconds) - 1 == cold_steps(seconds) < MOST_COLD_STEPS:
        seconds.append(_undisturbed_step(measurement, worker, 1))
    return seconds


def _first_losses(measurement: Measurement, worker: Worker, path: Path) -> list[float]:
    losses, seconds, weights = [], [], worker.ask("weights")["digest"]
    for _ in range(FIRST_LOSSES):
        started = time.monotonic()
        losses.append(finite_loss(worker))
        seconds.append(time.monotonic() - started)
    # Where the weights cannot be read, a loss that never moves shows the same.
    if worker.ask("weights")["digest"] == weights if weights else len(set(losses)) == 1:
        raise Failed(f"the weights did not change in {FIRST_LOSSES} training steps on {measurement.row.provider}")
    if losses[-1] >= losses[0]:
        cause = f"the loss did not fall in {FIRST_LOSSES} steps: {losses[0]:.6g} to {losses[-1]:.6g}"
        if measurement.workload.spec.model is None:
            raise Failed(cause)
        measurement.row.notes.append(cause)  # on the user's model it need not be the binary's fault
    steadiness.keep_first_losses(measurement, losses, path)
    return seconds
