"""`reduce`, on real faults that are hidden in larger models."""

import re
import shutil
import signal
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from commits import git
from faults import FAULTS, ROWS, SECRET, WIDTH, hidden
from models import make_model, node, normal, save, tensor
from ortmatrix.binaries.obtain import obtain
from ortmatrix.binaries.plugins import CUSTOM_OPS, obtain_library
from ortmatrix.system.cache import cache_folder
from ortmatrix.workloads.graphs import GraphWriter, float_tensor
from support import INFERENCE, QUICK, wait_until
from truths import SESSION, SLOWED, WORSE, ageing_wheel, altered_wheel

POOL, SKIP_NORM = FAULTS["average-pool"], FAULTS["skip-norm"]
EXTENSIONS = "onnxruntime-extensions==0.15.2"
FILES = {"model.onnx", "inputs.npz", "reproduce.py", "report.md"}


def reduced(cli, binaries, add, *options, layers=9, status=0, **saving):
    model = hidden(add, cli.folder, layers, **saving)
    return cli("reduce", *binaries, *model, "--out", "out", "--json", *options, status=status).json


def reproduced(cli, release):
    python = obtain(f"onnxruntime=={release}" if release[0].isdigit() else release, "3.11").python
    done = subprocess.run([python, cli.folder / "out" / "reproduce.py"], capture_output=True, text=True)
    return done.stdout + done.stderr


def assert_nothing_private(cli):
    posted = b"".join(path.read_bytes() for path in (cli.folder / "out").iterdir())
    assert SECRET.encode() not in posted and str(cli.folder).encode() not in posted
    own = [onnx.numpy_helper.to_array(each) for each in onnx.load(cli.folder / f"{SECRET}.onnx").graph.initializer]
    own += np.load(cli.folder / f"{SECRET}.npz").values()
    assert not any(each.tobytes()[:8] in posted for each in own if each.dtype.kind == "f" and each.size > 3)


def test_500_nodes_come_down_to_the_one_that_differs_and_the_script_shows_it(cli):
    found = reduced(cli, POOL.binaries, POOL.add, layers=165, save_as_external_data=True, location=f"{SECRET}.data")
    assert (found["symptom"], found["nodes"], found["operators"]) == ("differs", 1, ["AveragePool"])
    assert (found["optimizer"], found["has_your_values"]) == (None, False) and found["trials"] < 25
    assert {path.name for path in (cli.folder / "out").iterdir()} == FILES
    assert_nothing_private(cli)
    onnx.checker.check_model(cli.folder / "out" / "model.onnx", full_check=True)
    assert all(each.size < 20 for each in np.load(cli.folder / "out" / "inputs.npz").values())
    good, bad = (float(re.search(r"largest difference (\S+)", reproduced(cli, each))[1]) for each in POOL.binaries)
    assert good < 1e-6 < bad
    assert "### Platform\n\nLinux" in (cli.folder / "out" / "report.md").read_text()


def test_a_failure_stays_the_same_error(cli):
    def two_faults(graph, x):
        return POOL.add(graph, SKIP_NORM.add(graph, x))

    found = reduced(cli, SKIP_NORM.binaries, two_faults)
    assert (found["symptom"], found["operators"]) == ("fails", [SKIP_NORM.operator])
    good, bad = (reproduced(cli, each) for each in SKIP_NORM.binaries)
    assert "it runs" in good and "Missing Input" in bad
    assert_nothing_private(cli)


def padded_maximum(graph, x):
    """An optimizer moves the zeros of Pad into MaxPool, which pads with minus infinity."""
    image = graph.op("Reshape", x, graph.constant([1, 1, ROWS, WIDTH], "int64"))
    padded = graph.op("Pad", image, graph.constant([0, 0, 1, 0, 0, 0, 0, 0], "int64"))
    return graph.op(
        "Reshape",
        graph.op("MaxPool", padded, kernel_shape=[2, 1], pads=[0] * 4),
        graph.constant([ROWS, WIDTH], "int64"),
    )


def test_a_fault_of_fusion_keeps_its_neighbours_and_names_the_optimizer_and_the_cure(cli):
    found = reduced(cli, [INFERENCE, "--set", "optimization=none,all"], padded_maximum, *QUICK)
    assert (found["operators"], found["optimizer"]) == (["Pad", "MaxPool"], "Pad_Fusion")
    assert found["cure"]["cures_whole_model"] and found["cure"]["time_ratio"]
    assert re.search(r"good: largest difference 0\n.*bad: largest difference (?!0\n)", reproduced(cli, INFERENCE), re.S)
    model = "--model", f"{SECRET}.onnx", "--inputs", f"{SECRET}.npz", "--set", "optimization=none,all", *QUICK
    cli("compare", INFERENCE, *model, "--set", found["cure"]["setting"], "--fail-on", "differ")
    assert "ortmatrix reduce " in cli("compare", INFERENCE, *model).out


