"""The worker's windows, around sessions that only note their calls and sleep."""

import threading
import time

from ortmatrix.worker.traffic import Service
from ortmatrix.worker.values import STRING, copied


class Noting:
    def __init__(self, calls, seconds=0.0, barrier=None):
        self.calls, self.seconds, self.barrier = calls, seconds, barrier

    def request(self, inputs):
        def call():
            self.calls.append(self)
            time.sleep(self.seconds)
            return self.barrier and self.barrier.wait(30)

        return call


def serve(sessions, callers=1, **window):
    return Service(sessions, callers).serve({"lead": 0, "stride": 1, "behind": [], "seed": 0} | window, {}, None)


def test_requests_go_to_the_sessions_in_turn():
    calls = []
    sessions = [Noting(calls) for _ in range(3)]
    assert len(serve(sessions, requests=5, lead=1)["latencies"]) == 5 and calls == sessions * 2


def test_all_callers_call_at_once():
    assert len(serve([Noting([], barrier=threading.Barrier(4))], 4, requests=4, lead=1)["latencies"]) == 4


def test_arrivals_follow_from_the_seed_alone():
    spans = [
        serve([Noting([], seconds)], requests=20, rate=1e4, seed=seed)["nanoseconds"]
        for seed, seconds in [(1, 0), (1, 1e-3), (2, 0)]
    ]
    assert spans[0] == spans[1] != spans[2]


def test_latency_runs_from_when_a_request_was_due_and_the_queue_is_handed_on():
    served = serve([Noting([], 2e-3)], requests=10, rate=1e6, behind=[10**9])
    assert served["latencies"][0] > 1e9 and served["behind"][0] > 1e9 + 19e6
    assert served["latencies"] == sorted(served["latencies"])


def test_each_caller_hands_on_its_own_lag():
    served = serve([Noting([], 0.02)], 2, requests=1, rate=1e6, behind=[0, 10**9])
    assert served["behind"][0] >= 2e7 and served["behind"][1] > 0.99e9


def test_a_copy_of_the_inputs_shares_no_object():
    inputs = {"x": {"type": 1, "data": bytearray(4)}, "s": {"type": STRING, "strings": ["some text"]}}
    copy = copied(inputs)
    assert copy == inputs and copy["x"]["data"] is not inputs["x"]["data"]
    assert copy["s"]["strings"][0] is not inputs["s"]["strings"][0]
