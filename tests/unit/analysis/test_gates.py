"""Each condition ends as pass, fail or unchecked, and passes only on what it has looked at."""

import pytest

from ortmatrix.analysis.gates import CONDITIONS, exit_status
from ortmatrix.analysis.result import MetricResult, Result, Summary
from ortmatrix.errors import InputError
from ortmatrix.plan.matrix.spelling import GATES
from ortmatrix.records import CellRecord, Settings, WorkloadRecord
from ortmatrix.report.headline import concluded
from ortmatrix.testing import assert_gate
from synthetic_runs import Night

SAME = {"verdict": "same", "time_ratio": 1.0, "interval": (0.99, 1.014), "threshold": 2, "outputs": "agree"}


def row(cell="new", mode="inference", **more):
    key = {"cell": cell, "workload": "w", "mode": mode, "provider": "cpu", "driver": "python"}
    if cell == "old":
        more = {"verdict": "baseline", "time_ratio": 1.0, "seconds_per_step": 1.0, **more}
    made = Result(**key, **more) if cell == "old" or "status" in more else Result(**key, **SAME | more)
    made.set_baseline(made.variant._replace(cell="old"))
    return made


def run(conditions, *rows, cells=(), untimed_cells=(), allow_unchecked=False, **more):
    named = [CellRecord(id=name, flavor=None, provider="cpu", version=None) for name in {each.cell for each in rows}]
    header = next(Night(0).lines()).model_copy(update={"untimed_cells": untimed_cells})
    settings = Settings(awaited=conditions.split(), allow_unchecked=allow_unchecked)
    return concluded(Summary(cells=[*named, *cells], results=list(rows), run=header, settings=settings, **more))


def test_every_condition_can_be_named():
    assert set(GATES) == set(CONDITIONS)


@pytest.mark.parametrize(
    ("change", "outcome", "words"),
    [
        ({}, "pass", "at most 1.4% slower"),
        ({"verdict": "inconclusive", "interval": (0.9, 1.039)}, "pass", "at most 3.9% slower"),
        ({"verdict": "faster", "interval": (0.7, 0.8)}, "pass", "at least 20% faster"),
        ({"verdict": "inconclusive", "interval": (0.99, 1.041)}, "unchecked", "raise --budget"),
        ({"verdict": "slower", "time_ratio": 1.03, "interval": (1.025, 1.035)}, "fail", "+3.0% (+2.5% to +3.5%)"),
        ({"verdict": None, "outputs": "differ", "time_ratio": 4, "interval": (3.9, 4.1)}, "unchecked", "4.00×"),
        ({"verdict": None, "random_work": True}, "unchecked", "random"),
        ({"verdict": "inconclusive", "time_ratio": None, "interval": None}, "unchecked", "no ratio"),
        ({"status": "unsupported", "reason": "no kernel", "cannot_follow": "old"}, "unchecked", "no kernel"),
        ({"status": "skipped", "reason": "no GPU"}, "unchecked", "no GPU"),
    ],
)
def test_slower(change, outcome, words):
    summary = run("slower", row("old"), row(**change))
    assert summary.gates[0].outcome == outcome and words in summary.gates[0].text
    assert exit_status(summary) == {"pass": 0, "fail": 5, "unchecked": 6}[outcome]


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ({}, {}, "pass"),
        ({}, {"outputs": "differ"}, "fail"),
        ({"steady": False}, {"outputs": None}, "fail"),
        ({}, {"status": "unsupported", "cannot_follow": "old"}, "fail"),
        ({}, {"outputs": None}, "unchecked"),
    ],
)
def test_differ(old, new, outcome):
    assert run("differ", row("old", **old), row(**new)).gates[0].outcome == outcome


@pytest.mark.parametrize("condition", sorted(set(CONDITIONS) - {"skipped"}))
def test_one_binary_passes_nothing(condition):
    assert exit_status(run(condition, row("old"))) == 6


def test_a_metric_that_was_not_measured_does_not_pass_on_the_strength_of_another():
    fine = MetricResult(ratio=1, interval=(0.95, 1.05), verdict="same", threshold=10)
    summary = run("load memory peak", row("old"), row(metrics={"load": fine, "memory": fine}))
    assert [gate.outcome for gate in summary.gates] == ["pass", "unchecked", "unchecked"]


def test_a_time_on_guessed_values_does_not_pass():
    guessed = WorkloadRecord(name="w", model="m", model_sha256="", inputs_sha256="", guessed_inputs=["rate"])
    summary = run("slower differ", row("old"), row(), workloads=[guessed])
    assert [gate.outcome for gate in summary.gates] == ["unchecked", "pass"]
    assert "'rate'" in summary.gates[0].text and "--inputs" in summary.gates[0].text and "--inputs" in summary.headline


@pytest.mark.parametrize(("dropped_out", "status"), [(False, 0), (True, 6)])
def test_a_build_that_was_never_meant_to_train_leaves_nothing_unchecked(dropped_out, status):
    untrained = row(mode="training", status="unsupported", dropped_out=dropped_out)
    assert exit_status(run("slower differ", row("old"), row(), untrained)) == status


@pytest.mark.parametrize(("model", "status"), [("built-in", 0), ("mine.onnx", 6)])
def test_training_that_was_asked_for_must_be_compared(model, status):
    workload = WorkloadRecord(name="w", model=model, model_sha256="", inputs_sha256="")
    rows = row("old"), row(), row("old", "training"), row(mode="training", status="unsupported")
    assert exit_status(run("differ", *rows, workloads=[workload])) == status


def test_expected_outputs_leave_nothing_unchecked():
    assert exit_status(run("differ unchecked", row("old", expected_outputs="agree"))) == 0


@pytest.mark.parametrize(("untimed_cells", "status"), [([], 6), (["gpu"], 0)])
def test_a_cell_that_no_runner_of_a_fleet_can_time_leaves_nothing_unchecked(untimed_cells, status):
    gpu = CellRecord(id="gpu", flavor=None, provider="cuda", version=None, status="skipped")
    assert exit_status(run("slower differ", row("old"), row(), cells=[gpu], untimed_cells=untimed_cells)) == status


@pytest.mark.parametrize("gap", [{"finished": False}, {"damaged_lines": 1}])
def test_a_run_that_is_not_whole_passes_nothing(gap):
    assert exit_status(run("slower", row("old"), row(), **gap)) == 6


def test_unchecked_can_be_allowed_or_made_to_fail_but_nothing_measured_stays_3():
    rows = row("old"), row(verdict="inconclusive", interval=(0.9, 1.1))
    assert exit_status(run("slower", *rows, allow_unchecked=True)) == 0
    assert [exit_status(run(f"slower {name}", *rows)) for name in ("unchecked", "inconclusive")] == [5, 5]
    assert exit_status(run("slower", row("old", status="skipped"), allow_unchecked=True)) == 3


def test_assert_gate_ends_as_the_command_would():
    unsettled = run("", row("old"), row(verdict="inconclusive", interval=(0.9, 1.1)))
    assert_gate(unsettled, "differ")
    with pytest.raises(AssertionError, match="slower: unchecked"):
        assert_gate(unsettled, "slower")
    with pytest.warns(UserWarning, match="slower: unchecked"):
        assert_gate(unsettled, "slower", allow_unchecked=True)
    with pytest.raises(AssertionError, match="needs --inputs"):
        assert_gate(
            run("", row("old"), row(), row(status="skipped", needs_inputs=True)), "differ", allow_unchecked=True
        )
    for nothing in ("", " , ", []):
        with pytest.raises(InputError, match="no condition"):
            assert_gate(unsettled, nothing)
