"""Models and inputs as users bring them."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from models import classifier, loop, make_model, node, normal, save, tensor, with_inputs
from ortmatrix.errors import InputError
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Settings
from ortmatrix.worker.arrays import to_array
from ortmatrix.worker.values import read_values
from ortmatrix.workloads.workload import prepare_workload
from support import INFERENCE, QUICK, TRAINING, read_runs
from truths import SESSION, altered_wheel

BOTH_DRIVERS = {"drivers": ["python", "c"]}


@pytest.fixture
def measure(tmp_path):
    """The rows of a quick run of one model."""

    def rows(model, binaries=(INFERENCE,), inputs=None, settings=None, **options):
        path = save(tmp_path, model) if isinstance(model, onnx.ModelProto) else model
        if inputs:
            np.savez(tmp_path / "inputs.npz", **inputs)
            options["inputs"] = str(tmp_path / "inputs.npz")
        options = Options(models=[str(path)], settings=Settings(budget=0.01, **settings or {}), **options)
        return run(plan_binaries(binaries, options), RunOptions(tmp_path / "results")).results

    return rows


def generated(folder, model, **shapes):
    workload = prepare_workload(WorkloadSpec("m", str(save(folder, model)), shapes=shapes, train=False))
    return {name: to_array(value) for name, value in read_values(str(workload.inputs)).items()}


def one_node(op, shape=(2,), dtype="float32", attributes=None, **options):
    return make_model(
        [node(op, ["x"], ["y"], **attributes or {})],
        [tensor("x", shape, dtype)],
        [tensor("y", shape, dtype)],
        **options,
    )


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (one_node("Relu", ir_version=11), "IR version 11; this binary reads up to 10"),
        (one_node("Relu", opset=22), "opset 22 of ai.onnx, and this binary supports up to 21"),
        (one_node("Softsign", dtype="float64"), "no kernel for the operator Softsign"),
        (one_node("Mystery", attributes={"domain": "com.example"}), "does not know the operator Mystery"),
    ],
    ids=["ir", "opset", "kernel", "operator"],
)
def test_what_a_binary_can_never_run_is_unsupported(measure, model, words):
    for row in measure(model, **BOTH_DRIVERS):
        assert row.status == "unsupported" and words in row.reason


def with_external_data(folder):
    return save(folder, classifier(), save_as_external_data=True, location="weights.bin", size_threshold=0)


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("model.onnx", lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "Git LFS pointer"),
        ("model.onnx", lambda data: b"", "is empty"),
        ("model.onnx", lambda data: data[: len(data) // 2], "cut off"),
        ("weights.bin", lambda data: data[:-9], "weights.bin is cut off"),
        ("weights.bin", None, "cannot read the external data"),
    ],
)
def test_a_broken_file_is_refused_before_anything_is_installed(cli, name, damage, words):
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "cache")
    model, path = with_external_data(cli.folder), cli.folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert words in cli("compare", INFERENCE, "--model", model, status=2).err
    assert not (cli.folder / "cache" / "wheels").exists() and not (cli.folder / "results").exists()


def test_external_data_behind_links_in_a_folder_with_spaces_and_accents(measure, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "mon modèle"
    for folder in (blobs, snapshot):
        folder.mkdir()
    with_external_data(blobs)
    for index, name in enumerate(["model.onnx", "weights.bin"]):
        (snapshot / name).symlink_to(os.path.relpath((blobs / name).rename(blobs / str(index)), snapshot))
    rows = measure(snapshot / "model.onnx", [INFERENCE, "onnxruntime==1.32.0"])
    assert [row.outputs for row in rows] == [None, "agree"]


def test_the_ort_format(measure, tmp_path, inference_wheel):
    save(tmp_path, classifier(batch="n"))
    script = "import onnxruntime as o; s = o.SessionOptions(); s.optimized_model_filepath = 'm.ort'; "
    script += "o.InferenceSession('model.onnx', s)"
    subprocess.run([inference_wheel.python, "-c", script], cwd=tmp_path, check=True)
    assert [row.outputs for row in measure(tmp_path / "m.ort", **BOTH_DRIVERS)] == [None, "agree"]
    (row,) = measure(tmp_path / "m.ort", [str(inference_wheel.library)], shapes={"n": [[(5,)]]})
    assert row.samples_per_second == pytest.approx(5 / row.seconds_per_step)


def test_a_loops_time_leaves_out_its_childrens(measure):
    (row,) = measure(loop(200), settings={"operators": True})
    assert set(row.profile) >= {"Loop", "Add"}
    assert row.profile["Add"].nodes == 1 and row.profile["Add"].seconds > 0


def test_long_steps_share_a_core_and_their_waits_are_stored(measure, tmp_path):
    _, row = measure(loop(300_000), [INFERENCE, INFERENCE])
    (run,) = read_runs(tmp_path / "results")
    assert row.outputs == "agree" and all(min(each.waits) > 0 for record in run.sets() for each in record.processes)


def test_a_loop_that_never_ends_fails_at_the_timeout(cli):
    done = cli("compare", INFERENCE, "--model", save(cli.folder, loop(2**62)), "--timeout", "1", "--json", status=1)
    assert "timed out after 1 s" in done.row()["reason"]


def test_an_expand_to_100_gb_fails(measure):
    nodes = [node("Expand", ["x", "shape"], ["y"])]
    model = make_model(nodes, [tensor("x", [1])], [tensor("y", None)], {"shape": np.array([25_000_000_000])})
    (row,) = measure(model, settings={"max_memory_bytes": 2**32})
    assert row.status == "failed" and "out of memory" in row.reason


def convolution():
    inputs, weights = [tensor("x", ["n", "c", None, None]), tensor("w", [2, 5, 3, 3])], {"w": normal(2, 5, 3, 3)}
    nodes = [node("Conv", ["x", "w"], ["c"]), node("MaxPool", ["c"], ["y"], kernel_shape=[2, 2])]
    return make_model(nodes, inputs, [tensor("y", None)], weights)


def test_dynamic_dimensions_get_sensible_sizes_and_initializers_are_not_fed(tmp_path):
    assert {name: array.shape for name, array in generated(tmp_path, convolution()).items()} == {"x": (1, 5, 224, 224)}


def test_the_sizes_are_printed_and_an_empty_output_is_flagged(cli):
    done = cli("compare", INFERENCE, "--model", save(cli.folder, convolution()), "--shape", "x=1x5x3x3", *QUICK)
    assert "generated inputs: x 1x5x3x3" in done.err
    assert "'y' is empty; give real inputs" in done.out


def test_generated_inputs_are_valid_for_their_uses(tmp_path):
    nodes = [
        node("Cast", ["ids"], ["wide"], to=TensorProto.INT64),
        node("Gather", ["table", "wide"], ["y"]),
        node("Div", ["count", "divisor"], ["quotient"]),
        node("Log", ["level"], ["log"]),
        node("Tile", ["level", "repeats"], ["tiled"]),
    ]
    inputs = [tensor(name, ["batch", "tokens"], "int32") for name in ("ids", "attention_mask", "count", "divisor")]
    inputs += [tensor("level", [50]), tensor("repeats", [1], "int64")]
    arrays = generated(tmp_path, make_model(nodes, inputs, [tensor("y", None)], {"table": normal(7, 2)}), ids=(4, 64))
    assert set(arrays["ids"].flat) == set(range(7))
    assert arrays["attention_mask"].shape == (4, 64) and arrays["attention_mask"].all()
    assert arrays["divisor"].min() > 0 and arrays["level"].min() > 0 and arrays["repeats"].tolist() == [1]


def test_a_vector_gets_the_batchs_size_and_a_truncated_divisor_is_not_zero(tmp_path):
    nodes = [node("Cast", ["parts"], ["whole"], to=TensorProto.INT32), node("Div", ["x", "whole"], ["y"])]
    inputs = [tensor("parts", [None]), tensor("x", [None, 1], "int32")]
    arrays = generated(tmp_path, make_model(nodes, inputs, [tensor("y", None, "int32")]), x=(9, 1))
    assert arrays["parts"].shape == (9,) and arrays["parts"].min() >= 1


def test_inputs_that_cannot_fit_in_memory_are_refused_unmade(tmp_path):
    with pytest.raises(InputError, match="'x' of 1000000000000x8 does not fit"):
        generated(tmp_path, classifier(batch="n"), n=(10**12,))


def test_a_nodes_name_may_hold_quotes_and_backslashes(measure):
    model = one_node("Softmax")
    model.graph.node[0].name = 'layer["a"]\\soft'
    for row in measure(model, [INFERENCE, "onnxruntime==1.32.0"], settings={"operators": True}):
        assert row.profile["Softmax"].nodes == 1


def test_big_endian_numbers_and_byte_strings_are_converted(tmp_path):
    model = make_model(
        [node("Identity", ["x"], ["y"])], [tensor("x", [2]), tensor("s", [1], TensorProto.STRING)], [tensor("y", [2])]
    )
    np.savez(tmp_path / "in.npz", x=np.array([1.5, -2], ">f4"), s=np.array(["größe".encode()]))
    workload = prepare_workload(WorkloadSpec("m", str(save(tmp_path, model)), tmp_path / "in.npz", train=False))
    assert [to_array(value).tolist() for value in read_values(str(workload.inputs)).values()] == [[1.5, -2], ["größe"]]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("an input was unpickled",)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"z": normal(4, 8)}, "no array for the input 'x'"),
        ({"x": normal(4, 8, dtype="float64")}, "'x' in .* is float64, but the model wants float32"),
        ({"x": normal(4, 9)}, "'x' the shape 4x9"),
        ({"x": np.array([Trap()])}, "'x' in .* holds pickled objects"),
        ({"x": normal(0, 8)}, "'x' an empty batch"),
        ({"x": normal(2, 8), "labels": np.array([0, 3])}, "label 3, which is out of range"),
        ({"x": normal(2, 8), "labels": np.array([-1, 0])}, "label -1, which is out of range"),
        ({"x": normal(2, 8), "labels": np.array([0, 1, 2])}, "labels have the shape"),
    ],
)
def test_bad_inputs_are_refused_by_name_before_the_run_starts(measure, tmp_path, arrays, words):
    with pytest.raises(InputError, match=words):
        measure(classifier(batch="n"), [TRAINING], arrays, modes=["training"])
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("content", [b"", b"not an archive", b"\x93NUMPY"])
def test_inputs_that_are_no_npz_file(tmp_path, content):
    (tmp_path / "in.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"numpy\.savez"):
        prepare_workload(WorkloadSpec("m", str(save(tmp_path, classifier())), tmp_path / "in.npz"))


def test_outputs_of_every_kind_agree_between_the_drivers(measure):
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    nodes = [
        node("SplitToSequence", ["x"], ["sequence"]),
        node("ZipMap", ["x"], ["maps"], domain="ai.onnx.ml", classlabels_strings=["b", "a"]),
        node("Optional", [], ["nothing"], type=floats),
        node("Cast", ["x"], ["text"], to=TensorProto.STRING),
    ]
    scores = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    kinds = [
        helper.make_sequence_type_proto(floats),
        helper.make_sequence_type_proto(scores),
        helper.make_optional_type_proto(floats),
    ]
    outputs = [helper.make_value_info(each.output[0], kind) for each, kind in zip(nodes, kinds, strict=False)]
    model = make_model(nodes, [tensor("x", [3, 2])], [*outputs, tensor("text", None, TensorProto.STRING)])
    assert [(row.reason, row.outputs) for row in measure(model, **BOTH_DRIVERS)] == [(None, None), (None, "agree")]


@pytest.mark.parametrize("kind", [TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN])
def test_outputs_without_a_numpy_type_are_compared(measure, kind):
    model = make_model(
        [node("Cast", ["x"], ["y"], to=kind)], [tensor("x", [6])], [tensor("y", [6], kind)], opset=19, ir_version=9
    )
    assert [(row.reason, row.outputs) for row in measure(model, **BOTH_DRIVERS)] == [(None, None), (None, "agree")]


def test_an_answer_that_wavers_in_one_binary_alone_differs(measure, tmp_path):
    wavering = """
