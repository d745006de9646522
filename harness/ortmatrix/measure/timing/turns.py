"""Times binaries in turns, so that whatever the machine does hits them all alike. See docs/method.md."""

import math
import random
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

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
SINGLE_STEPS, MOST_EXAMPLES = 12, 32  # in a turn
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
        has_examples = any(each.feeder for each in measurements)
        steps_per_sample = 1 if has_examples else math.ceil(SAMPLE_SECONDS / max(steps))
        warm_up = int(min(steps) < COLD_CACHE_SECONDS and max(steps) < 10 * COLD_CACHE_SECONDS)
        samples = max(1, round(seconds / (max(steps) * steps_per_sample)) - warm_up)
        if has_examples and all(waits_count(each.row.provider, each.row.threads) for each in measurements):
            # No step of theirs is the best of several, so they gain most from a turn that is long enough to share.
            samples = math.ceil(2 * LONG_STEP_SECONDS / max(steps)) if _can_share(steps, MOST_EXAMPLES) else samples
        samples = min(samples, MOST_EXAMPLES) if has_examples else samples
        return cls(warm_up, samples, steps_per_sample, SINGLE_STEPS if steps_per_sample > 1 else 0)


Turns = Mapping[Measurement, Turn]
Start = Callable[[list[Measurement], ExitStack], Workers]


def _can_share(seconds: list[float], times: int = 1) -> bool:
    """Whether such turns can run at once on one core. Where one is far slower, the others would only linger."""
    return len(seconds) > 1 and min(seconds) * times >= LONG_STEP_SECONDS and min(seconds) >= max(seconds) / 2


def fit_turns(measurements: list[Measurement]) -> Turns:
    """The same for all, so that weights and examples stay alike. Else a short step beside a long one would run cold."""
    steps = [measurement.step_seconds for measurement in measurements]
    if any(each.scenario.stateful or each.feeder for each in measurements) or max(steps) < UNLIKE * min(steps):
        return dict.fromkeys(measurements, Turn.fit(measurements))
    return {measurement: Turn.fit([measurement]) for measurement in measurements}


class ProcessSet:
    """A fresh process for each measurement, all loaded, and all silent but the one whose turn it is."""

    pins = True

    def __init__(self, measurements: list[Measurement], start: Start, stack: ExitStack) -> None:
        self.measurements, self.shuffler = measurements, random.Random()
        hardware = {each.launch.hardware.name for each in measurements}
        self.gpus = {name: GpuWatch(name) for name in hardware if gpus.chosen(name)}
        self.workers = start(self.shuffled(), stack)
        self.processes: dict[Measurement, Process] = {}
        self.interleaved = self.has_threads = False
        self.position = min(each.position for each in measurements)
        lone_threads = all(waits_count(each.row.provider, each.row.threads) for each in measurements)
        self.can_interleave = lone_threads and not any(each.quota for each in measurements)
        shuffled = self.shuffler.sample(machine.cores(), len(machine.cores()))
        wanted = max(each.row.threads for each in measurements) if self.pins else len(shuffled)
        cores, alone = claim_cores(shuffled, wanted, stack)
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
        pinned = self.pins and measurement.launch.hardware is CPU.hardware  # a GPU's driver needs threads of its own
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
        if feeder := measurement.feeder:  # so that every process has the memory that a long one would
            worker.ask(
                Requests.turn, **vars(Turn(0, 1, 1)), feeds=[{"inputs": feeder.files([feeder.examples.largest])[0]}]
            )
        self.processes[measurement] = Process.of(
            measurement.row.variant,
            cpu_quota=measurement.quota,
            load_seconds=loaded["seconds"],
            first_step_seconds=first["times"][0] / 1e9,
            load_wait_seconds=loaded.get("waited", 0) / 1e9,
            first_step_wait_seconds=first["waited"] / 1e9,
            peak_memory_bytes=0,
            turns=[],
            examples=len(feeder.examples) if feeder else 1,
            new_tokens=measurement.workload.record.new_tokens or 0 if "decoder" in measurement.job else 0,
        )
        self._silence(worker, first)

    def _silence(self, worker: Worker, reply: Timed) -> None:
        """A lone thread that waits for a request is silent already. But all sides are treated alike."""
        self.has_threads |= reply.get("threads") != 1
        if self.has_threads:
            worker.pause()

    def take_turns(self, turns: Turns, seconds: float, steps: float = 0, most_seconds: float = 0) -> float:
        """At least one round, and `steps` timed ones if they fit into `most_seconds`. Gives the last round's length."""
        lengths = [each.step_seconds * turns[each].samples for each in self.shuffled()]
        take_round = self.interleaved_round if self.can_interleave and _can_share(lengths) else self.round
        rounds = steps / min(turns[each].singles or turns[each].samples for each in self.measurements)
        return self._repeat(partial(take_round, turns), seconds, rounds, most_seconds)

    def _repeat(
        self, take_round: Callable[[], None], seconds: float, rounds: float = 0, most_seconds: float = 0
    ) -> float:
        begun = time.monotonic()
        while True:
            started = time.monotonic()
            take_round()
            now, rounds = time.monotonic(), rounds - 1
            for gpu in self.gpus.values():
                gpu.look()
            is_over = now - begun + (now - started) / 2 >= max(seconds, most_seconds if rounds > 0 else 0)
            if is_over or not self.shuffled():
                return now - started

    def round(self, turns: Turns) -> None:
        if self.shuffler.random() < LONGER_WARM_UP:
            turns = {each: replace(turn, warm_up=2 * turn.warm_up) for each, turn in turns.items()}
        requests = self._requests(turns)
        for measurement in self.shuffled():
            with measurement.catching_errors():
                worker = self.workers[measurement]
                worker.resume()
                reply = worker.ask(Requests.turn, **requests[measurement])
                steadiness.check_turn(measurement, worker, reply)
                self._silence(worker, reply)
                self._keep(measurement, turns[measurement], reply)

    def interleaved_round(self, turns: Turns) -> None:
        """All step at once on their one core. The kernel gives the turns, and says how long each one waited."""
        self.interleaved, requests = True, self._requests(turns)
        for measurement in self.shuffled():
            with measurement.catching_errors():
                self.workers[measurement].resume()
                self.workers[measurement].send(Requests.turn, linger=True, **requests[measurement])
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

    def _requests(self, turns: Turns) -> dict[Measurement, dict[str, Any]]:
        """For one round. All get the same examples, and warm up on those before them, as none repeats in production."""
        requests, start = {each: asdict(turn) for each, turn in turns.items()}, self.position
        for each in (each for each in self.shuffled() if each.feeder):
            self.position = start + turns[each].samples
            each.position = max(each.position, self.position)
            with each.catching_errors():
                requests[each]["feeds"] = each.scenario.feeds(each, range(start - turns[each].warm_up, self.position))
        return requests

    def _keep(self, measurement: Measurement, turn: Turn, reply: Timed) -> None:
        process = self.processes[measurement]
        process.steps_per_sample = turn.steps_per_sample
        process.turns.append(reply["times"])
        process.waits.append(reply["waited"])
        process.own_waits += reply.get("own_waits", 0)
        process.single_steps += reply.get("single_steps", [])
        process.step_waits += reply.get("step_waits", [])
        process.first_tokens += reply.get("first_tokens", [])
        process.first_token_waits += reply.get("first_token_waits", [])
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
