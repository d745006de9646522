"""Starts the workers of a set of processes. See docs/method.md."""

from contextlib import ExitStack

from ortmatrix.launch.launcher import STARTUP_SECONDS, Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.measurement import Measurement
from ortmatrix.worker.serve import Requests

Workers = dict[Measurement, Worker]
SHORTEST_FORKED_STEP = 5e-4  # in a shorter one, the layout of Python's own memory shows, which copies share


def start_workers(measurements: list[Measurement], stack: ExitStack, launcher: Launcher) -> Workers:
    """All import at once. One that cannot start is left out, and its row says why."""
    return _greeted(_spawned(measurements, launcher, stack), launcher)


class Templates:
    """Most of a start goes into Python and NumPy. So each first worker leaves a copy of itself, made before it loads
    the runtime, and the later workers are forked from that."""

    def __init__(self, group: list[Measurement], launcher: Launcher, lifetime: ExitStack) -> None:
        self.launcher, self.lifetime = launcher, lifetime
        self.usable = all(each.launch.forks and each.step_seconds >= SHORTEST_FORKED_STEP for each in group)
        self.templates: Workers = {}

    def start_workers(self, measurements: list[Measurement], stack: ExitStack) -> Workers:
        if not self.usable:
            return start_workers(measurements, stack, self.launcher)
        workers = _spawned([each for each in measurements if each not in self.templates], self.launcher, stack)
        self._leave_templates(workers)
        for measurement in (each for each in measurements if each not in workers and each.ok):
            with measurement.catching_errors():
                workers[measurement] = stack.enter_context(self.launcher.forked(self.templates[measurement]))
        return _greeted(workers, self.launcher)

    def _leave_templates(self, workers: Workers) -> None:
        for measurement, worker in workers.items():
            with measurement.catching_errors():
                worker.send(
                    Requests.preload, driver=measurement.launch.hello["driver"], site=measurement.launch.hello["site"]
                )
        for measurement, worker in _alive(workers).items():
            with measurement.catching_errors():
                if worker.receive(STARTUP_SECONDS)["can_fork"] and worker.may_fork:
                    self.templates[measurement] = self.lifetime.enter_context(self.launcher.forked(worker))
                else:  # all sides start alike, or their loads would differ
                    self.usable = False


def _spawned(measurements: list[Measurement], launcher: Launcher, stack: ExitStack) -> Workers:
    workers = {}
    for measurement in measurements:
        with measurement.catching_errors():
            workers[measurement] = stack.enter_context(launcher.spawned(measurement.launch))
    return workers


def _greeted(workers: Workers, launcher: Launcher) -> Workers:
    for measurement, worker in _alive(workers).items():
        with measurement.catching_errors():
            worker.send(Requests.hello, **measurement.launch.hello)
    for measurement, worker in _alive(workers).items():
        with measurement.catching_errors():
            launcher.greeting(worker)
    return _alive(workers)


def _alive(workers: Workers) -> Workers:
    return {measurement: worker for measurement, worker in workers.items() if measurement.ok}
