"""Verdicts on what is measured beside the step."""

from dataclasses import replace

import numpy as np
import pytest

from ortmatrix.analysis.summary import metric_result, summarize
from ortmatrix.records import Process, SetRecord, Settings
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.metrics import METRICS, TAIL
from ortmatrix.stats.samples import digest
from ortmatrix.store.reader import read_run
from synthetic_runs import Night, write_records

FIELDS = ["load_seconds", "first_step_seconds", "cpu_seconds", "memory_bytes", "reserved_bytes", "peak_memory_bytes"]


def process(turns=((1,),), **figures):
    figures = dict.fromkeys(FIELDS, 1) | figures
    return Process(cell="c", provider="cpu", driver="c", steps_per_sample=1, turns=turns, **figures)


def sets(random, stall_every=0, **factors):
    """Twelve processes of 120 steps. A neighbour slows each process's start, and one step in a hundred."""
    found = {}
    for number in range(12):
        steps = 1e6 * np.exp(random.normal(0, 0.03, 120) + 0.3 * (random.random(120) < 0.01))
        steps[:: stall_every or 1] *= 3 if stall_every else 1
        figures = {name: int(1e8 * factors.get(name.split("_")[0], 1) * random.lognormal(0, 0.06)) for name in FIELDS}
        found[number] = digest(process([steps.astype(int).tolist()], **figures))
    return found


def metric_results(ours, theirs, settings=None):
    return {name: metric_result(each, ours, theirs, None, 1, settings or Settings()) for name, each in METRICS.items()}


def alarms(seed, settings=None, **change):
    random = np.random.default_rng(seed)
    results = metric_results(sets(random, **change), sets(random), settings)
    return {name for name, each in results.items() if each.verdict in ("worse", "better")}


@pytest.mark.parametrize(("factor", "verdict"), [(1.3, "better"), (0.7, "worse")])
def test_a_metric_has_a_direction(factor, verdict):
    random, rate = np.random.default_rng(0), replace(METRICS["load"], higher_is_better=True)
    found = metric_result(rate, sets(random, load=factor), sets(random), None, 1, Settings())
    assert (found.verdict, found.ratio) == (verdict, pytest.approx(factor, rel=0.1))


@pytest.mark.parametrize(("name", "change"), [("load", {"load": 1.25}), ("tail", {"stall_every": 25})])
def test_a_change_is_found_in_its_own_metric(name, change):
    assert sum(alarms(seed, **change) == {name} for seed in range(20)) >= 18


def test_equal_binaries_raise_few_alarms_over_all_metrics():
    assert sum(bool(alarms(seed)) for seed in range(60)) <= 3


def test_the_threshold_of_memory_also_holds_for_the_reserved():
    change = {"memory": 1.3, "reserved": 1.3}
    assert alarms(0, Settings(thresholds={"memory": 50}), **change) == set()
    assert alarms(0, Settings(thresholds={"memory": 50, "reserved": 10}), **change) == {"reserved"}


def memory(ours, theirs, settings=None, code=(20, 20)):
    """Each side is a session's memory and its process's peak, in MB. All but the first process are forked."""
    sides = []
    for (session, peak), mapped in zip((ours, theirs), code, strict=True):
        own, whole = round((peak - mapped) * 1e6), round(peak * 1e6)
        figures = {"memory_bytes": round(session * 1e6), "own_peak_bytes": own}
        sides.append({n: digest(process(**figures, peak_memory_bytes=own if n else whole)) for n in range(3)})
    return metric_results(*sides, settings)


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"), [((3.8, 60.6), (3.2, 60), "same"), ((13, 62), (11, 60), "worse")]
)
def test_a_change_in_memory_must_matter_to_the_process(ours, theirs, verdict):
    assert memory(ours, theirs)["memory"].verdict == verdict


def test_a_chosen_threshold_holds_down_to_what_the_kernel_can_count():
    chosen = Settings(thresholds={"memory": 5})
    assert [memory((each, 60), (3.2, 60), chosen)["memory"].verdict for each in (3.8, 3.6)] == ["worse", "same"]


def test_the_peak_is_judged_apart_from_the_sessions_memory():
    found = memory((87, 206), (100, 190))
    assert (found["memory"].verdict, found["peak"].verdict) == ("better", "worse")
    assert (found["peak"].value, found["peak"].ratio) == (206e6, pytest.approx(206 / 190))


def test_code_that_the_kernel_happened_to_map_does_not_make_the_peak_worse():
    assert memory((5, 60), (5, 54), code=(26, 20))["peak"].verdict == "same"


def test_a_percentile_needs_a_step_beyond_it():
    assert [tuple(dict(Latency.of(range(1, count + 1))).values()) for count in (1, 10, 100)] == [
        (None, None, None),
        (5, 9, None),
        (50, 90, 99),
    ]


@pytest.mark.parametrize(("interleaved", "shown"), [(False, [1, 4]), (True, [1, 1]), (None, [])])
def test_latency_keeps_the_waits_unless_we_caused_them(interleaved, shown):
    timed = process([[10**9, 4 * 10**9]], step_waits=[0, 3 * 10**9])
    found = digest(SetRecord(attempt="", steps_per_sample=1, interleaved=interleaved, processes=[timed]).processes[0])
    assert (found.latencies, found.readings[TAIL.read]) == (shown, [1] * len(shown))


@pytest.mark.parametrize(
    ("factor", "python", "verdict"), [(1.12, 11, "worse"), (1.12, 13, "inconclusive"), (2, 13, "worse")]
)
def test_what_another_python_could_explain_has_no_verdict(tmp_path, factor, python, verdict):
    cells = "inference-cpu@1.21.0", "training-cpu@1.21.0"
    lines = list(Night(0, cells, ("mlp",), ("inference",), reference=None, heavier={cells[1]: factor}).lines())
    for row, minor in zip(lines[-2].rows, (11, python), strict=True):
        row.surroundings = f"Python 3.{minor}"
    assert summarize(read_run(write_records(tmp_path / "run", lines))).results[1].metrics["memory"].verdict == verdict
