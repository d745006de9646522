"""A reported step is a warm one, with nothing taken off but another process's use of the core."""

import math

import pytest

from ortmatrix.measure.check import cold_steps
from ortmatrix.records import Process
from ortmatrix.stats.latency import single_steps
from ortmatrix.stats.samples import digest
from ortmatrix.system.machine import cpu_quota
from ortmatrix.worker import timing

MS = 10**6


def stored(turns, threads=1, provider="cpu", **more):
    start = {"load_seconds": 1, "first_step_seconds": 1, "peak_memory_bytes": 1, "settings": {"threads": threads}}
    return Process(cell="c", provider=provider, driver="c", steps_per_sample=1, turns=turns, **start, **more)


def step_in_ms(*arguments, **more):
    return math.exp(digest(stored(*arguments, **more)).undisturbed) * 1e3


def test_a_step_is_that_of_the_quietest_turns():
    assert step_in_ms([[MS]] * 5 + [[4 * MS]] * 15) == pytest.approx(1)


@pytest.mark.parametrize(("where", "ms"), [({}, 200), ({"threads": 2}, 210), ({"provider": "webgpu"}, 210)])
def test_a_long_steps_wait_for_its_core_is_taken_off_only_where_nothing_worked_meanwhile(where, ms):
    assert step_in_ms([[300 * MS], [210 * MS]], waits=[100 * MS, 10 * MS], **where) == pytest.approx(ms)


@pytest.mark.parametrize(("reading_takes", "waited"), [(0, 20), (15, 0)])
def test_a_wait_that_may_lie_outside_the_sample_is_not_taken_off_it(monkeypatch, reading_takes, waited):
    now, waits = [0], iter([0, 20])

    def spend(nanoseconds):
        now[0] += nanoseconds

    monkeypatch.setattr(timing.time, "perf_counter_ns", lambda: now[0])
    monkeypatch.setattr(timing, "waited_for_a_core", lambda: spend(reading_takes) or next(waits))
    monkeypatch.setattr(timing, "_use_by_own_threads", lambda: int)
    assert timing.time_with_waits(lambda: spend(100), 1, 1)[:2] == ([100], [waited])


@pytest.mark.parametrize(
    ("seconds", "cold"), [([1190, 520, 181, 177], 2), ([180, 170, 181, 177], 2), ([900, 500, 400, 300, 180, 178], 4)]
)
def test_how_many_steps_are_cold(seconds, cold):
    assert cold_steps(seconds) == cold


def test_a_wait_for_a_neighbour_is_taken_off_and_one_for_the_workers_own_thread_is_not():
    turns = [[MS, MS, 4 * MS]] * 8
    assert step_in_ms(turns, waits=[3 * MS] * 8) == pytest.approx(1)
    assert step_in_ms(turns, waits=[0] * 8, own_waits=24 * MS) == pytest.approx(2)


@pytest.mark.parametrize(
    ("turns", "threads", "cpu_ms", "expected"),
    [
        ([[2 * MS, 2 * MS]], 1, 2, 8),  # these dodged the stops
        ([[2 * MS, 2 * MS]], 2, 3, 12),
        ([[800 * MS]], 2, 200, 800),  # a long one has sat through its stops already
    ],
)
def test_a_step_under_a_quota_is_what_can_be_kept_up(turns, threads, cpu_ms, expected):
    assert step_in_ms(turns * 4, threads, cpu_quota=0.25, cpu_seconds=cpu_ms / 1e3) == pytest.approx(expected)


def test_a_quotas_stops_stay_in_the_tail():
    assert single_steps(stored([[MS, 76 * MS]], step_waits=[0, 75 * MS], cpu_quota=0.25)) == [0.001, 0.076]


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 0.5),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("3:cpuset:/x\n2:cpu,cpuacct:/docker/1", {"cpu,cpuacct/cpu.cfs_quota_us": "150000"}, 1.5),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1"}, None),
    ],
)
def test_the_tightest_quota_is_read_from_either_kind_of_cgroup(tmp_path, groups, files, expected):
    for name, text in {"groups": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).with_name("cpu.cfs_period_us").write_text("100000")
    assert cpu_quota(tmp_path / "groups", tmp_path) == expected
