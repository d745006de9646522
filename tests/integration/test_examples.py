"""Real binaries on many examples: their outputs, their accuracy and their times."""

import csv
import io
import json

import numpy as np
import onnx
import pytest

from language_models import write_tokenizer
from models import make_model, node, normal, save, tensor
from support import INFERENCE, QUICK, read_runs
from truths import SESSION, altered_wheel

# One answers wrongly for a batch of seven. The other does so for a batch of three, but only in its later steps.
PICKY = """

def _picky(run):
    def picky(self, names, feeds, *more):
        outputs, size = run(self, names, feeds, *more), len(feeds.get("x", ()))
        return [-each for each in outputs] if size == 7 else outputs
    return picky

Session.run = _picky(Session.run)
"""
FORGETFUL = """

def _forgetful(run):
    def forgetful(self, names, feeds, *more):
        outputs, self.steps = run(self, names, feeds, *more), getattr(self, "steps", 0) + 1
        return [-each for each in outputs] if self.steps > 20 and len(feeds.get("x", ())) == 3 else outputs
    return forgetful

Session.run = _forgetful(Session.run)
"""
STALLING = """

def _stalling(run):
    def stalling(self, names, feeds, *more):
        __import__("time").sleep(0.5 if "x" in feeds and feeds["x"].flat[0] == 99 else 0.02)
        return run(self, names, feeds, *more)
    return stalling

Session.run = _stalling(Session.run)
"""


def product(folder, name, weights, output="logits"):
    inputs, outputs = [tensor("x", ["n", 3])], [tensor(output, ["n", 3])]
    model = make_model([node("MatMul", ["x", "w"], [output])], inputs, outputs, {"w": np.float32(weights)})
    return "--model", save(folder, model, f"{name}.onnx")


def write_examples(folder, examples):
    (folder / "data").mkdir()
    for number, arrays in enumerate(examples):
        np.savez(folder / "data" / f"{number:04}.npz", **arrays)
    return "--inputs", "data"


def test_one_wrong_example_is_found_named_and_traced(cli, tmp_path_factory):
    wheel = altered_wheel(INFERENCE, tmp_path_factory.mktemp("picky"), {SESSION: PICKY})
    data = write_examples(cli.folder, ({"x": normal(7 if at == 42 else 1, 3)} for at in range(60)))
    model = product(cli.folder, "m", np.eye(3))
    done = cli("compare", INFERENCE, wheel, *model, *data, *QUICK, "--fail-on", "differ", "--json", status=5)
    row = done.json["results"][1]
    assert row["examples"] | {"timed": 0, "slowest": None} == {
        "count": 60,
        "timed": 0,
        "differing": 1,
        "worst": "0042",
        "top1_agreement": 59 / 66,
        "least_cosine": pytest.approx(-1),
        "slowest": None,
    }
    assert (row["verdict"], row["divergence"]["example"], row["divergence"]["first_op"]) == (None, "0042", "MatMul")
    assert "1 of 60 examples (most on 0042" in done.json["headline"]


def test_timed_steps_are_held_against_each_examples_own_outputs(cli, tmp_path_factory):
    wheel = altered_wheel(INFERENCE, tmp_path_factory.mktemp("forgetful"), {SESSION: FORGETFUL})
    data = write_examples(cli.folder, ({"x": normal(size, 3)} for size in (1, 2, 3)))
    rows = cli("compare", INFERENCE, wheel, *product(cli.folder, "m", np.eye(3)), *data, *QUICK, "--json").rows()
    assert [row["steady"] for row in rows] == [True, False]


def test_a_slow_example_that_the_timing_never_reached_passes_no_gate(cli, tmp_path_factory):
    changes = STALLING.replace("0.5", "0.02"), STALLING
    wheels = [altered_wheel(INFERENCE, tmp_path_factory.mktemp("stalling"), {SESSION: each}) for each in changes]
    data = write_examples(cli.folder, ({"x": np.full((1, 3), 99 if at == 49 else at, "float32")} for at in range(50)))
    gated = "--threshold", 20, "--fail-on", "slower", "--json"
    done = cli("compare", *wheels, *product(cli.folder, "m", np.eye(3)), *data, *QUICK, *gated, status=6)
    assert done.rows()[1]["examples"]["slowest"] == "0049" and "lost time on 0049" in done.json["gates"][0]["text"]


