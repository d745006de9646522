"""A device's clock is held against a wall clock. The worker is real; its session counts made-up nanoseconds."""

from types import SimpleNamespace

import pytest

from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.clock import align_clocks, check_clock
from ortmatrix.records import Row
from ortmatrix.worker import serve


class Queue:
    """A step takes 100 ns, of which the caller waits for `waits`. A copy takes 30."""

    def __init__(self, waits):
        self.waits, self.now, self.unfinished = waits, 0, 0

    def step(self):
        self.now += self.waits
        self.unfinished += 100 - self.waits

    def fetching_step(self):
        self.now, self.unfinished = self.now + self.unfinished + 130, 0


def checked(monkeypatch, waits, provider="cuda"):
    requests = serve.Requests()
    requests.session = Queue(waits)
    monkeypatch.setattr(serve.time, "perf_counter_ns", lambda: requests.session.now)
    measurement = Measurement(Row(cell="c", workload="w", mode="inference", provider=provider, driver="c"), None, None)
    check_clock(measurement, SimpleNamespace(ask=lambda do, **more: do(requests, **more)))
    return measurement


@pytest.mark.parametrize(("waits", "copies"), [(100, False), (95, False), (80, True), (1, True)])
def test_a_step_that_returns_early_is_timed_with_its_copies(monkeypatch, waits, copies):
    measurement = checked(monkeypatch, waits)
    clock = measurement.row.clock
    assert (clock.step_seconds, clock.wall_seconds) == pytest.approx((waits * 1e-9, 100e-9))
    assert clock.copies == measurement.job.get("fetch", False) == copies


def test_a_provider_that_is_known_not_to_wait_is_never_trusted_by_chance(monkeypatch):
    assert checked(monkeypatch, 100, "webgpu").row.clock.copies


def test_rows_of_one_provider_are_timed_alike(monkeypatch):
    rows = [checked(monkeypatch, 1), checked(monkeypatch, 100), checked(monkeypatch, 100, "rocm")]
    align_clocks(rows)
    assert [each.row.clock.copies for each in rows] == [True, True, False]
