"""Holds an emulated binary's outputs against those of one that runs here."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ortmatrix.errors import Skipped, StatusError, Unsupported
from ortmatrix.launch.failures import IllegalInstruction
from ortmatrix.launch.launcher import STARTUP_SECONDS, Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers.divergence import locate_divergence
from ortmatrix.measure.answers.outputs import blank_outputs, differences, divergence
from ortmatrix.measure.measurement import Measurement
from ortmatrix.records import Divergence, RunsOn
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values, read_values

EXAMPLES_SECONDS = 5  # after which no further example is begun


class PythonDoesNotRun(Skipped):
    """Python or NumPy has failed before ORT was loaded."""


def emulated_outcome(ours: Measurement, native: Measurement | None, launcher: Launcher) -> RunsOn:
    """Of one workload and mode. Raises a StatusError for what says nothing about the binary."""
    task = f"{ours.row.workload} {ours.row.mode}"
    try:
        with _loaded(native, launcher) as beside, launcher.spawned(ours.launch) as worker:
            _start(ours, worker)
            worker.ask(Requests.load, job=ours.job)
            if not (native and beside):
                worker.outputs()
                raise Skipped("it runs, but no binary runs here whose outputs its own could be held against")
            found, examples = _first_difference(ours, worker, native, beside)
    except IllegalInstruction:
        reason = f"it dies of an illegal instruction while {worker.doing}{f' of {task}' * ('step' in worker.doing)}"
        return RunsOn(outcome="fails", how="emulated", reason=reason)
    except Unsupported as lack:
        return RunsOn(outcome="fails", how="emulated", reason=f"on {task}, {lack.cause}")
    if not found:
        some = f" ({examples} of {len(ours.fed.examples)} examples)" if ours.feeder else ""
        return RunsOn(outcome="runs", how="emulated", reason=task + some)
    if ours.scenario.traceable:
        locate_divergence(ours, native, found, launcher)
    first = f", from the {found.first_op} node '{found.first_node}' on" if found.first_op else ""
    return RunsOn(
        outcome="differs", how="emulated", reason=f"{task} differs in {found}{first}", first_op=found.first_op
    )


@contextmanager
def _loaded(native: Measurement | None, launcher: Launcher) -> Iterator[Worker | None]:
    """What goes wrong on this processor too is not the other's fault."""
    with launcher.worker(native.launch) if native else nullcontext() as worker:
        try:
            if native and worker:
                worker.ask(Requests.load, job=native.job)
        except StatusError as problem:
            raise _not_even_here(native, problem) from problem
        yield worker


def _not_even_here(native: Measurement | None, problem: StatusError) -> Skipped:
    return Skipped(f"{native and native.row.cell} does not run it on this machine: {problem.cause}")


def _start(measurement: Measurement, worker: Worker) -> None:
    hello = measurement.launch.hello
    try:
        worker.send(Requests.preload, driver=hello["driver"], site=hello["site"])
        worker.receive(STARTUP_SECONDS)
    except StatusError as problem:
        raise PythonDoesNotRun(
            f"Python or NumPy does not run there, before ORT is loaded: {problem.cause}"
        ) from problem
    worker.send(Requests.hello, **hello)
    worker.receive(STARTUP_SECONDS)


def _first_difference(
    ours: Measurement, worker: Worker, native: Measurement, beside: Worker
) -> tuple[Divergence | None, int]:
    """And how many examples were tried. The two are left with the one that differs as their input."""
    deadline, telling, count = time.monotonic() + EXAMPLES_SECONDS, False, 0
    while not count or (ours.feeder and count < len(ours.fed.examples) and time.monotonic() < deadline):
        number = int(ours.fed.examples.order[count]) if ours.feeder else 0
        try:
            theirs, count = _outputs(native, beside, number), count + 1
        except StatusError as problem:
            raise _not_even_here(native, problem) from problem
        # What changes from one step to the next cannot be compared. A training step changes the next on purpose.
        again = theirs if native.scenario.stateful else _outputs(native, beside, number)
        steady = [name for name, each in differences(again, theirs, native.tolerance).items() if not each.detail]
        random = native.scenario.stateful and native.workload.precision.random
        comparable = {} if random else {name: theirs[name] for name in steady}
        if found := divergence(differences(_outputs(ours, worker, number), comparable, native.tolerance)):
            if ours.feeder:
                found.example = ours.fed.written[number].name
                for each in (ours, native):
                    each.job["inputs"] = each.fed.files([number])[0]
            return found, count
        telling |= bool(comparable.keys() - blank_outputs(theirs, native.workload.precision.fixed).keys())
    if not telling:
        raise Skipped("it runs, but its outputs say nothing or change from step to step", "Give real --inputs.")
    return None, count


def _outputs(measurement: Measurement, worker: Worker, number: int) -> Values:
    path, feeder = worker.folder / "outputs", measurement.feeder
    worker.compile_seconds = measurement.launch.compile_seconds
    worker.ask(Requests.outputs, path=path, feed={"inputs": feeder.files([number])[0]} if feeder else None)
    return read_values(str(path))
