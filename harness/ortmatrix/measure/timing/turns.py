"""Times binaries in turns, so that whatever the machine does hits them all alike. See docs/method.md."""

import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace

from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.gpu_watch import GpuWatch
from ortmatrix.measure.timing.starts import Workers
from ortmatrix.records import Process, SetRecord
from ortmatrix.system import gpus, machine
from ortmatrix.system.cores import claim_cores
from ortmatrix.targets.providers import CPU, waits_count
from ortmatrix.worker.messages import Timed
from ortmatrix.worker.serve import Requests

TURN_SECONDS = 0.005
SAMPLE_SECONDS = 1e-4  # shorter steps are timed several at once: reading the clock would show
COLD_CACHE_SECONDS = 0.01  # a shorter step feels that the last turn was another's
LONG_STEP_SECONDS = 0.03  # the machine changes within a longer step, so whole steps are too coarse for turns
SINGLE_STEPS = 12
LONGER_WARM_UP = 0.2  # the share of rounds that have one, so that no stall can keep time with the untimed steps
UNLIKE = 4  # steps that differ by this factor get turns of their own
SHARED_CORES = "another run of ortmatrix was measuring on the same cores"


@dataclass(frozen=True)
class Turn:
    warm_up: int
    samples: int
    steps_per_sample: int
    singles: int = 0  # steps that are timed one by one, for percentiles, where a sample holds several

    @classmethod
    def fit(cls, measurements: list[Measurement]) -> "Turn":
        steps = [measurement.step_seconds for measurement in measurements]
        threads = max(measurement.row.threads for measurement in measurements)
        # A pool's thread may wait a whole time slice for its core, and the turn has to outlast that.
        seconds = TURN_SECONDS * min(threads, 2)
        steps_per_sample = math.ceil(SAMPLE_SECONDS / max(steps))
        warm_up = int(min(steps) < COLD_CACHE_SECONDS and max(steps) < 10 * COLD_CACHE_SECONDS)
        samples = max(1, round(seconds / (max(steps) * steps_per_sample)) - warm_up)
        return cls(warm_up, samples, steps_per_sample, SINGLE_STEPS if steps_per_sample > 1 else 0)


Turns = Mapping[Measurement, Turn]
Start = Callable[[list[Measurement], ExitStack], Workers]


def fit_turns(measurements: list[Measurement]) -> Turns:
    """The same for all, so that trained weights stay alike. But one short step beside a long one would run cold."""
    steps = [measurement.step_seconds for measurement in measurements]
    if measurements[0].scenario.stateful or max(steps) < UNLIKE * min(steps):
        return dict.fromkeys(measurements, Turn.fit(measurements))
    return {measurement: Turn.fit([measurement]) for measurement in measurements}


