"""Folders of ONNX's test data, as other systems spell their files."""

import numpy as np
import onnx
import pytest

from ortmatrix.errors import InputError
from ortmatrix.workloads.given_inputs import read_expected, read_inputs
from ortmatrix.workloads.signature import Input


def write(path, value):
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([value])), path, format="protobuf")


def test_any_letter_case_is_read(tmp_path):
    for value, name in enumerate(["Input_0.PB", "INPUT_01.pb", "output_0.PB", "Output_1.pb"]):
        write(tmp_path / name, value)
    inputs, *_ = read_inputs(tmp_path, [Input(name, onnx.TensorProto.FLOAT, [1]) for name in "ab"])
    assert inputs | read_expected(tmp_path, ["y", "z"]) == {"a": 0, "b": 1, "y": 2, "z": 3}


def test_two_files_for_one_tensor_are_refused(tmp_path):
    write(tmp_path / "output_0.pb", 1)
    write(tmp_path / "output_00.PB", 2)
    with pytest.raises(InputError, match=r"output_0\.pb and output_00\.PB hold the output 'y'"):
        read_expected(tmp_path, ["y"])
