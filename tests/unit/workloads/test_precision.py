"""What a model's graph says of how exactly its outputs repeat."""

import numpy as np
import pytest
from onnx import helper

from models import make_model, node, save, tensor
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.workloads.workload import prepare_workload

QUANTIZE = node("QuantizeLinear", ["x", "scale"], ["q"])
ROUNDED = [QUANTIZE, node("DequantizeLinear", ["q", "scale"], ["r"])]


def prepared(folder, nodes, *outputs):
    weights = {"scale": np.float32(0.1), "shape": np.int64([-1])}
    model = make_model(nodes, [tensor("x", [4, 8])], [tensor(name, None) for name in outputs], weights)
    return prepare_workload(WorkloadSpec("model", str(save(folder, model)), train=False))


def test_only_an_output_that_passes_through_coarse_numbers_gets_their_tolerance(tmp_path):
    half = [node("Cast", ["x"], ["h"], to=10), node("Cast", ["h"], ["f"], to=1)]
    sized = [node("Shape", ["r"], ["size"]), node("Reshape", ["x", "size"], ["plain"])]
    precision = prepared(tmp_path, [*ROUNDED, *half, *sized], "r", "f", "plain").precision
    assert precision.tolerances == {"r": 0.1, "f": 0.01, "plain": 1e-4}


def test_whole_numbers_are_measurements_only_straight_from_a_quantized_operator(tmp_path):
    labels = [node("ArgMax", ["r"], ["best"]), node("Cast", ["best"], ["label"], to=1)]
    labels.append(node("QuantizeLinear", ["label", "scale"], ["packed"]))
    nodes = [*ROUNDED, node("Reshape", ["q", "shape"], ["flat"]), *labels]
    precision = prepared(tmp_path, nodes, "flat", "label", "packed").precision
    assert (precision.quantized, precision.labels) == (("flat",), ("label", "packed"))


def test_a_shape_or_a_constant_beside_a_real_output_is_fixed(tmp_path):
    nodes = [node("Shape", ["x"], ["size"]), node("Identity", ["scale"], ["rate"]), node("Neg", ["x"], ["y"])]
    assert prepared(tmp_path, nodes, "size", "rate", "y").precision.fixed == ("size", "rate")


def test_a_random_operator_is_found_within_a_function(tmp_path):
    model = make_model([node("Noise", ["x"], ["y"], domain="own")], [tensor("x", [4])], [tensor("y", None)])
    body = [node("RandomNormalLike", ["a"], ["b"])]
    model.functions.append(helper.make_function("own", "Noise", ["a"], ["b"], body, model.opset_import[:1]))
    assert prepare_workload(WorkloadSpec("m", str(save(tmp_path, model)), train=False)).precision.random == ("y",)


@pytest.mark.parametrize(("last", "steers"), [("Relu", False), ("NonZero", True)])
def test_what_a_random_operator_reaches(tmp_path, last, steers):
    nodes = [node("RandomNormalLike", ["x"], ["noise"]), node(last, ["noise"], ["y"]), node("Neg", ["x"], ["z"])]
    precision = prepared(tmp_path, nodes, "y", "z").precision
    assert (precision.random, precision.random_work) == (("y",), steers)


@pytest.mark.parametrize(("last", "guessed"), [("Relu", []), ("NonZero", ["x"])])
def test_generated_data_that_decides_how_much_is_left_to_do_is_a_guess(tmp_path, last, guessed):
    assert prepared(tmp_path, [node(last, ["x"], ["y"])], "y").record.guessed_inputs == guessed