def test_both_sides_are_timed_on_the_same_sizes_in_each_turn(cli):
    """The steps of a slow model tell their sizes: one example is 500 times as large as the other."""
    nodes = [node("MatMul", ["x", "w"], ["a"]), node("MatMul", ["a", "w"], ["y"])]
    model = make_model(nodes, [tensor("x", ["n", 256])], [tensor("y", None)], {"w": normal(256, 256)})
    data = write_examples(cli.folder, ({"x": normal(size, 256)} for size in (1, 500)))
    named = "--model", save(cli.folder, model), *data, "--driver", "python,c", "--operators"
    rows = cli("compare", INFERENCE, *named, *QUICK, "--json").rows()
    assert [(row["outputs"], row["examples"]["timed"]) for row in rows] == [(None, 2), ("agree", 2)]
    assert rows[0]["samples_per_second"] * rows[0]["seconds_per_step"] == pytest.approx(250.5)
    assert [each["op"] for each in rows[1]["operators"]] == ["MatMul"]
    (run,) = read_runs(cli.folder / "results")
    for record in run.sets():
        steps = [np.concatenate(each.turns) - each.step_waits for each in record.processes]
        large = [np.median(each[::2]) > np.median(each[1::2]) for each in steps]
        assert len(steps[0]) == len(steps[1]) and large[0] == large[1]


def test_outputs_that_say_nothing_in_the_first_example_are_compared_in_the_others(cli):
    data = write_examples(cli.folder, ({"x": np.full((1, 3), value, "float32")} for value in (0, 0, 2)))
    models = *product(cli.folder, "a", np.diag([1, 2, 3])), *product(cli.folder, "b", np.diag([1, 2, 3]))
    assert cli("compare", INFERENCE, *models, *data, *QUICK, "--fail-on", "differ", "--json").rows()[1]["outputs"]
    np.savez(cli.folder / "data" / "0002.npz", x=np.zeros((1, 3), "float32"))
    cli("compare", INFERENCE, *models, *data, *QUICK, "--fail-on", "differ", status=6)


def test_each_test_data_set_is_held_against_its_own_expected_outputs(cli):
    for number in range(3):
        (folder := cli.folder / "data" / f"test_data_set_{number}").mkdir(parents=True)
        x = normal(2, 3)
        for name, array in (("input_0", x), ("output_0", x + (number == 1))):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{name}.pb")
    row = cli("compare", INFERENCE, *product(cli.folder, "m", np.eye(3)), "--inputs", "data", *QUICK, "--json").row()
    assert (row["expected_outputs"], row["expected_divergence"]["example"]) == ("differ", "test_data_set_1")


@pytest.mark.parametrize("bad", [0, 2])
def test_an_example_that_no_binary_runs_is_named_and_nothing_is_timed(cli, bad):
    nodes, inputs = [node("Gather", ["table", "x"], ["y"])], [tensor("x", ["n"], "int64")]
    model = save(cli.folder, make_model(nodes, inputs, [tensor("y", None)], {"table": normal(5, 2)}))
    data = write_examples(cli.folder, ({"x": np.array([9 if at == bad else 1])} for at in range(4)))
    done = cli("compare", INFERENCE, "--model", model, *data, "--driver", "python,c", *QUICK, status=2)
    assert f"data/000{bad}.npz" in done.out and "out of data bounds" in " ".join(done.out.split())
    assert not list(read_runs(cli.folder / "results")[0].sets())