class ProcessSet:
    """A fresh process for each measurement, all loaded, and all silent but the one whose turn it is."""

    def __init__(self, measurements: list[Measurement], start: Start, stack: ExitStack) -> None:
        self.measurements, self.shuffler = measurements, random.Random()
        hardware = {each.launch.hardware.name for each in measurements}
        self.gpus = {name: GpuWatch(name) for name in hardware if gpus.chosen(name)}
        self.workers = start(self.shuffled(), stack)
        self.processes: dict[Measurement, Process] = {}
        self.interleaved = self.has_threads = False
        lone_threads = all(waits_count(each.row.provider, each.row.threads) for each in measurements)
        self.can_interleave = lone_threads and not machine.binding_quota(1)
        shuffled = self.shuffler.sample(machine.cores(), len(machine.cores()))
        cores, alone = claim_cores(shuffled, max(each.row.threads for each in measurements), stack)
        for row in (each.row for each in measurements if not alone and SHARED_CORES not in each.row.notes):
            row.notes.append(SHARED_CORES)
        for measurement in self.shuffled():
            with measurement.catching_errors():
                self._load(measurement, cores[: measurement.row.threads])

    def shuffled(self) -> list[Measurement]:
        alive = [measurement for measurement in self.measurements if measurement.ok]
        return self.shuffler.sample(alive, len(alive))

    def _load(self, measurement: Measurement, cores: list[int]) -> None:
        worker = self.workers[measurement]
        pinned = measurement.launch.hardware is CPU.hardware  # a GPU's driver needs threads of its own
        if pinned:
            worker.pin(cores, one_each=False)
        loaded = worker.ask(Requests.load, job=measurement.job)
        self.can_interleave &= loaded["sees_waits"]
        measurement.row.surroundings = loaded.get("surroundings")
        steadiness.watch(measurement, worker)
        if pinned:
            # Another provider may start its threads later, and they would all get the main thread's core.
            worker.pin(cores, one_each=measurement.provider.is_ort_cpu)
        first = worker.steps()
        if gpu := self.gpus.get(measurement.launch.hardware.name):
            gpu.add(measurement, worker.pid)
        steadiness.check_turn(measurement, worker, first)
        measurement.scenario.warm_up(measurement, worker, max(each.cold_steps for each in self.measurements) - 1)
        self.processes[measurement] = Process.of(
            measurement.row.variant,
            cpu_quota=machine.binding_quota(measurement.row.threads),
            load_seconds=loaded["seconds"],
            first_step_seconds=first["times"][0] / 1e9,
            load_wait_seconds=loaded.get("waited", 0) / 1e9,
            first_step_wait_seconds=first["waited"] / 1e9,
            peak_memory_bytes=0,
            turns=[],
        )
        self._silence(worker, first)

    def _silence(self, worker: Worker, reply: Timed) -> None:
        """A lone thread that waits for a request is silent already. But all sides are treated alike."""
        self.has_threads |= reply.get("threads") != 1
        if self.has_threads:
            worker.pause()

    def take_turns(self, turns: Turns, seconds: float, steps: float = 0, most_seconds: float = 0) -> float:
        """At least one round, and `steps` timed ones if they fit into `most_seconds`. Gives the last round's length."""
        begun, lengths = time.monotonic(), [measurement.step_seconds for measurement in self.shuffled()]
        # Where one is far slower, the others would only linger.
        alike_and_long = len(lengths) > 1 and min(lengths) >= max(LONG_STEP_SECONDS, max(lengths) / 2)
        take_round = self.interleaved_round if alike_and_long and self.can_interleave else self.round
        while True:
            started = time.monotonic()
            take_round(turns)
            now, steps = (
                time.monotonic(),
                steps - min(turns[each].singles or turns[each].samples for each in self.measurements),
            )
            if (
                now - begun + (now - started) / 2 >= max(seconds, most_seconds if steps > 0 else 0)
                or not self.shuffled()
            ):
                return now - started

    def round(self, turns: Turns) -> None:
        if self.shuffler.random() < LONGER_WARM_UP:
            turns = {each: replace(turn, warm_up=2 * turn.warm_up) for each, turn in turns.items()}
        for measurement in self.shuffled():
            with measurement.catching_errors():
                worker = self.workers[measurement]
                worker.resume()
                reply = worker.ask(Requests.turn, **vars(turns[measurement]))
                steadiness.check_turn(measurement, worker, reply)
                self._silence(worker, reply)
                self._keep(measurement, turns[measurement], reply)
        for gpu in self.gpus.values():
            gpu.look()

    def interleaved_round(self, turns: Turns) -> None:
        """All step at once on their one core. The kernel gives the turns, and says how long each one waited."""
        self.interleaved = True
        for measurement in self.shuffled():
            with measurement.catching_errors():
                self.workers[measurement].resume()
                self.workers[measurement].send(Requests.turn, linger=True, **vars(turns[measurement]))
        replies: dict[Measurement, Timed] = {}
        for measurement in self.shuffled():
            with measurement.catching_errors():
                worker = self.workers[measurement]
                replies[measurement] = worker.receive(worker.timeout * len(self.workers))
        for measurement in self.shuffled():
            with measurement.catching_errors():
                steadiness.check_turn(measurement, self.workers[measurement], replies[measurement])
                self.workers[measurement].pause()
                self._keep(measurement, turns[measurement], replies[measurement])

    def _keep(self, measurement: Measurement, turn: Turn, reply: Timed) -> None:
        process = self.processes[measurement]
        process.steps_per_sample = turn.steps_per_sample
        process.turns.append(reply["times"])
        process.waits.append(reply["waited"])
        process.own_waits += reply.get("own_waits", 0)
        process.single_steps += reply.get("single_steps", [])
        process.step_waits += reply.get("step_waits", [])
        if "cpu" in reply:
            latest, mean = reply["cpu"] / 1e9 / (turn.samples * turn.steps_per_sample), process.cpu_seconds or 0
            process.cpu_seconds = mean + (latest - mean) / len(process.turns)

    def finish(self, attempt: str = "") -> SetRecord:
        for each in self.gpus.values():
            each.look(at_once=True)
        for measurement in self.shuffled():
            with measurement.catching_errors():
                worker = self.workers[measurement]
                worker.resume()
                measurement.scenario.last_step(measurement, worker)
                if gpu := self.gpus.get(measurement.launch.hardware.name):
                    self.processes[measurement].gpu_memory_bytes = gpu.memory(measurement)
                self.processes[measurement] = self.processes[measurement].model_copy(update=worker.ask(Requests.close))
        processes = [self.processes[measurement] for measurement in self.measurements if measurement.ok]
        return SetRecord(
            attempt=attempt,
            steps_per_sample=min((each.steps_per_sample or 1 for each in processes), default=1),
            interleaved=self.interleaved,
            processes=processes,
        )
