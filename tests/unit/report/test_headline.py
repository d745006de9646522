"""The headline answers the question."""

import math

import pytest

from ortmatrix.analysis.result import MetricResult, Result, Summary
from ortmatrix.analysis.speed.operators import operator_changes
from ortmatrix.records import CellRecord, Divergence, OperatorProfile
from ortmatrix.report.headline import concluded
from ortmatrix.stats.traffic import Traffic
from ortmatrix.units import show_known
from synthetic_runs import Night

CHANGED = Divergence(output="y", difference=0.2, detail="3 changed")
PEAK_AND_MEMORY = {
    "memory": MetricResult(ratio=0.87, verdict="better"),
    "peak": MetricResult(ratio=1.084, verdict="worse"),
}


def row(cell="old", ratio=1.0, verdict="baseline", threads=1, workload="lrn", **more):
    key = {"workload": workload, "mode": "inference", "provider": "cpu", "driver": "python"}
    metrics = {name: MetricResult(ratio=1, verdict="same") for name in ("load", "memory")} | more.pop("metrics", {})
    reach = 1 if verdict == "baseline" else 1.04
    figures = {"time_ratio": ratio, "interval": (ratio / reach, ratio * reach), "seconds_per_step": ratio * 1e-3}
    more = {"outputs": "agree", "metrics": metrics} | more
    made = Result(cell=cell, settings={"threads": threads}, verdict=verdict, **key, **figures, **more)
    made.set_baseline(made.variant._replace(cell="old", settings=(("threads", 1),)))
    return made


def summary(*rows):
    cells = [CellRecord(id=name, flavor=None, provider="cpu", version=None) for name in {each.cell for each in rows}]
    return concluded(Summary(cells=cells, results=list(rows), run=next(Night(0).lines())))


def test_a_slowdown_is_named_with_its_operator():
    ours, theirs = ({"LRN": OperatorProfile(seconds=each, nodes=1, cpu_nodes=1)} for each in (2.3e-3, 1e-3))
    assert summary(row(), row("1.21.0", 2.3, "slower", operators=operator_changes(ours, theirs))).headline == (
        "1.21.0 is 2.3 times slower than old on lrn, from LRN; outputs agree; load and memory are the same."
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metrics": {"load": MetricResult(ratio=30, verdict="worse")}}, "outputs agree; load is 30 times slower."),
        ({"metrics": {"memory": MetricResult(ratio=1.26, verdict="worse")}}, "memory is 26% larger"),
        ({"outputs": "differ", "divergence": CHANGED}, "new gives other outputs than old on lrn: 'y', 3 changed."),
        ({"unsteadiness": CHANGED}, "new is not steady on lrn inference"),
        ({"metrics": PEAK_AND_MEMORY}, "outputs agree; peak memory is 8.4% larger; memory is 13% smaller"),
        ({"outputs": None}, "outputs were not compared"),
    ],
)
def test_what_is_wrong_besides_the_step_is_said(change, words):
    assert words in summary(row(), row("new", 1, "same", **change)).headline


def test_a_sweep_names_its_best_settings_those_as_good_and_no_wrong_ones():
    rows = [row(ratio=ratio, verdict="faster", threads=n) for n, ratio in ((2, 0.6), (4, 0.4), (8, 0.41))]
    wrong = row(ratio=0.1, verdict=None, threads=16, outputs="differ")
    assert summary(row(), *rows, wrong).headline == (
        "On lrn, threads=4 is fastest (2.5 times faster than threads=1), and threads=8 cannot be told from it; "
        "threads=16 changes the outputs of lrn."
    )


def test_a_sweep_says_what_its_best_settings_cost_and_calls_no_tie_a_win():
    heavy = row(ratio=0.5, verdict="faster", threads=2, metrics={"memory": MetricResult(ratio=3, verdict="worse")})
    assert summary(row(), heavy).headline.endswith("than threads=1); with that, memory is 3.0 times larger.")
    tied = row(ratio=0.99, verdict="inconclusive", threads=2)
    assert summary(row(), tied).headline == "On lrn, threads=1 and threads=2 cannot be told apart."


def test_the_overall_interval_narrows_with_the_workloads():
    rows = [each for name in "abcd" for each in (row(workload=name), row("new", 1.1, "slower", workload=name))]
    (found,) = summary(*rows).overall
    assert (found.side.cell, found.baseline.cell, found.rows, found.verdict) == ("new", "old", 4, "slower")
    assert found.interval == pytest.approx((1.1 / math.sqrt(1.04), 1.1 * math.sqrt(1.04)))


@pytest.mark.parametrize(
    ("interval", "words"),
    [
        ((0.99, 1.03), "is between 1.0% faster and 3.0% slower than"),
        ((1.012, 1.022), "is between 1.2% and 2.2% slower than"),
        ((0.975, 0.99), "is between 1.0% and 2.5% faster than"),
        ((0.001, 900), "cannot yet be told from"),
    ],
)
def test_an_inconclusive_row_says_what_is_known(interval, words):
    assert show_known(interval) == words


def test_a_sweep_of_rates_is_answered_at_the_highest_that_is_held():
    def served(rate, threads, capacity):
        each = row() if threads == 1 else row(ratio=0.5, verdict="faster", threads=threads)
        figures = {"cores_used": 1, "driver_seconds": 0, "native": False, "overloaded": capacity < rate}
        traffic = Traffic(requests_per_second=min(rate, capacity), capacity=capacity, **figures)
        fields = {name: getattr(each, name) for name in each.model_fields_set if not name.startswith("baseline")}
        each = Result(**fields | {"settings": {"threads": threads, "rate": rate}, "traffic": traffic})
        each.set_baseline(each.variant._replace(settings=tuple((each.settings | {"threads": 1}).items())))
        each.varied_settings = ["threads", "rate"]
        return each

    rows = [served(rate, threads, 100 * threads) for rate in (50, 150, 2000) for threads in (1, 2)]
    said = summary(*rows).headline
    assert said.startswith("On lrn at 150 requests a second, threads=2 is fastest") and said.count(" at ") == 1
    assert said.endswith("cannot hold 150 requests a second, and answers 100; 1 more row is overloaded.")
