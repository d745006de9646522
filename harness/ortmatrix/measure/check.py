"""Before anything is timed: each binary's answer, and whether it gives that answer every time."""

import math
import time
from contextlib import ExitStack

import numpy as np

from ortmatrix.errors import Failed
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import compare_with_expected
from ortmatrix.measure.clock import check_clock
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.outputs import Tolerance, empty_outputs, first_difference
from ortmatrix.measure.starts import start_workers
from ortmatrix.system import machine
from ortmatrix.system.progress import say, tick
from ortmatrix.worker.arrays import to_value
from ortmatrix.workloads.workload import Workload

FIRST_LOSSES = 5
ESTIMATE_SECONDS, LONGEST_STEP_TO_REPEAT, FEWEST_SAMPLES, MOST_SAMPLES = 0.02, 0.03, 4, 100
COMPILE_SECONDS = 1800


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
    if measurement.compiles_first:
        say(f"{measurement.row.cell} compiles code for this GPU when it first runs, which may take minutes")
        worker.timeout = max(worker.timeout, COMPILE_SECONDS)
    _load(measurement, workload, worker, launcher)
    steps = _check_losses if measurement.trains else _check_outputs
    rough = steps(measurement, workload, worker)
    if not measurement.trains:
        compare_with_expected(measurement, launcher.settings)
    if not measurement.provider.is_ort_cpu:
        check_clock(measurement, worker)
    if measurement.job.get("fetch"):  # this worker's own steps would only be queued
        rough = measurement.fetching_seconds
    elif rough < LONGEST_STEP_TO_REPEAT:
        rough = _undisturbed_step(worker, min(max(int(ESTIMATE_SECONDS / rough), FEWEST_SAMPLES), MOST_SAMPLES))
    measurement.step_seconds = max(rough, 1e-7)
    measurement.memory_bytes = worker.ask("close")["peak_memory_bytes"]


def _undisturbed_step(worker: Worker, samples: int) -> float:
    """Turns are sized by it. One that reads long would leave each turn with a single sample."""
    reply = worker.ask("turn", warm_up=0, samples=samples, steps_per_sample=1)
    taken, waited = min(zip(reply["times"], reply.get("step_waits", [0] * samples), strict=True))
    return float(taken - waited if waited < taken else taken) / 1e9


def _load(measurement: Measurement, workload: Workload, worker: Worker, launcher: Launcher) -> None:
    """From where the user has the model: a release may refuse links that the copy in the cache does not have."""
    job = measurement.job
    if not workload.original or job.get("model") != workload.model or measurement.launch.image:
        if job.get("model") == workload.model and workload.has_links:
            measurement.row.notes.append("in its container it loaded a copy of the model, which has no links")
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


def _check_outputs(measurement: Measurement, workload: Workload, worker: Worker) -> float:
    measurement.answer = worker.outputs()
    started = time.monotonic()
    again = worker.outputs()
    seconds = time.monotonic() - started
    tolerance = Tolerance(workload.record.tolerance)
    changed = {name for name, value in measurement.answer.items() if first_difference(again, {name: value}, tolerance)}
    measurement.unsteady = changed | set(workload.random_outputs)
    if workload.random_outputs:
        measurement.row.notes.append(f"not compared, being random: {', '.join(sorted(workload.random_outputs))}")
    if unexplained := changed - set(workload.random_outputs):
        measurement.row.notes.append(f"changes from one step to the next: {', '.join(sorted(unexplained))}")
    if empty := empty_outputs(measurement.answer):
        measurement.row.notes.append(f"empty output: {', '.join(empty)}; {workload.cure_for_small_inputs}")
    return seconds


def _check_losses(measurement: Measurement, workload: Workload, worker: Worker) -> float:
    losses, seconds, weights = [], math.inf, worker.ask("weights")["digest"]
    for _ in range(FIRST_LOSSES):
        started = time.monotonic()
        losses.append(finite_loss(worker))
        seconds = min(seconds, time.monotonic() - started)
    # Where the weights cannot be read, a loss that never moves shows the same.
    if worker.ask("weights")["digest"] == weights if weights else len(set(losses)) == 1:
        raise Failed(f"the weights did not change in {FIRST_LOSSES} training steps on {measurement.row.provider}")
    if losses[-1] >= losses[0]:
        cause = f"the loss did not fall in {FIRST_LOSSES} steps: {losses[0]:.6g} to {losses[-1]:.6g}"
        if workload.spec.model is None:
            raise Failed(cause)
        measurement.row.notes.append(cause)  # on the user's model it need not be the binary's fault
    measurement.row.losses, measurement.answer = losses, {"losses": to_value(np.array(losses))}
    measurement.unsteady = {"losses"} if workload.random_outputs else set()
    return seconds
