"""The questions and the jobs are answered from the data, and only from it."""

import shlex
from dataclasses import replace

import pytest

from ortmatrix.analysis.batch import read_batch
from ortmatrix.analysis.result import Result
from ortmatrix.report.questions import QUESTIONS
from ortmatrix.report.repeat import repeat_command
from ortmatrix.report.survey import survey
from ortmatrix.report.use_cases import use_case_outcomes
from ortmatrix.store.upgrade import upgrade_header
from synthetic_runs import Night

INFERENCE, TRAINING, LEAN = (f"{flavor}-cpu@1.21.0" for flavor in ("inference", "training", "training-apis"))
NIGHT = Night(0, cells=(INFERENCE, TRAINING, LEAN), workloads=("mlp",), reference=None)


@pytest.fixture
def summary(tmp_path):
    return read_batch(NIGHT.write(tmp_path)).summary


def reply(number, summary, part=0):
    return list(QUESTIONS.values())[number - 1][part].answer(summary)


def row(cell, mode, driver="python", **fields):
    return Result(cell=cell, workload="mlp", mode=mode, provider="cpu", driver=driver, **fields)


def test_what_no_run_measured_has_no_answer(tmp_path):
    NIGHT.write(tmp_path)
    shorts = [[each.short for each in answers] for answers in survey(tmp_path).answers.values()]
    assert shorts[1] == ["No run has a rocm+migraphx cell with a binary"]
    assert shorts[5] == [
        "On-device training: yes, with the training and training-apis builds",
        "ORTModule: no run has a training cell in the mode ortmodule",
    ]
    assert [each.partition(" has ")[0] for each in shorts[6]] == ["Fine-tuning: no run", "Training from C#: no run"]


@pytest.mark.parametrize(
    ("number", "cell", "feature", "before", "after"),
    [
        (1, TRAINING, "inference", "still does inference", "cannot do inference"),
        (3, LEAN, "gradient_builder", "As lean as promised", "Not as promised: see gradient_builder"),
        (4, TRAINING, "training_api", "Yes", "No"),
        (5, TRAINING, "prepacking", "they keep it", "depends on the build"),
    ],
)
def test_an_answer_follows_the_probe(summary, number, cell, feature, before, after):
    assert before in reply(number, summary).short
    probed = next(each for each in summary.cells if each.id == cell).features[feature]
    probed.present = not probed.present
    assert after in reply(number, summary).short


@pytest.mark.parametrize("cells", [(INFERENCE, TRAINING), (TRAINING, INFERENCE)])
def test_a_slower_training_build_is_called_so_whichever_is_the_baseline(tmp_path, cells):
    folder = replace(NIGHT, cells=cells, slower={TRAINING: 1.3}).write(tmp_path)
    assert "slower" in reply(1, read_batch(folder).summary).short


def test_a_build_with_both_amd_providers_answers_half_the_question_without_a_gpu(summary):
    cell = summary.cells[0]
    cell.provider, cell.providers = "rocm+migraphx", ["cpu", "rocm", "migraphx"]
    assert reply(2, summary).short.startswith("Yes") and "speed" in reply(2, summary).lacking
    cell.providers = ["cpu", "migraphx"]
    assert reply(2, summary).short.startswith("No")


def test_the_newest_run_that_measured_a_question_answers_it(tmp_path):
    NIGHT.write(tmp_path)
    replace(NIGHT, number=1, cells=(INFERENCE, TRAINING), modes=("training",)).write(tmp_path)
    sources = [answers[0].source for answers in survey(tmp_path).answers.values()]
    older, newer = (f"synthetic run synthetic-000{number} on synthetic pool" for number in (0, 1))
    assert sources[:4] == [older, "", older, newer]  # the newer run has no inference times for the first


def test_neither_a_pair_of_two_versions_nor_a_failure_settles_a_question(summary):
    assert not reply(1, summary).lacking and not reply(6, summary).lacking
    summary.cells[0].version = "1.24.4"
    for each in summary.results:
        each.status = "failed"
    assert "another version" in reply(1, summary).short and "%" not in reply(3, summary).short
    assert reply(1, summary).lacking and reply(6, summary).lacking


def test_jobs_are_read_from_their_rows(summary):
    against_pytorch = {"baseline_driver": "pytorch", "time_ratio": 0.8, "interval": (0.7, 0.9), "verdict": "faster"}
    summary.results += [
        row(LEAN, "finetune", "c", checks={"export": "agrees with the eval model"}),
        row(INFERENCE, "finetune", status="unsupported", reason="no training API"),
        row(TRAINING, "ortmodule", **against_pytorch),
        row(LEAN, "ortmodule", "pytorch"),
        row(INFERENCE, "inference", "csharp"),
        row(LEAN, "training", "csharp", status="failed", reason="SIGSEGV"),
    ]
    outcomes = use_case_outcomes(summary.results)
    assert {job: {cell: each.state for cell, each in cells.items()} for job, cells in outcomes.items()} == {
        "finetune": {LEAN: "yes", INFERENCE: "no"},
        "ortmodule": {TRAINING: "yes"},
        "csharp": {INFERENCE: "inference only", LEAN: "failed"},
    }
    assert "export: agrees" in outcomes["finetune"][LEAN].evidence
    assert "-20.0% (-30.0% to -10.0%) against pytorch" in reply(6, summary, part=1).detail
    assert reply(7, summary).short == "Fine-tuning: yes, with the training-apis build"
    assert reply(7, summary, part=1).short == "Training from C#: failed"


def test_a_row_is_repeated_with_its_baseline_and_the_options_that_shaped_it(summary):
    summary.run.command = shlex.split("ortmatrix run --matrix 'my m.yaml' --only=x --threads 2 --resume --from b")
    summary.run.arguments = []
    upgrade_header(summary.run)
    repeated = repeat_command(summary.run, row(LEAN, "training", "c", baseline=TRAINING, baseline_driver="c"))
    assert repeated == (
        f"ortmatrix run --matrix 'my m.yaml' --threads 2 --only {TRAINING} --only {LEAN}"
        " --workload mlp --mode training --driver c"
    )
