"""Verdicts on what is measured beside the step."""

import numpy as np
import pytest

from ortmatrix.analysis.latency import Steps, latency_of, steps_of
from ortmatrix.analysis.metric_results import Readings, metric_results
from ortmatrix.analysis.metrics import METRICS
from ortmatrix.records import Process, SetRecord, Settings


def sets(random, stall_every=0, **factors):
    """Twelve processes of 120 steps. A neighbour slows each process's start, and one step in a hundred."""
    found = {}
    for number in range(12):
        steps = 1e-3 * np.exp(random.normal(0, 0.03, 120) + 0.3 * (random.random(120) < 0.01))
        steps[:: stall_every or 1] *= 3 if stall_every else 1
        values = {name: 1e8 * factors.get(name, 1) * np.exp(random.normal(0, 0.06)) for name in METRICS}
        found[number] = Readings(values, Steps(steps, steps))
    return found


def alarms(seed, settings=None, **change):
    random = np.random.default_rng(seed)
    results = metric_results(sets(random, **change), sets(random), None, 1, settings or Settings())
    return {name for name, each in results.items() if each.verdict in ("worse", "better")}


@pytest.mark.parametrize(("name", "change"), [("load", {"load": 1.25}), ("tail", {"stall_every": 25})])
def test_a_change_is_found_in_its_own_metric(name, change):
    assert sum(alarms(seed, **change) == {name} for seed in range(20)) >= 18


def test_equal_binaries_raise_few_alarms_over_all_metrics():
    assert sum(bool(alarms(seed)) for seed in range(60)) <= 3


def test_the_threshold_of_memory_also_holds_for_the_reserved():
    change = {"memory": 1.3, "reserved": 1.3}
    assert alarms(0, Settings(thresholds={"memory": 50}), **change) == set()
    assert alarms(0, Settings(thresholds={"memory": 50, "reserved": 10}), **change) == {"reserved"}


def test_a_change_in_memory_that_the_kernel_cannot_count_is_none():
    def verdict(ours, theirs):
        steps = Steps(np.ones(1), np.ones(1))
        a, b = (dict.fromkeys(range(5), Readings(dict.fromkeys(METRICS, each), steps)) for each in (ours, theirs))
        return metric_results(a, b, None, 1, Settings())["memory"].verdict

    assert (verdict(1.3e6, 1.1e6), verdict(1.3e7, 1.1e7)) == ("same", "worse")


def test_a_percentile_needs_a_step_beyond_it():
    def of(count):
        steps = np.arange(1, count + 1)
        return tuple(dict(latency_of([Steps(steps, steps)])).values())

    assert [of(count) for count in (1, 10, 100)] == [(None, None, None), (5, 9, None), (50, 90, 99)]


@pytest.mark.parametrize(("interleaved", "shown"), [(False, [1, 4]), (True, [1, 1]), (None, [])])
def test_latency_keeps_the_waits_unless_we_caused_them(interleaved, shown):
    start = {"load_seconds": 1, "first_step_seconds": 1, "peak_memory_bytes": 1}
    timed = {"turns": [[10**9, 4 * 10**9]], "step_waits": [0, 3 * 10**9]}
    process = Process(cell="c", provider="cpu", driver="c", **start, **timed)
    steps = steps_of(process, SetRecord(attempt="", steps_per_sample=1, interleaved=interleaved, processes=[]))
    assert (steps.as_timed.tolist(), steps.own.tolist()) == (shown, [1] * len(shown))
