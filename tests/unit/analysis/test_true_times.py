"""A reported step is a warm one, with nothing taken off but another process's use of the core."""

import math

import pytest

from ortmatrix.analysis.latency import steps_of
from ortmatrix.analysis.samples import Samples
from ortmatrix.measure.check import cold_steps
from ortmatrix.records import Process, SetRecord
from ortmatrix.system.machine import cpu_quota

MS = 10**6


def stored(turns, threads=1, **more):
    start = {"load_seconds": 1, "first_step_seconds": 1, "peak_memory_bytes": 1, "settings": {"threads": threads}}
    process = Process(cell="c", provider="cpu", driver="c", turns=turns, **start, **more)
    return process, SetRecord(attempt="", steps_per_sample=1, interleaved=False, processes=[process])


def step_in_ms(*arguments, **more):
    samples, (process, record) = Samples(1), stored(*arguments, **more)
    samples.add(record)
    return math.exp(samples.log_times(process)[0]) * 1e3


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
    assert steps_of(*stored([[MS, 76 * MS]], step_waits=[0, 75 * MS], cpu_quota=0.25)).own.tolist() == [0.001, 0.076]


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
