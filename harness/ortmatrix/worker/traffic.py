"""A window of requests: several callers give them to several sessions, back to back or as they fall due."""

from __future__ import annotations

import ctypes
import functools
import itertools
import random
import statistics
import threading
import time
from array import array
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Sequence

from .driver import InferenceSession
from .messages import Served, Window
from .values import Values, copied, read_values
from .watching import Watch

PR_SET_TIMERSLACK = 29


class Tickets:
    """What the callers of one window share. Each takes the next request. Times are nanoseconds since `origin`."""

    def __init__(self, due: list[int], calls: list[int], behind: int) -> None:
        self.due, self.calls, self.behind = array("q", due), array("q", calls), behind
        self.free, self.started, self.ended = (array("q", bytes(8 * len(due))) for _ in range(3))
        self.numbers, self.next, self.origin = itertools.count(), array("q", [0]), 0

    def begin(self) -> None:
        self.origin = time.monotonic_ns() - self.behind


Loop = Callable[[Tickets], "tuple[int, Any]"]  # gives the caller's last request, or -1, and what that returned


def python_loop(requests: list[Callable[[], Any]], tickets: Tickets) -> tuple[int, Any]:
    """native_loop.c does the same without Python's lock."""
    clock, origin, free, last, result = time.monotonic_ns, tickets.origin, tickets.behind, -1, None
    for number in tickets.numbers:
        if number >= len(tickets.due):
            break
        if tickets.due[number] > free:
            time.sleep(max(tickets.due[number] + origin - clock(), 0) / 1e9)
        tickets.free[number], tickets.started[number], result = free, clock() - origin, None
        last, result = number, requests[tickets.calls[number]]()
        tickets.ended[number] = free = clock() - origin
    return last, result


def _with_new_objects(session: InferenceSession, inputs: Values) -> Any:
    return session.request(copied(inputs))()


class Service:
    def __init__(self, sessions: list[InferenceSession], callers: int, native: Any = None) -> None:
        """`native` makes a loop in C from the requests of the C driver."""
        self.sessions, self.callers, self.native = sessions, callers, native
        self.pool = ThreadPoolExecutor(callers)  # for all but the first, which is this thread
        ctypes.CDLL(None).prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1))  # so that they wake on time
        self.served = 0  # so that the sessions' turns go on from window to window

    def serve(self, window: Window, inputs: Values, watch: Watch | None) -> Served:
        feeds = window.get("feeds")
        examples = [read_values(feed["inputs"]) for feed in feeds] if feeds else [inputs]
        loop = self._loop(examples, window.get("new_objects", False))
        served, lasts = (self._as_they_arrive if window.get("rate") else self._back_to_back)(
            window, loop, len(examples)
        )
        for call, result in lasts if watch else ():
            session, example = divmod(call, len(examples))
            taken = served["nanoseconds"] // len(lasts)
            assert watch
            watch.look(result, taken, feeds[example] if feeds else None, self.sessions[session].read)
        return served

    def _loop(self, examples: list[Values], new_objects: bool) -> Loop:
        pairs = list(itertools.product(self.sessions, examples))
        if new_objects:
            return functools.partial(python_loop, [functools.partial(_with_new_objects, *each) for each in pairs])
        requests = [session.request(example) for session, example in pairs]
        return functools.partial(self.native or python_loop, requests)

    def _back_to_back(self, window: Window, loop: Loop, examples: int) -> tuple[Served, list[tuple[int, Any]]]:
        """Untimed requests keep every caller busy before and after those that count."""
        lead, count = window["lead"], window["requests"]
        total = lead + count + self.callers - 1
        tickets, cpu, lasts = self._run(loop, [0] * total, range(-lead, total - lead), examples)
        ends, timed = [0, *sorted(tickets.ended)], range(lead, lead + count)
        latencies = [tickets.ended[each] - tickets.started[each] for each in timed]
        # Requests of one example are alike, but for a quota's pauses. Others use the CPU as they take time.
        share = count / total if examples == 1 else sum(latencies) / (sum(tickets.ended) - sum(tickets.started))
        served = _served(tickets, timed, latencies, round(cpu * share), window)
        return {**served, "nanoseconds": ends[lead + count] - ends[lead]}, lasts

    def _as_they_arrive(self, window: Window, loop: Loop, examples: int) -> tuple[Served, list[tuple[int, Any]]]:
        """The window follows a request, as it would in one stream, and begins as far behind as the last one ended."""
        self._run(loop, [0], range(-1, 0), examples)
        chance, timed = random.Random(window["seed"]), range(window["requests"])
        due = list(itertools.accumulate(round(chance.expovariate(window["rate"]) * 1e9) for _ in timed))
        tickets, cpu, lasts = self._run(loop, due, timed, examples, window["behind"])
        latencies = [ended - each for ended, each in zip(tickets.ended, due)]
        free = sorted([*tickets.ended, *window["behind"], *[0] * self.callers])[-self.callers :]
        served = _served(tickets, timed, latencies, cpu, window)
        return {**served, "nanoseconds": due[-1], "behind": [max(each - due[-1], 0) for each in free]}, lasts

    def _run(
        self, loop: Loop, due: list[int], places: range, examples: int, behind: Sequence[int] = ()
    ) -> tuple[Tickets, int, list[tuple[int, Any]]]:
        """Also gives the CPU time, and each caller's last call with what that returned."""
        turns, behind = enumerate(places, self.served), (behind or [0] * self.callers)[: len(due)]
        tickets = Tickets(due, [turn % len(self.sessions) * examples + at % examples for turn, at in turns], behind[0])
        self.served += len(due)
        ready = threading.Barrier(len(behind), tickets.begin)

        def caller(free: int) -> tuple[int, Any]:
            ready.wait()
            if free > behind[0]:  # it was still at work on a request of the last window
                time.sleep((free - behind[0]) / 1e9)
            return loop(tickets)

        cpu = time.process_time_ns()
        others = [self.pool.submit(caller, each) for each in behind[1:]]
        lasts = [caller(behind[0]), *(each.result() for each in others)]
        return tickets, time.process_time_ns() - cpu, [(tickets.calls[at], result) for at, result in lasts if at >= 0]


def _served(tickets: Tickets, timed: range, latencies: list[int], cpu: int, window: Window) -> Served:
    late = (tickets.started[each] - max(tickets.due[each], tickets.free[each]) for each in timed)
    return {
        "latencies": latencies[:: window["stride"]],
        "mean_latency": sum(latencies) // len(latencies),
        "cpu": cpu,
        "driver": statistics.median_low(late),
    }
