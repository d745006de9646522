"""Faults that users have reported in published releases, and models that are hard to feed."""

import numpy as np
from onnx import helper

from models import classifier, make_model, node, normal, save, tensor
from ortmatrix.analysis.gates import judge
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.records import Settings
from ortmatrix.report.findings import findings
from support import INFERENCE, QUICK


def compare(folder, binaries, *models):
    options = Options(models=[str(model) for model in models], settings=Settings(budget=0.01))
    return run(plan_binaries(binaries, options), RunOptions(folder / "results"))


def test_a_release_that_cannot_load_the_model_where_it_lies_does_not_agree(tmp_path):
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    save(tmp_path / "blobs", classifier(), save_as_external_data=True, location="weights", size_threshold=0)
    for name in ("model.onnx", "weights"):
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    old, new = compare(tmp_path, ["1.23.2", "1.24.1"], tmp_path / "snapshot" / "model.onnx").results
    assert (old.status, new.status, new.outputs) == ("ok", "failed", None)
    assert "does load a copy without links" in new.reason


def test_a_candidate_that_cannot_load_what_its_baseline_runs_leads_the_report_and_meets_the_gate(tmp_path):
    nodes = [node("QuantizeLinear", ["x", "scale", "zero"], ["q"]), node("DequantizeLinear", ["q", "scale"], ["y"])]
    weights = {"scale": np.float32(0.05), "zero": np.int8(0)}
    model = save(tmp_path, make_model(nodes, [tensor("x", [2, 32])], [tensor("y", [2, 32])], weights, opset=23))
    summary = compare(tmp_path, ["1.24.1", INFERENCE], model)
    first = findings(summary)[0]
    assert first.is_alert and "1.19.2 cannot run model inference, which " in first.text
    assert [gate.outcome for gate in judge(summary, ["differ", "features", "slower"])] == ["fail", "fail", "unchecked"]


def test_changed_labels_are_counted_and_every_differing_output_is_named(tmp_path):
    stump = {
        "nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3, "nodes_values": [0.0] * 3,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0],
        "class_treeids": [0, 0], "class_nodeids": [1, 2], "class_ids": [0, 0], "class_weights": [0.2, 0.9],
    }  # fmt: skip
    tree = node(
        "TreeEnsembleClassifier", ["x"], ["label", "odds"], domain="ai.onnx.ml", classlabels_int64s=[0, 1], **stump
    )
    model = make_model([tree], [tensor("x", [40, 1])], [tensor("label", [40], "int64"), tensor("odds", [40, 2])])
    found = compare(tmp_path, ["1.25.1", "1.26.0"], save(tmp_path, model)).results[1].divergence
    below = int((np.random.RandomState(0).standard_normal(40) <= 0).sum())
    assert (found.output, found.detail, list(found.other_outputs)) == (
        "label",
        f"{below} of 40 values changed",
        ["odds"],
    )


def test_generated_shapes_axes_scales_and_ratios_are_valid(tmp_path):
    steering = {
        "Reshape": [tensor("shape", [3], "int64")],
        "ReduceSum": [tensor("axes", [2], "int64")],
        "Slice": [tensor(name, [2], "int64") for name in ("starts", "ends", "axes", "steps")],
        "Dropout": [tensor("ratio", []), tensor("training", [], "bool")],
        "QuantizeLinear": [tensor("scale", [])],
    }
    models = []
    for op, inputs in steering.items():
        step = node(op, ["x", *(each.name for each in inputs)], ["y"])
        output = tensor("y", None, "uint8" if op == "QuantizeLinear" else "float32")
        models.append(save(tmp_path, make_model([step], [tensor("x", [2, 3, 4]), *inputs], [output]), f"{op}.onnx"))
    summary = compare(tmp_path, [INFERENCE], *models)
    assert {row.workload: row.reason for row in summary.results} == dict.fromkeys(steering)
    assert any("'shape'" in each.text and "--inputs" in each.text for each in findings(summary))


def test_no_binary_is_blamed_for_a_guess_and_the_other_models_still_run(cli):
    """Sizes that must agree: no rule for single inputs can know that."""
    inputs = [tensor("x", [6]), tensor("parts", [2], "int64")]
    split = make_model([node("Split", ["x", "parts"], ["y", "z"])], inputs, [tensor("y", None), tensor("z", None)])
    inputs = [tensor("a", ["m", "k"]), tensor("b", ["rows", 5])]
    product = make_model([node("MatMul", ["a", "b"], ["y"])], inputs, [tensor("y", None)])
    models = {"split": split, "product": product, "fine": classifier()}
    named = [f"--model={save(cli.folder, model, f'{name}.onnx')}" for name, model in models.items()]
    done = cli("compare", INFERENCE, *named, *QUICK, "--json", status=2)
    assert [row["status"] for row in done.rows()] == ["skipped", "skipped", "ok"]
    assert all(words in done.err for words in ("'parts'", "--inputs", "'a', 'b'", "--shape"))


def test_an_optional_input_and_a_weight_that_the_user_gives_are_fed(tmp_path):
    optional = helper.make_value_info("o", helper.make_optional_type_proto(tensor("o", [2]).type))
    nodes = [node("OptionalGetElement", ["o"], ["got"]), node("Add", ["got", "w"], ["y"])]
    model = make_model(nodes, [optional, tensor("w", [2])], [tensor("y", [2])], {"w": normal(2)})
    np.savez(tmp_path / "in.npz", o=normal(2), w=normal(2))
    named = {"models": [str(save(tmp_path, model))], "inputs": str(tmp_path / "in.npz"), "drivers": ["python", "c"]}
    summary = run(plan_binaries([INFERENCE], Options(**named, settings=Settings(budget=0.01))), RunOptions(tmp_path))
    assert [row.outputs for row in summary.results] == [None, "agree"] and set(summary.workloads[0].shapes) == {
        "o",
        "w",
    }


def test_a_missing_kernel_is_named_with_its_opset(tmp_path):
    gemm = node("Gemm", ["x", "w", "w"], ["y"])
    model = make_model([gemm], [tensor("x", [2, 2])], [tensor("y", [2, 2])], {"w": normal(2, 2)}, opset=6)
    (row,) = compare(tmp_path, [INFERENCE], save(tmp_path, model)).results
    assert row.status == "unsupported" and "Gemm" in row.reason and "opset 6" in row.reason
