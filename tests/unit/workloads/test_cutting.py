"""What is left of a user's model when it is made anonymous and seeded."""

import numpy as np
from onnx import helper, numpy_helper

from models import make_model, node, normal, tensor
from ortmatrix.workloads.cutting.anonymous import anonymous, custom_operators
from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.cutting.seeded import cannot_be_seeded, seeded
from ortmatrix.workloads.cutting.sizes import resized


def posted(nodes, arrays, weights=None):
    inputs = [tensor(name, each.shape, each.dtype) for name, each in arrays.items()]
    return seeded(anonymous(Case(make_model(nodes, inputs, [tensor("y", None)], weights), arrays))[0], 0)


def test_values_and_texts_in_attributes_are_replaced_too():
    table = numpy_helper.from_array(normal(8), "acme")
    nodes = [
        node("Constant", [], ["c"], value=table, doc_string="acme"),
        node("Scaler", ["x"], ["s"], domain="ai.onnx.ml", offset=[1234.5], scale=[1234.5]),
        node("LabelEncoder", ["t"], ["l"], domain="ai.onnx.ml", keys_strings=["acme"], values_int64s=[987654321]),
        node("Sum", ["c", "s", "one"], ["y"]),
    ]
    case = posted(nodes, {"x": normal(8), "t": np.array(["acme"], object)}, {"one": np.float32(1234.5)})
    data, text = case.model.SerializeToString(), str(case.graph) + str(case.arrays)
    assert b"acme" not in data and table.raw_data[:8] not in data and np.float32(1234.5).tobytes() not in data
    assert "acme" not in text and "987654321" not in text


def test_an_operator_is_custom_unless_onnx_or_ort_defines_it():
    public = {"Relu": "", "Abs": "ai.onnx", "Scaler": "ai.onnx.ml", "Attention": "com.microsoft"}
    public |= {"SimplifiedLayerNormalization": ""}
    custom = {"Score": "com.acme", "Rank": "", "Gelu": "com.microsoft.acme", "Price": "ai.onnx.contrib"}
    nodes = [node(name, ["x"], [name], domain=domain) for name, domain in (public | custom).items()]
    assert custom_operators(posted(nodes, {"x": normal(8)})) == list(custom)


def test_no_single_number_of_the_users_is_left():
    nodes = [
        node("Binarizer", ["x"], ["b"], domain="ai.onnx.ml", threshold=1717.25),
        node("Mul", ["b", "gain"], ["m"]),
        node("Constant", [], ["y"], value_floats=[1717.25, 1717.25]),
    ]
    case = posted(nodes, {"x": normal(8)}, {"gain": np.float32(7.00512)})
    assert not any(np.float32(each).tobytes() in case.model.SerializeToString() for each in (1717.25, 7.00512))


def test_a_function_with_another_opset_is_inlined():
    model = make_model([node("Own", ["x"], ["y"], domain="acme")], [tensor("x", [1])], [tensor("y", [1])], opset=20)
    body, opsets = [node("Relu", ["a"], ["b"])], [helper.make_opsetid("", 19)]
    model.functions.append(helper.make_function("acme", "Own", ["a"], ["b"], body, opsets))
    plain = anonymous(Case(model, {}))[0]
    assert plain.operators == ["Relu"] and b"acme" not in plain.model.SerializeToString()


def test_seeded_indices_stay_in_range_and_a_shape_stays_as_it_is():
    nodes = [node("Gather", ["table", "x"], ["rows"]), node("Reshape", ["rows", "shape"], ["y"])]
    case = posted(nodes, {"x": np.arange(100) % 37}, {"table": normal(37, 6), "shape": np.array([100, 2, 3])})
    (indices,), (_, shape) = case.arrays.values(), map(case.array, case.weights)
    assert 0 <= indices.min() <= indices.max() < 37 and shape.tolist() == [100, 2, 3]
    smaller = resized(case, 100, 4)
    assert [each.shape for each in smaller.arrays.values()] == [(4,)]
    assert smaller.array(smaller.graph.initializer[1]).tolist() == [4, 2, 3]


def test_a_tree_cannot_be_seeded():
    tree = node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", nodes_values=[0.5])
    assert cannot_be_seeded(Case(make_model([tree], [tensor("x", [1, 1])], [tensor("y", None)]), {}))
