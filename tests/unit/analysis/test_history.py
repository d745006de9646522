"""Steps are found on their night, and nothing else is."""

from dataclasses import replace

import numpy as np
import pytest

from ortmatrix.analysis.history.change_points import find_levels
from ortmatrix.records import Settings
from ortmatrix.report.repeat import bisect_command
from ortmatrix.report.survey import survey
from synthetic_runs import Night

INFERENCE, TRAINING = "inference-cpu@1.21.0", "training-cpu@1.21.0"
SMALL = Night(0, cells=(INFERENCE, TRAINING), workloads=("mlp",), modes=("inference",), rounds=6)


def noisy(nights, seed=0, noise=0.007):
    return np.exp(np.random.default_rng(seed).normal(0, noise, nights))


def starts(values):
    return [level.start for level in find_levels(values, smallest=0.02, error=0.005)[1:]]


def surveyed(folder, nights, change_on, before=None, **after):
    for number in range(nights):
        replace(SMALL, number=number, **(before or {}) | (after if number >= change_on else {})).write(folder)
    return survey(folder)


def line(found, cell=TRAINING):
    (series,) = [each for each in found.history.series if each.key.cell == cell and each.key.unit != "bytes"]
    return series


@pytest.mark.parametrize("night", [3, 50, 96, 97, 98])
def test_a_step_is_found_on_its_night(night):
    for seed in range(5):
        values = noisy(100, seed)
        values[night:] *= 1.05
        assert starts(values) == [night]


def test_a_clear_step_shows_on_its_first_night():
    values = noisy(60)
    values[-1] *= 1.08
    assert starts(values) == [59]


@pytest.mark.parametrize("nights", [1, 2, 3, 7, 30, 200])
def test_noise_raises_nothing(nights):
    assert not any(starts(noisy(nights, seed, noise=0.015)) for seed in range(10))


def test_one_odd_night_and_a_step_below_the_threshold_raise_nothing():
    values = noisy(100, noise=0.002)
    values[30] *= 1.5
    values[60:] *= 1.01
    assert starts(values) == []


def test_exact_values_need_no_second_night():
    assert [level.start for level in find_levels([100, 110], smallest=0.02, error=None)] == [0, 1]
    assert [level.start for level in find_levels([100] * 20 + [110] * 20, smallest=0.02, error=None)] == [0, 20]


def test_steps_in_time_and_size_are_ranked_and_named_in_the_findings(tmp_path):
    found = surveyed(tmp_path, 24, 15, slower={TRAINING: 1.06}, bigger={INFERENCE: 1.2})
    steps = [(step.key.cell, step.word, step.first_after.run.id, step.state) for step in found.history.changes]
    assert steps == [
        (INFERENCE, "bigger", "synthetic-0015", "lasting"),
        (TRAINING, "slower", "synthetic-0015", "lasting"),
    ]
    assert found.history.changes[1].ratio == pytest.approx(1.06, abs=0.015)
    assert any(each.text.startswith(f"Since 2020-01-16, {TRAINING} is slower") for each in found.changes())


def test_a_cells_line_goes_on_when_the_matrix_moves_to_another_version(tmp_path):
    newer = "inference-cpu@1.22.0"
    found = surveyed(tmp_path, 8, 4, {"cells": (INFERENCE,)}, cells=(newer,), slower={newer: 1.3})
    (step,) = [step for step in found.regressions if step.word == "slower"]
    assert (step.key.cell, step.first_after.run.id) == ("inference-cpu", "synthetic-0004")
    assert any(f"{newer} is slower than {INFERENCE} was" in each.text for each in found.changes())


def test_a_step_on_the_last_night_is_unconfirmed(tmp_path):
    (step,) = surveyed(tmp_path, 20, 19, slower={TRAINING: 1.15}).regressions
    assert step.state == "unconfirmed"


def test_a_step_that_was_fixed_is_undone_and_no_longer_a_finding(tmp_path):
    for number in range(24):
        replace(SMALL, number=number, slower={TRAINING: 1.2} if 8 <= number < 16 else {}).write(tmp_path)
    found = survey(tmp_path)
    assert [step.state for step in found.regressions] == ["undone"]
    assert not any(each.text.startswith("Since") for each in found.changes())


def test_through_a_reference_a_new_runner_is_neither_a_step_nor_a_break(tmp_path):
    found = surveyed(tmp_path, 20, 10, runner="another", runner_factor=1.4)
    assert (line(found).key.unit, line(found).breaks, found.history.changes) == ("ratio", [], [])


QUIET_SECONDS = {"reference": None, "night_noise": 0.003}


@pytest.mark.parametrize(
    ("what", "before", "after"),
    [
        ("hardware", QUIET_SECONDS, {"runner": "another"}),
        ("model", {}, {"model": "second"}),
        ("settings", {}, {"header": {"settings": Settings(threads=2)}}),
        ("reference", {}, {"reference": "onnxruntime-training-cpu==1.18.0"}),
    ],
)
def test_the_line_breaks_where_nights_stop_being_comparable(tmp_path, what, before, after):
    found = surveyed(tmp_path, 16, 8, before, slower={TRAINING: 1.3}, **after)
    assert [(point.run.id, changed) for point, changed in line(found).breaks] == [("synthetic-0008", [what])]
    assert found.history.changes == []


def test_without_a_reference_a_step_in_seconds_is_found(tmp_path):
    (step,) = surveyed(tmp_path, 16, 8, QUIET_SECONDS, slower={TRAINING: 1.3}).history.changes
    assert (step.key.unit, step.first_after.run.id) == ("seconds", "synthetic-0008")


def test_synthetic_runs_never_join_a_real_line_or_answer_for_it(tmp_path):
    found = surveyed(
        tmp_path, 8, 7, cells=(INFERENCE,), reference=None, bigger={INFERENCE: 2}, header={"synthetic": False}
    )
    assert found.history.changes == []
    assert not any(answer.reply for answers in found.answers.values() for answer in answers)


def test_a_step_in_memory_is_found_and_one_that_only_follows_the_time_is_not_repeated(tmp_path):
    found = surveyed(tmp_path, 12, 6, heavier={TRAINING: 1.26}, slower={TRAINING: 1.2})
    assert [(step.key.metric, step.word, step.first_after.run.id) for step in found.regressions] == [
        ("memory", "worse", "synthetic-0006"),
        ("", "slower", "synthetic-0006"),
    ]


def test_a_regression_between_two_commits_gives_the_command_that_bisects_it(tmp_path):
    typed = {"command": ["ortmatrix", "run", "--build", "--matrix", "my matrix.yaml", "--batch", "7"]}
    (step,) = surveyed(
        tmp_path, 12, 6, {"commit": "aaa", "header": typed}, commit="bbb", slower={TRAINING: 1.2}
    ).regressions
    assert bisect_command(step) == (
        f"ortmatrix bisect aaa bbb --source . --symptom slower --matrix 'my matrix.yaml' --only {TRAINING} "
        "--workload mlp --mode inference --driver python"
    )


def test_runs_that_stop_early_and_runs_that_take_their_budget_make_one_line(tmp_path):
    found = surveyed(tmp_path, 8, 4, {"reference": None}, header={"settings": Settings(full_budget=True)})
    assert (len(line(found).points), line(found).breaks) == (8, [])
