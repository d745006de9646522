"""Times rows in turns, as measure/timing/turns.py does, but each turn is a window of requests."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from statistics import fmean

from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.turns import ProcessSet, Start, Turns
from ortmatrix.measure.traffic.requests import examples_at_once, serve
from ortmatrix.records import Serving
from ortmatrix.worker.messages import Served, Window

WINDOW_SECONDS, ARRIVALS_SECONDS = 0.05, 0.25
LEAD_SECONDS = 0.015  # untimed, while the caches fill and the kernel spreads the threads again
QUOTA_PERIOD, QUOTA_PERIODS = 0.1, 5  # a window under a quota holds so many
FEWEST_OF_A_CALLER, MOST_REQUESTS = 2, 20_000  # in a window
OVERLAPPING = 8
KEPT_EVERY_SECONDS = 2.5e-4  # the latencies of faster requests are thinned
COLD_REQUESTS = 3  # of each session and each caller


class WindowSet(ProcessSet):
    """The kernel places the threads, as it does in a service. All rows have one rate, or none."""

    pins = False

    def __init__(self, measurements: list[Measurement], start: Start, stack: ExitStack) -> None:
        super().__init__(measurements, start, stack)
        self.rate, self.under_quota = measurements[0].row.rate, any(each.quota for each in measurements)
        self.paces: dict[Measurement, float] = {}  # seconds for each request, back to back
        self.serving = {each: Serving(native="native_loop" in each.job) for each in self.processes}
        self._in_turn(self._warm_up)
        if self.rate:  # which shows whether they can hold it
            self._back_to_back(2, keep=False)
        for each in self.shuffled():
            self.processes[each].serving = self.serving[each]
            self.processes[each].steps_per_sample = 1

    def _in_turn(self, work: Callable[[Measurement], None]) -> None:
        for each in self.shuffled():
            with each.catching_errors():
                self.workers[each].resume()
                work(each)
                self.workers[each].pause()

    def _warm_up(self, each: Measurement) -> None:
        count = COLD_REQUESTS * max(each.row.callers, each.job["sessions"])
        window = Window(requests=each.row.callers, lead=count, stride=1)
        served = serve(each, self.workers[each], window, range(self.position, self.position + count))
        taken = max(served["nanoseconds"], served["mean_latency"], served["cpu"] / (each.quota or math.inf))
        self.paces[each] = taken / 1e9 / each.row.callers

    def take_turns(self, turns: Turns, seconds: float, steps: float = 0, most_seconds: float = 0) -> float:
        take_round = self._as_they_arrive if self.rate else self._back_to_back
        return self._repeat(take_round, seconds)

    def _back_to_back(self, lengths: int = 1, keep: bool = True) -> None:
        seconds = QUOTA_PERIOD * QUOTA_PERIODS if self.under_quota else WINDOW_SECONDS * lengths
        counts = {
            each: max(seconds / self.paces[each], FEWEST_OF_A_CALLER * each.row.callers) for each in self.shuffled()
        }
        if any(each.feeder for each in counts):  # they all get the same examples
            counts = dict.fromkeys(counts, max(fmean(counts.values()), *(2 * each.row.callers for each in counts)))

        def work(each: Measurement) -> None:
            callers, pace = each.row.callers, self.paces[each]
            count = math.ceil(min(counts[each], MOST_REQUESTS) / callers) * callers
            # A process that was stopped has its whole quota again, and soon another.
            lead = min(round((2 * QUOTA_PERIOD if each.quota else LEAD_SECONDS) / pace), MOST_REQUESTS)
            lead = max(lead, callers) if callers > 1 else lead
            served = self._serve(each, Window(requests=count, lead=lead), pace)
            self.paces[each] = self.serving[each].back_to_back_seconds = served["nanoseconds"] / 1e9 / count
            if keep:
                self._keep_window(each, count, served["nanoseconds"] // count, served)

        self._in_turn(work)
        self._move_on(math.ceil(min(counts.values(), default=0)) * keep)

    def _as_they_arrive(self) -> None:
        """However far a row is overloaded, its window ends soon."""
        seconds = 2 * QUOTA_PERIOD * QUOTA_PERIODS if self.under_quota else ARRIVALS_SECONDS
        # Requests of two windows never share a core, so a window lasts several of those that could.
        seconds = max([seconds, *(OVERLAPPING * each.step_seconds for each in self.shuffled() if each.row.callers > 1)])
        pace = max([1 / self.rate, *(self.paces[each] / 2 for each in self.shuffled())])
        count = min(math.ceil(seconds / pace), MOST_REQUESTS)
        seed = self.measurements[0].job["seed"] + self.position

        def work(each: Measurement) -> None:
            window = Window(requests=count, lead=0, rate=self.rate, seed=seed, behind=each.behind)
            served = self._serve(each, window, pace)
            each.behind = served["behind"]
            self.serving[each].behind_seconds = each.behind[0] / 1e9
            self._keep_window(each, count, served["mean_latency"], served)

        self._in_turn(work)
        self._move_on(count)

    def _serve(self, each: Measurement, window: Window, pace: float) -> Served:
        places = range(self.position, self.position + window["requests"])
        return serve(each, self.workers[each], window | {"stride": math.ceil(KEPT_EVERY_SECONDS / pace)}, places)

    def _move_on(self, requests: int) -> None:
        """Past the examples that every row has had."""
        passed = min([requests, *(examples_at_once(each) for each in self.shuffled() if each.feeder)])
        self.position += passed
        for each in self.shuffled():
            each.position = max(each.position, self.position)
            self.serving[each].examples += passed

    def _keep_window(self, each: Measurement, count: int, nanoseconds: int, served: Served) -> None:
        process, serving = self.processes[each], self.serving[each]
        process.turns.append([max(nanoseconds, 1)])
        process.single_steps += served["latencies"]
        serving.count += count
        serving.seconds += served["nanoseconds"] / 1e9
        serving.driver_seconds += (served["driver"] / 1e9 - serving.driver_seconds) / len(process.turns)
        cpu = process.cpu_seconds or 0
        process.cpu_seconds = cpu + (served["cpu"] / 1e9 - cpu * count) / serving.count
