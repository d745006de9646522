"""Generated inputs make a model do its real work, and the user's own are read as they were saved."""

import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from models import make_model, node, normal, save, tensor
from ortmatrix.errors import InputError
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.worker.arrays import to_array
from ortmatrix.worker.values import read_values
from ortmatrix.workloads.workload import prepare_workload


def prepared(folder, model, **spec):
    workload = prepare_workload(WorkloadSpec("m", str(save(folder, model)), train=False, **spec))
    return workload, {name: to_array(value) for name, value in read_values(str(workload.inputs)).items()}


def passing_on(*inputs):
    nodes = [node("Identity", [each.name], [f"{each.name}_out"]) for each in inputs]
    return make_model(nodes, inputs, [tensor(f"{each.name}_out", None) for each in inputs])


def test_a_length_matches_what_it_describes_and_is_shown(tmp_path):
    model = passing_on(tensor("input", ["batch", "phonemes"], "int64"), tensor("input_lengths", ["batch"], "int64"))
    workload, arrays = prepared(tmp_path, model, shapes={"phonemes": (37,)})
    assert arrays["input_lengths"].tolist() == [37]
    assert workload.record.notes == ["generated inputs: input 1x37, input_lengths 1 (37)"]


@pytest.mark.parametrize(
    "total", ["past_sequence_length + 1", "past_sequence_length + sequence_length", "total_sequence_length"]
)
@pytest.mark.parametrize(("asked", "new"), [({}, 1), ({"sequence_length": (4,)}, 4)])
def test_a_decoders_mask_covers_past_and_present(tmp_path, total, asked, new):
    model = passing_on(
        tensor("input_ids", ["batch_size", "sequence_length"], "int64"),
        tensor("attention_mask", ["batch_size", total], "int64"),
        tensor("position_ids", ["batch_size", "sequence_length"], "int64"),
        tensor("past_key_values.0.key", ["batch_size", 2, "past_sequence_length", 4]),
    )
    _, arrays = prepared(tmp_path, model, shapes={"past_sequence_length": (512,), **asked})
    assert arrays["attention_mask"].shape == (1, 512 + new)
    assert arrays["position_ids"].tolist() == [list(range(512, 512 + new))]


@pytest.mark.parametrize("name", ["length", "inputLengths", "n_tokens"])
def test_a_length_is_known_by_other_names_too(tmp_path, name):
    model = passing_on(tensor("signal", ["d1", 80, "d2"]), tensor(name, ["length_dynamic_axes_1"], "int64"))
    assert prepared(tmp_path, model, shapes={"d2": (300,)})[1][name].tolist() == [300]


def test_a_masks_length_implies_the_past_and_two_sizes_for_one_dimension_are_refused(tmp_path):
    model = passing_on(
        tensor("ids", ["batch", "sequence_length"], "int64"),
        tensor("mask", ["batch", "past_length + 1"], "int64"),
        tensor("key", ["batch", "past_length", 4]),
    )
    shapes = prepared(tmp_path, model, shapes={"mask": (1, 513)})[0].record.shapes
    assert shapes == {"ids": [1, 1], "mask": [1, 513], "key": [1, 512, 4]}
    with pytest.raises(InputError, match="'batch' the sizes 2 and 4"):
        prepared(tmp_path, model, shapes={"ids": (2, 8), "batch": (4,)})


def test_a_value_that_sets_the_work_is_called_a_guess(tmp_path):
    inputs = [tensor("x", [2, 3]), tensor("repeats", [2], "int64")]
    workload, _ = prepared(tmp_path, make_model([node("Tile", ["x", "repeats"], ["y"])], inputs, [tensor("y", None)]))
    assert workload.record.guessed_inputs == ["repeats"]


@pytest.mark.parametrize("shapes", [{"nothing": (3,)}, {"x": (3,)}, {"n": (3, 4)}])
def test_a_wrong_shape_is_answered_with_the_inputs_and_an_example_that_works(tmp_path, shapes):
    model = passing_on(tensor("x", ["n", 8]))
    with pytest.raises(InputError, match=r"x \[n, 8]") as refusal:
        prepared(tmp_path, model, shapes=shapes)
    name, sizes = re.search(r"--shape (\w+)=([\dx]+)", refusal.value.cure).groups()
    assert prepared(tmp_path, model, shapes={name: tuple(map(int, sizes.split("x")))})[1]["x"].shape == (1, 8)


def test_advice_never_names_a_shape_that_would_be_refused(tmp_path):
    sequence = helper.make_tensor_sequence_value_info("x", onnx.TensorProto.FLOAT, None)
    with pytest.raises(InputError, match="sequence") as refusal:
        prepared(tmp_path, passing_on(sequence))
    assert "--shape" not in str(refusal.value)


def test_npy_pb_and_a_folder_of_pb_give_what_npz_gives(tmp_path):
    x, model = normal(2, 3), passing_on(tensor("x", ["n", 3]))
    np.savez(tmp_path / "x.npz", x=x)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "data").mkdir()
    onnx.save_tensor(numpy_helper.from_array(x), tmp_path / "data" / "input_0.pb")
    names = ["x.npz", "x.npy", "data/input_0.pb", "data"]
    assert len({prepared(tmp_path, model, inputs=tmp_path / name)[0].record.inputs_sha256 for name in names}) == 1


@pytest.mark.parametrize(
    ("name", "words"), [("x.json", "not supported"), ("x.npy", "never loaded|damaged"), ("x.pb", "not an ONNX tensor")]
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, words):
    (tmp_path / name).write_text('{"x": [1, 2]}')
    with pytest.raises(InputError, match=words):
        prepared(tmp_path, passing_on(tensor("x", [2])), inputs=tmp_path / name)
