"""The operators that a provider would lack for a model."""

from onnx import helper

from models import loop, make_model, node, tensor
from ortmatrix.records import Kernels
from ortmatrix.workloads.needed_operators import missing_kernels, needed_operators


def kernels(*names):
    return Kernels(operators=[f"ai.onnx::{name}" for name in names], evidence="")


def test_subgraphs_count_and_what_cannot_be_known_is_none():
    known = {"cpu": kernels("Loop", "Identity"), "cuda": kernels("Add"), "migraphx": kernels("MemcpyToHost")}
    assert missing_kernels(loop(1), known | {"rocm": Kernels(operators=None, evidence="")}) == {
        "cpu": ["ai.onnx::Add"],
        "cuda": ["ai.onnx::Identity", "ai.onnx::Loop"],
        "migraphx": None,
        "rocm": None,
    }


def test_an_operator_without_a_kernel_gives_way_to_its_definition():
    model = make_model([node("Twice", ["x"], ["y"], domain="mine")], [tensor("x", [2])], [tensor("y", [2])])
    body = [node("Constant", [], ["c"], value_float=2.0), node("HardSwish", ["x"], ["y"])]
    model.functions.append(helper.make_function("mine", "Twice", ["x"], ["y"], body, model.opset_import))
    assert needed_operators(model, {"ai.onnx::HardSigmoid"}) == {"ai.onnx::HardSigmoid", "ai.onnx::Mul"}
    assert needed_operators(model, {"ai.onnx::HardSwish"}) == {"ai.onnx::HardSwish"}