def labelled(folder, count, batch=10):
    """A tenth of the labels are 2, and each is what the identity gives."""
    labels = np.resize([0, 1, 0, 1, 0, 1, 0, 1, 0, 2], (count // batch, batch))
    return write_examples(folder, ({"x": np.eye(3, dtype="float32")[each], "labels": each} for each in labels))


def test_a_loss_of_accuracy_fails_the_gate_and_an_equal_model_passes(cli):
    full, same = product(cli.folder, "full", np.eye(3)), product(cli.folder, "same", 1.5 * np.eye(3))
    lossy, data = product(cli.folder, "lossy", np.diag([1, 1, -1])), labelled(cli.folder, 500)
    done = cli("compare", INFERENCE, *full, *same, *lossy, *data, *QUICK, "--fail-on", "accuracy", "--json", status=5)
    found = [row["accuracy"] for row in done.rows()]
    assert [(each["value"], each["baseline"], each["verdict"]) for each in found] == [
        (1, None, "baseline"),
        (1, 1, "same"),
        (0.9, 1, "worse"),
    ]
    assert -0.14 < found[2]["interval"][0] < -0.1 < found[2]["interval"][1] < -0.07
    assert "accuracy is 90% against 100%" in done.json["headline"] and "its file has" in done.json["headline"]
    lines = csv.DictReader(io.StringIO(cli("report", "--format", "csv").out))
    assert [(line["examples_count"], line["accuracy_verdict"]) for line in lines][2] == ("50", "worse")
    assert "-13" in cli("report", "--format", "md").out.partition("Examples")[2]
    passed = cli("compare", INFERENCE, *full, *same, *data, *QUICK, "--fail-on", "accuracy")
    assert "at most 0.7 points less accurate" in passed.out


def test_too_few_labels_no_labels_and_labels_of_other_classes_pass_no_gate(cli):
    models = *product(cli.folder, "a", np.eye(3)), *product(cli.folder, "b", 2 * np.eye(3))

    def gate(*inputs):
        done = cli("compare", INFERENCE, *models, *inputs, *QUICK, "--fail-on", "accuracy", "--json", status=6)
        return json.loads(done.out)["gates"][0]["text"]

    assert "give about 200 labels" in gate(*labelled(cli.folder, 20))
    assert "no labels" in gate()
    np.savez(cli.folder / "one.npz", x=normal(400, 3), labels=np.arange(400) % 3 + 1)
    assert "in one.npz, the label 3 is not among the 3 classes" in gate("--inputs", "one.npz")


def test_labels_that_the_baseline_hardly_gets_right_pass_no_gate(cli):
    np.savez(cli.folder / "one.npz", x=np.eye(3, dtype="float32")[[0] * 400], labels=[0] + [1] * 399)
    models = *product(cli.folder, "a", np.eye(3)), *product(cli.folder, "b", np.eye(3)[::-1])
    done = cli(
        "compare", INFERENCE, *models, "--inputs", "one.npz", *QUICK, "--fail-on", "accuracy", "--json", status=6
    )
    assert "hardly a label right" in done.json["gates"][0]["text"]


def test_each_model_reads_the_labels_names_by_its_own_classes(cli):
    nodes, inputs = [node("Gather", ["table", "input_ids"], ["all"])], [tensor("input_ids", [1, "n"], "int64")]
    nodes += [node("ReduceSum", ["all", "axes"], ["logits"], keepdims=0)]
    for name, classes in (("old", ["yes", "no"]), ("new", ["no", "yes"])):
        (folder := cli.folder / name).mkdir()
        table = np.eye(2, dtype="float32")[
            [classes.index(each) for each in ("no", "yes", "no" if name == "old" else "yes")]
        ]
        save(
            folder, make_model(nodes, inputs, [tensor("logits", [1, 2])], {"table": table, "axes": [1]}), f"{name}.onnx"
        )
        write_tokenizer(folder, ["?", "good", "bad"])
        (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(classes))}))
    cli.write("a.csv", "text,label\n" + "good,yes\n" * 3 + "bad,no\n")
    named = "--model", "old/old.onnx", "--model", "new/new.onnx", "--inputs", "a.csv"
    found = cli("compare", INFERENCE, *named, *QUICK, "--json").rows()[1]["accuracy"]
    assert (found["value"], found["baseline"]) == (0.75, 1)


def test_a_range_is_one_workload_and_a_list_is_two(cli):
    model = product(cli.folder, "m", np.eye(3))
    rows = cli("compare", INFERENCE, *model, "--shape", "n=2..9,4", *QUICK, "--json").rows()
    assert [(row["workload"], row["examples"] and row["examples"]["count"]) for row in rows] == [
        ("m@n=2..9", 100),
        ("m@n=4", None),
    ]