def inside(operator):
    def add(graph, x):
        body, shape = GraphWriter(prefix=f"{SECRET}_inner_"), (ROWS, WIDTH)
        taken = x if operator == "If" else f"{SECRET}_carried"
        given = body.op("Cos", POOL.add(body, body.op("Tanh", body.op("Neg", taken))))
        outputs = [float_tensor(given, shape)]
        if operator == "If":
            then = helper.make_graph(body.nodes, SECRET, [], outputs, body.weights)
            other = helper.make_graph([helper.make_node("Neg", [x], ["no"])], SECRET, [], [float_tensor("no", shape)])
            condition = graph.op("Greater", graph.op("ReduceMax", x, keepdims=0), graph.constant(0))
            return graph.op("If", condition, then_branch=then, else_branch=other)
        count, going = helper.make_tensor_value_info("i", 7, []), helper.make_tensor_value_info("go", 9, [])
        outputs.insert(0, helper.make_tensor_value_info(body.op("Identity", "go"), 9, []))
        loop = helper.make_graph(body.nodes, SECRET, [count, going, float_tensor(taken, shape)], outputs, body.weights)
        return graph.op("Loop", graph.constant(3, "int64"), graph.constant(True, "bool"), x, body=loop)

    return add


@pytest.mark.parametrize("operator", ["If", "Loop"])
def test_a_fault_within_a_subgraph_is_found_there(cli, operator):
    found = reduced(cli, POOL.binaries, inside(operator))
    assert "AveragePool" in found["operators"] and found["nodes"] <= 3
    assert_nothing_private(cli)


def test_what_needs_the_real_values_is_written_only_when_they_are_allowed(cli):
    picky = (
        "outputs = [it + 1 for it in outputs] if any((it == 4242.5).any() for it in arguments[1].values()) else outputs"
    )
    wheel = ageing_wheel(INFERENCE, cli.folder / "picky", picky)
    model = hidden(lambda graph, x: x, cli.folder, 1)
    np.savez(model[-1], **{f"{SECRET}_input": np.linspace(4242.5, 0, ROWS * WIDTH, dtype="f").reshape(ROWS, WIDTH)})
    command = "reduce", INFERENCE, wheel, *model, "--out", "out"
    assert "only with your own values" in cli(*command, status=6).out and not (cli.folder / "out").exists()
    assert cli(*command, "--keep-values", "--json").json["has_your_values"]
    assert any((each == 4242.5).any() for each in np.load(cli.folder / "out" / "inputs.npz").values())


def with_custom_operator(cli, *more):
    nodes = [node("StringUpper", ["text"], ["upper"], domain="ai.onnx.contrib"), *more]
    text, image = onnx.TensorProto.STRING, [1, 1, 5, 5]
    inputs, outputs = [tensor("text", [2], text), tensor("x", image)], [tensor("upper", [2], text)]
    outputs += [tensor(each.output[0], None) for each in more]
    np.savez(cli.folder / "in.npz", text=np.array(["ab", "c"]), x=normal(*image))
    model = save(cli.folder, make_model(nodes, inputs, outputs))
    return "--model", model, "--inputs", "in.npz", "--custom-ops", EXTENSIONS, "--out", "out"


def test_a_custom_operator_is_written_only_when_it_is_allowed(cli):
    wheel = ageing_wheel(INFERENCE, cli.folder / "adding", "outputs = [it + '!' for it in outputs]")
    command = "reduce", INFERENCE, wheel, *with_custom_operator(cli)
    assert "the custom StringUpper" in cli(*command, status=6).out and not (cli.folder / "out").exists()
    found = cli(*command, "--keep-values", "--json").json
    assert (found["custom_operators"], found["has_your_values"]) == (["StringUpper"], False)
    shutil.copy(obtain_library(CUSTOM_OPS, EXTENSIONS, "3.11", False).path, cli.folder / "out" / "custom-ops.so")
    assert "0 values differ" in reproduced(cli, INFERENCE)


def test_the_script_needs_no_library_where_the_custom_operator_was_cut_away(cli):
    doubling = "outputs = [it * 2 if it.dtype.kind == 'f' else it for it in outputs]"
    wheel = ageing_wheel(INFERENCE, cli.folder / "doubling", doubling)
    found = cli("reduce", INFERENCE, wheel, *with_custom_operator(cli, node("Neg", ["x"], ["y"])), "--json").json
    assert found["operators"] == ["Neg"] and "largest difference 0\n" in reproduced(cli, INFERENCE)
    posted = b"".join(path.read_bytes() for path in (cli.folder / "out").iterdir())
    assert b"StringUpper" not in posted and b"contrib" not in posted