def _wavering(self, *arguments, run=Session.run):
    self.steps = getattr(self, "steps", -1) + 1
    return [each + self.steps for each in run(self, *arguments)]
Session.run = _wavering
"""
    _, row = measure(one_node("Relu"), [INFERENCE, str(altered_wheel(INFERENCE, tmp_path, {SESSION: wavering}))])
    assert (row.outputs, row.verdict) == ("differ", None) and "changing" in row.divergence.detail


def test_random_outputs_are_left_out_and_a_stale_shape_does_no_harm(measure):
    nodes = [node("RandomNormalLike", ["x"], ["noise"]), node("Relu", ["x"], ["y"])]
    model = make_model(nodes, [tensor("x", ["n"])], [tensor("noise", None), tensor("y", [3])])
    _, row = measure(model, [INFERENCE, "onnxruntime==1.21.0"])
    assert (row.outputs, row.outputs_reason) == ("agree", "'noise' is random")


def test_a_zero_divisor_names_the_signal(cli):
    model = with_inputs(cli.folder, [node("Div", ["x", "d"], ["y"])], {"x": np.int32([1]), "d": np.int32([0])})
    assert "SIGFPE" in cli("compare", INFERENCE, *model, "--json", status=1).row()["reason"]


def test_the_users_model_trains_on_their_labels(measure):
    arrays = {"x": normal(4, 8), "labels": np.int32([0, 1, 2, 1])}
    _, row = measure(classifier(), [TRAINING], arrays, modes=["training"], **BOTH_DRIVERS)
    assert row.outputs == "agree" and row.losses[-1] < row.losses[0]


@pytest.mark.parametrize("operator", ["Softsign", "HardSwish", "Floor"])
def test_an_operator_without_a_gradient_is_named(measure, operator):
    (row,) = measure(classifier(operator), [TRAINING], modes=["training"])
    assert row.status == "unsupported" and operator in row.reason


def test_a_model_without_weights_cannot_be_trained(measure):
    with pytest.raises(InputError, match="no float32 weights"):
        measure(one_node("Relu"), [TRAINING], train=True)


def test_training_that_diverges_gets_no_time(measure):
    (row,) = measure(classifier(), [TRAINING], {"x": normal(4, 8) * 1e30}, modes=["training"])
    assert (row.status, row.seconds_per_step) == ("failed", None) and "diverged" in row.reason


def test_a_hugging_face_model_runs_with_no_other_option(cli):
    done = cli(
        "compare", INFERENCE, TRAINING, "--model", "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx", *QUICK, "--json"
    )
    assert done.row(cell=TRAINING)["outputs"] == "agree"
    assert done.json["workloads"][0]["shapes"]["input_ids"] == [1, 128]
