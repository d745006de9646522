"""Overload and leaks, from samples whose truth is known."""

import numpy as np
import pytest

from ortmatrix.records import Process, Serving, SetRecord, SoakSamples
from ortmatrix.stats.metrics import TAIL
from ortmatrix.stats.ratios import metric_value, step_ratios
from ortmatrix.stats.samples import Samples
from ortmatrix.stats.soak import judge_soak
from ortmatrix.stats.traffic import traffic_of


def served(rate, capacity, behind=0.0, latency=0.01):
    """Three sets, in each of which 200 requests arrived within two seconds."""
    samples, row = Samples(), {"cell": "a", "provider": "cpu", "driver": "c", "settings": {"rate": rate}}
    for jitter in (0.999, 1, 1.001):
        serving = Serving(count=200, seconds=2, behind_seconds=behind, back_to_back_seconds=jitter / capacity)
        times = {"turns": [[round(latency * 1e9)]] * 8, "single_steps": [round(latency * 1e9)] * 200}
        process = Process(
            **row, **times, serving=serving, load_seconds=1, first_step_seconds=1, peak_memory_bytes=1, cpu_seconds=4e-3
        )
        samples.add(SetRecord(attempt="", steps_per_sample=1, interleaved=False, processes=[process]))
    return samples.rows[process.variant]


def test_a_row_that_keeps_up_answers_its_rate_and_is_compared_by_its_latency():
    found = traffic_of(served(100, 250, behind=0.05))
    assert (found.requests_per_second, found.overloaded) == (100, False) and found.cores_used == pytest.approx(0.4)
    assert step_ratios(served(100, 250, latency=0.03), served(100, 250), 1).best.ratio == pytest.approx(3)


@pytest.mark.parametrize(("capacity", "behind", "answered"), [(80, 0, 80), (250, 2, 75)])
def test_a_rate_beyond_the_capacity_or_a_growing_queue_has_no_latency(capacity, behind, answered):
    sets = served(100, capacity, behind)
    assert traffic_of(sets).overloaded and traffic_of(sets).requests_per_second == pytest.approx(answered)
    assert metric_value(TAIL, sets) is None
    assert step_ratios(sets, served(100, 250), 1).best.ratio == pytest.approx(250 / capacity, rel=1e-3)


def soaked(held, requests=6000, ageing=0.0):
    counts = np.linspace(requests / 120, requests, 120).astype(int)
    pages = [round((5e7 + held(count)) / 4096) * 4096 for count in counts]
    ratios = [[ageing + each, ageing - each] for each in (0.01, 0.02, 0.03, 0.01)]
    return judge_soak(SoakSamples(seconds=30, requests=counts.tolist(), held_bytes=pages, ageing=ratios), 1)


@pytest.mark.parametrize(
    ("held", "requests", "memory"),
    [
        (lambda count: 0, 6000, "flat"),
        (lambda count: 1000 * count, 6000, "leaks"),
        (lambda count: 1000 * count, 300, "leaks"),
        (lambda count: 1000 * count + 3e7 * (count > 4000), 6000, "leaks"),
        (lambda count: 32 * count, 1_000_000, "leaks"),
        (lambda count: 2**17 * (count // 131), 6000, "leaks"),
        (lambda count: 3e7 * (count > 500) + 6e7 * (count > 5000), 6000, "levels off"),
        (lambda count: 4e7 * (1 - np.exp(-count / 250)), 6000, "levels off"),
        (lambda count: 2e7 * (count % 150 > 40), 6000, "flat"),
        (lambda count: 4e7 * (1 - np.exp(-count / 1500)), 6000, "not settled"),
        (lambda count: 1e6 * count, 40, "not settled"),
    ],
)
def test_a_leak_is_told_from_an_arena(held, requests, memory):
    assert soaked(held, requests).memory == memory


def test_the_growth_is_for_a_thousand_requests():
    found = soaked(lambda count: 1000 * count)
    assert found.interval[0] < 1e6 < found.interval[1] and found.growth == pytest.approx(1e6, rel=0.01)


def test_steps_slow_down_only_beyond_what_sets_one_process_apart_from_another():
    assert [soaked(lambda count: 0, ageing=each).slows_down for each in (0, 0.05, 0.2)] == [False, False, True]