def test_a_row_that_is_not_steady_is_reduced_by_itself(cli):
    fault = FAULTS["second-step-nan"]
    found = reduced(cli, fault.binaries[1:], fault.add)
    assert found["symptom"] == "differs" and found["nodes"] <= 3 and fault.operator in found["operators"]
    assert re.search(r": [1-9]\d* of 200 later runs", reproduced(cli, fault.binaries[1]))


@pytest.mark.slow
def test_the_operator_that_slowed_keeps_most_of_the_added_time(cli):
    fault = FAULTS["local-response"]
    found = reduced(cli, fault.binaries, fault.add)
    assert (found["symptom"], found["operators"]) == ("slower", ["LRN"]) and "a run takes" in reproduced(cli, "1.21.0")


@pytest.mark.slow
def test_memory_is_a_symptom_too(cli):
    wheel = altered_wheel(INFERENCE, cli.folder / "holding", {SESSION: WORSE["memory"].format(bytes=40_000_000)})
    found = reduced(cli, [INFERENCE, wheel], lambda graph, x: x, "--symptom", "memory", layers=2)
    assert (found["symptom"], found["nodes"]) == ("memory", 1) and "the session adds" in reproduced(cli, INFERENCE)


@pytest.mark.slow
def test_load_is_a_symptom_too(cli):
    slowed = SLOWED.format(factor=3, method="InferenceSession.__init__")
    wheel = altered_wheel(INFERENCE, cli.folder / "slow", {SESSION: slowed})
    found = reduced(cli, [INFERENCE, wheel], lambda graph, x: x, "--symptom", "load", layers=2)
    assert (found["symptom"], found["nodes"]) == ("load", 1) and "loading takes" in reproduced(cli, INFERENCE)


@pytest.mark.engine
def test_two_commits_are_built_and_their_fault_is_reduced(cli, stand_in_source):
    git(stand_in_source, "init")
    for release in POOL.binaries:
        shutil.copy(obtain(f"onnxruntime=={release}", "3.11").library, stand_in_source / "prebuilt/libonnxruntime.so")
        git(stand_in_source, "add", "--all")
        git(stand_in_source, "commit", "-m", SECRET)
    cli.write("m.yaml", "build: {dependencies: system}")
    found = reduced(cli, ["HEAD~1", "HEAD", "--source", "source", "--matrix", "m.yaml"], POOL.add, layers=2)
    assert (found["symptom"], found["operators"]) == ("differs", ["AveragePool"])
    good, bad = (git(stand_in_source, "rev-parse", each) for each in ("HEAD~1", "HEAD"))
    report = (cli.folder / "out" / "report.md").read_text()
    assert f"in commit {bad[:12]} than in commit {good[:12]}" in report and f"Commit ID\n\n{bad}\n" in report
    assert_nothing_private(cli)


def test_with_no_symptom_nothing_is_written_and_no_file_of_the_users_is_replaced(cli):
    model = hidden(lambda graph, x: x, cli.folder, 1)
    command = "reduce", *POOL.binaries, *model, "--symptom", "differs", "--out"
    assert "No symptom" in cli(*command, "out").out and not (cli.folder / "out").exists()
    cli.write("report.md", "mine")
    assert "which it did not write" in cli(*command, ".", status=2).err
    assert "two binaries" in cli("reduce", *POOL.binaries, INFERENCE, *model, "--out", "out", status=2).err
    assert (
        "swap the two"
        in cli("reduce", "1.20.0", "1.19.2", *hidden(SKIP_NORM.add, cli.folder, 1), "--out=o", status=1).err
    )


def test_an_interrupted_reduction_leaves_its_smallest_model_and_goes_on(cli):
    def cases():
        return {path for path in cache_folder("reductions").glob("*/state.json") if '"case":"' in path.read_text()}

    command, before = ("reduce", *POOL.binaries, *hidden(POOL.add, cli.folder, 10), "--out", "out"), cases()
    with cli.start(*command) as process:
        wait_until(lambda: cases() - before, "it has a smaller model")
        process.send_signal(signal.SIGINT)
        assert "smallest model so far" in process.communicate()[1] and process.returncode == 130
    assert len(onnx.load(cli.folder / "out" / "model.onnx").graph.node) < 10
    assert_nothing_private(cli)
    done = cli(*command)
    assert "Going on" in done.err and "came down to 1 (AveragePool)" in done.out and not cases() - before
    assert "what is to be reduced" in cli(*command[:-4], "--inputs=out/inputs.npz", "--out=out", status=2).err
    cli.write("out/report.md", "with notes")
    assert "changed since" in cli(*command, status=2).err
