"""Times binaries in turns, so that whatever the machine does hits them all alike. See docs/method.md."""

import math
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from ortmatrix.launch.channel import Message
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.check import finite_loss
from ortmatrix.measure.entrant import Entrant
from ortmatrix.records import Process, SetRecord
from ortmatrix.system import machine
from ortmatrix.system.progress import tick

TURN_SECONDS = 0.005
SAMPLE_SECONDS = 1e-4  # shorter steps are timed several at once: reading the clock would show
COLD_CACHE_SECONDS = 0.01  # a shorter step feels that the last turn was another's
LONG_STEP_SECONDS = 0.03  # the machine changes within a longer step, so whole steps are too coarse for turns
FEWEST_SETS, WANTED_SETS, MOST_SETS = 3, 8, 40


@dataclass(frozen=True)
class Turn:
    """The same for all binaries, so that trained weights stay alike."""

    warm_up: int
    samples: int
    steps_per_sample: int

    @classmethod
    def fit(cls, entrants: list[Entrant], threads: int) -> "Turn":
        steps = [entrant.step_seconds for entrant in entrants]
        # A pool's thread may wait a whole time slice for its core, and the turn has to outlast that.
        seconds = TURN_SECONDS * min(threads, 2)
        steps_per_sample = math.ceil(SAMPLE_SECONDS / max(steps))
        warm_up = int(min(steps) < COLD_CACHE_SECONDS and max(steps) < 10 * COLD_CACHE_SECONDS)
        return cls(warm_up, max(1, round(seconds / (max(steps) * steps_per_sample)) - warm_up), steps_per_sample)


class ProcessSet:
    """A fresh process for each entrant, all loaded, and all stopped but the one whose turn it is."""

    def __init__(self, entrants: list[Entrant], launcher: Launcher, stack: ExitStack, shuffler: random.Random) -> None:
        self.entrants, self.shuffler = entrants, shuffler
        self.workers: dict[Entrant, Worker] = {}
        self.processes: dict[Entrant, Process] = {}
        self.can_interleave = launcher.settings.threads == 1
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                self.workers[entrant] = stack.enter_context(launcher.starting(entrant.launch))
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                launcher.greeting(self.workers[entrant])
        cores = shuffler.sample(machine.cores(), min(launcher.settings.threads, len(machine.cores())))
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                self._load(entrant, cores)

    def shuffled(self) -> list[Entrant]:
        alive = [entrant for entrant in self.entrants if entrant.ok]
        return self.shuffler.sample(alive, len(alive))

    def _load(self, entrant: Entrant, cores: list[int]) -> None:
        worker = self.workers[entrant]
        loaded = worker.ask("load", job=entrant.job)
        self.can_interleave &= entrant.launch.hardware == "cpu" and loaded["sees_waits"]
        if entrant.launch.hardware == "cpu":  # a GPU's driver needs threads of its own
            worker.pin(cores)
        self.processes[entrant] = Process(
            **entrant.row.model_dump(include={"cell", "provider", "driver"}),
            load_seconds=loaded["seconds"],
            first_step_seconds=worker.ask("turn", warm_up=0, samples=1, steps_per_sample=1)["times"][0] / 1e9,
            peak_memory_bytes=0,
            turns=[],
        )
        worker.pause()

    def round(self, turn: Turn) -> None:
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                worker = self.workers[entrant]
                worker.resume()
                reply = worker.ask("turn", **vars(turn))
                worker.pause()
                self._keep(entrant, reply)

    def interleaved_round(self, turn: Turn) -> None:
        """All step at once on their one core. The kernel gives the turns, and says how long each one waited."""
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                self.workers[entrant].resume()
                self.workers[entrant].send("turn", linger=True, **vars(turn))
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                worker = self.workers[entrant]
                self._keep(entrant, worker.receive(worker.timeout * len(self.workers)))
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                self.workers[entrant].pause()

    def _keep(self, entrant: Entrant, reply: Message) -> None:
        self.processes[entrant].turns.append(reply["times"])
        self.processes[entrant].waits.append(reply["waited"])

    def finish(self) -> list[Process]:
        for entrant in self.shuffled():
            with entrant.bearing_setbacks():
                worker = self.workers[entrant]
                worker.resume()
                if entrant.trains:
                    finite_loss(worker)
                self.processes[entrant].peak_memory_bytes = worker.ask("close")["peak_memory_bytes"]
        return [self.processes[entrant] for entrant in self.entrants if entrant.ok]


def take_turns(entrants: list[Entrant], launcher: Launcher, seconds: float, attempt: str) -> Iterator[SetRecord]:
    """Sets of processes until the time is spent. The clock alone decides when to stop, never the samples."""
    deadline, shuffler, turn = (
        time.monotonic() + seconds,
        random.Random(),
        Turn.fit(entrants, launcher.settings.threads),
    )
    label = f"{entrants[0].row.workload}, {entrants[0].row.mode}"
    done, closing = 0, 0.0
    while any(entrant.ok for entrant in entrants):
        started = time.monotonic()
        tick(f"{label}: set {done + 1} of fresh processes, {max(deadline - started, 0):.0f} s left")
        with ExitStack() as stack:
            processes = ProcessSet(entrants, launcher, stack, shuffler)
            loaded = time.monotonic()
            overhead = loaded - started + closing
            until = loaded + _window(seconds, deadline - started, overhead, done)
            round_seconds = _take_rounds(processes, turn, until)
            timed = time.monotonic()
            finished = processes.finish()
        closing = time.monotonic() - timed
        yield SetRecord(attempt=attempt, steps_per_sample=turn.steps_per_sample, processes=finished)
        done += 1
        if done >= FEWEST_SETS and deadline - time.monotonic() < overhead + max(round_seconds, (until - loaded) / 3):
            return


def _window(total: float, left: float, overhead: float, done: int) -> float:
    """How long one set takes turns. Processes differ more than turns do, so many short sets beat a few long ones."""
    wanted = min(max(overhead, total / MOST_SETS), max(total / WANTED_SETS - overhead, overhead / 2))
    sets_left = max(round(left / (overhead + wanted)), FEWEST_SETS - done, 1)
    return max(left / sets_left - overhead, 10 * TURN_SECONDS)


def _take_rounds(processes: ProcessSet, turn: Turn, until: float) -> float:
    """At least one round. Gives the last one's length."""
    steps = [entrant.step_seconds for entrant in processes.shuffled()]
    # Where one is far slower, the others would only linger.
    alike_and_long = len(steps) > 1 and min(steps) >= max(LONG_STEP_SECONDS, max(steps) / 2)
    take_round = processes.interleaved_round if alike_and_long and processes.can_interleave else processes.round
    while True:
        started = time.monotonic()
        take_round(turn)
        now = time.monotonic()
        if now + (now - started) / 2 >= until or not processes.shuffled():
            return now - started
