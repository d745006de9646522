"""Mode finetune, and what training says of a model that cannot be trained."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from ortmatrix.errors import InputError
from ortmatrix.measure.scenarios import cycle
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.records import Settings
from ortmatrix.workloads.graphs import GraphWriter, float_tensor
from ortmatrix.workloads.head import last_layers
from ortmatrix.workloads.trainable import LABELS
from ortmatrix.workloads.training_set import TrainingSet
from ortmatrix.workloads.workload import prepare_workload
from support import INFERENCE, QUICK, ROOT, TRAINING

WORDS, WIDTH, TOKENS = 30, 16, 6
CHECKS = {"evaluate", "resume", "export"}


def encoder(activations=("Tanh", "Tanh", "Tanh"), opset=17, batch="batch"):
    """Named as PyTorch's exporter names things: only a bias shows which layer its matrix is in."""
    graph = GraphWriter()
    x = graph.op("Gather", graph.weight(WORDS, WIDTH, fan_in=1), "input_ids")
    for layer, activation in enumerate(activations):
        product = graph.op("MatMul", x, graph.weight(WIDTH, WIDTH, fan_in=WIDTH))
        bias = graph.constant(np.zeros(WIDTH), name=f"encoder.layer.{layer}.bias")
        x = graph.op("Add", x, graph.op(activation, graph.op("Add", product, bias)))
        if opset >= 17:
            x = graph.op("LayerNormalization", x, graph.constant(np.ones(WIDTH)), graph.constant(np.zeros(WIDTH)))
    graph.op("Identity", x, output="hidden")
    model = graph.model({}, {"hidden": [batch, "tokens", WIDTH]}, opset)
    for name in ("input_ids", "attention_mask"):
        model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, [batch, "tokens"]))
    return model


def examples(count=40, **changes):
    """Generated: class k uses only the words from 10k to 10k + 9. The last two tokens are padding."""
    labels = np.sort(np.arange(count) % 3)
    words = np.random.RandomState(1).randint(0, 10, (count, TOKENS)) + 10 * labels[:, None]
    mask = np.tile([1] * (TOKENS - 2) + [0, 0], (count, 1))
    arrays = {"input_ids": words, "attention_mask": mask, "labels": labels} | changes
    return {name: array for name, array in arrays.items() if array is not None}


def write_matrix(folder, finetune="head", model=None, data=None, flavors="inference, training"):
    onnx.save(model or encoder(), folder / "encoder.onnx")
    np.savez(folder / "examples.npz", **(data or examples()))
    workload = f"{{model: encoder.onnx, inputs: examples.npz, finetune: {finetune}}}"
    text = f"flavors: [{flavors}]\nproviders: [cpu]\nmodes: [finetune]\nworkloads: [{workload}]\n"
    (folder / "matrix.yaml").write_text(text)
    return Options(matrix=folder / "matrix.yaml", settings=Settings(budget=0.2))


def measured(options):
    """Without the command line, which would start Python and draw a dashboard each time."""
    return run(plan_matrix(options), RunOptions(options.matrix.parent / "results")).results


def test_the_whole_cycle_runs_through_python_and_c_on_the_users_examples(cli):
    write_matrix(cli.folder, "{layers: 1, epochs: 10, learning_rate: 0.01, keep: kept}")
    done = cli("run", "--json", "--driver", "python", "--driver", "c", *QUICK)

    assert {row["status"] for row in done.rows(cell="inference-cpu@1.19.2")} == {"unsupported"}
    python, c = done.rows(cell="training-cpu@1.19.2", mode="finetune", status="ok")
    assert (c["driver"], c["outputs"], c["losses"]) == ("c", "agree", python["losses"])
    assert c["checks"] == python["checks"]
    for row in (python, c):
        assert set(row["checks"]) == CHECKS
        before, after = re.match(
            r"40 steps .* 8 held-out examples from (\S+) to (\S+),", row["checks"]["evaluate"]
        ).groups()
        assert float(after) < float(before) / 2
        assert row["checks"]["export"].startswith("inference-cpu@1.19.2 loaded")
        assert row["samples_per_second"] == pytest.approx(8 / row["seconds_per_step"])
        assert any("LayerNormalization" in note for note in row["notes"])

    kept = cli.folder / "kept"
    models = {f"{role}_model.onnx" for role in ("training", "eval", "optimizer", "inference")}
    assert {path.name for path in kept.iterdir()} == {*models, "checkpoint", "trained_checkpoint"}
    export = onnx.load(kept / "inference_model.onnx")
    assert [opset.domain for opset in export.opset_import] == [""]
    before, after = (
        {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
        for model in (encoder(), export)
    )
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == set(last_layers(encoder(), 1))


def test_compare_fine_tunes_an_old_encoder_on_generated_examples(cli):
    model = encoder(opset=11)
    model.ir_version = 10
    onnx.save(model, cli.folder / "old.onnx")
    options = ["--mode", "finetune", "--model", "old.onnx", "--shape", "tokens=16"]
    row = cli("compare", INFERENCE, TRAINING, *options, "--json", *QUICK).row(cell=TRAINING)
    assert set(row["checks"]) == CHECKS
    assert "opset 11 to 14" in row["notes"][0] and "IR version 10" in row["notes"][1]
    assert not any("rose" in note for note in row["notes"])


def test_an_export_that_answers_differently_fails_the_row(tmp_path, monkeypatch):
    def spoil(model):
        head = next(each for each in model.graph.initializer if each.name.startswith("head_") and len(each.dims) == 2)
        head.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(head), head.name))

    monkeypatch.setattr(cycle, "strip_unused_opsets", spoil)
    (row,) = measured(write_matrix(tmp_path, flavors="training"))
    assert (row.status, row.seconds_per_step, row.checks) == ("failed", None, {})
    assert "the export's logits differ" in row.reason


def test_resuming_from_the_wrong_checkpoint_fails_the_row(tmp_path, monkeypatch):
    resume = cycle.Cycle._resume

    def from_the_start(self, losses):
        (self.folder / cycle.TRAINED).write_bytes(self.artifacts.files["checkpoint"].read_bytes())
        return resume(self, losses)

    monkeypatch.setattr(cycle.Cycle, "_resume", from_the_start)
    (row,) = measured(write_matrix(tmp_path, flavors="training"))
    assert row.status == "failed"
    assert "the losses after the checkpoint differ" in row.reason


def test_only_operators_between_the_trained_weights_and_the_loss_need_a_gradient(tmp_path):
    (row,) = measured(write_matrix(tmp_path, "3", encoder(["Softplus", "Elu", "Selu", "Tanh"]), flavors="training"))
    assert row.status == "unsupported"
    assert "no gradient for Elu, Selu." in row.reason


@pytest.mark.parametrize(
    ("activations", "lacks"),
    [
        (["Elu", "HardSigmoid"], "no gradient for Elu, HardSigmoid; ONNX Runtime has no backward kernel"),
        (["Relu"], "ONNX Runtime has no backward kernel"),
    ],
)
def test_train_names_every_operator_that_stands_in_the_way(cli, activations, lacks):
    graph = GraphWriter()
    x = graph.op("ConvTranspose", graph.op("Softplus", "x"), graph.weight(2, 2, 3, 3, fan_in=18))
    for activation in activations:
        x = graph.op(activation, x)
    graph.op("Resize", x, "", graph.constant([1, 1, 2, 2]), output="y", mode="linear")
    onnx.save(graph.model({"x": [1, 2, 4, 4]}, {"y": [1, 2, 12, 12]}), cli.folder / "model.onnx")
    done = cli("compare", TRAINING, "--model", "model.onnx", "--mode", "training", "--json", *QUICK, status=3)
    assert done.row()["status"] == "unsupported"
    assert f"{lacks} on the CPU for ConvTranspose, Resize." in done.row()["reason"]


def test_an_image_encoder_with_dropout_and_batch_normalization_is_fine_tuned(tmp_path):
    graph = GraphWriter()
    x = graph.op("Relu", graph.op("Conv", "pixels", graph.weight(5, 3, 3, 3, fan_in=27)))
    x = graph.op("BatchNormalization", x, *(graph.constant([value] * 5) for value in (1, 0, 0.1, 2)))
    graph.op("Dropout", x, graph.constant(0.3), graph.constant(True, "bool"), output="map")
    model = graph.model({"pixels": [4, 3, 8, 8]}, {"map": [4, 5, 6, 6]}, opset=18)
    data = {"pixels": graph.random.rand(12, 3, 8, 8).astype("float32"), "labels": np.arange(12) % 2}
    (row,) = measured(write_matrix(tmp_path, "all", model, data, flavors="training"))
    assert set(row.checks) == CHECKS, row.reason
    assert row.samples_per_second == pytest.approx(4 / row.seconds_per_step)
    assert any("no inference cell" in note for note in row.notes)


def test_layers_are_found_by_the_names_around_their_matrices():
    assert last_layers(encoder(), 0) == []
    assert last_layers(encoder(), 1) == ["w9", "encoder.layer.2.bias", "w11", "w12"]
    assert last_layers(encoder(), None) == ["w0", *last_layers(encoder(), 3)]


def test_held_out_examples_are_never_trained_on():
    data = TrainingSet({"x": np.arange(43), LABELS: np.zeros(43, "int64")}, batch=4)
    trained = [batch["x"] for batch in data.for_training(epochs=5)]
    held_out = np.concatenate([batch["x"] for batch in data.held_out()])
    assert {len(batch) for batch in trained} == {4}
    assert (set(np.concatenate(trained)), set(held_out)) == (set(range(35)), set(range(35, 43)))


def scalar_output():
    model = encoder()
    model.graph.output[0].CopyFrom(float_tensor("hidden", []))
    return model


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"finetune": "some"}, "Write head, all or a number"),
        ({"finetune": "4"}, "at most 3"),
        ({"finetune": "{classes: 2}"}, "labels go from 0 to 1"),
        ({"finetune": "{classes: 1}"}, "classes"),
        ({"finetune": "{batch: 32}"}, "Give at least 64"),
        ({"finetune": "{keep: encoder.onnx/kept}"}, "cannot keep files"),
        ({"finetune": "{batch: 2}", "model": encoder(batch=4)}, "only batches of 4"),
        ({"model": scalar_output()}, "a head does not fit"),
        ({"data": examples(labels=None)}, "has no labels"),
        ({"data": examples(labels=np.zeros(40))}, "one class number for each example"),
        ({"data": examples(labels=np.zeros(39, "int64"))}, "one row for each example"),
        ({"data": examples(labels=np.full(40, -1))}, "out of range"),
    ],
)
def test_a_mistake_is_explained_before_anything_is_installed(tmp_path, mistake, complaint):
    with pytest.raises(InputError, match=complaint):
        prepare_workload(plan_matrix(write_matrix(tmp_path, **mistake)).workloads[0])


def test_the_default_encoder_is_used_only_for_fine_tuning():
    def modes(*chosen):
        plan = plan_matrix(Options(matrix=ROOT / "matrix.yaml", modes=chosen))
        return {spec.name: plan.modes_of(spec) for spec in plan.workloads}

    assert list(modes()) == ["mlp", "cnn", "transformer"]
    assert modes("finetune") == {"all-MiniLM-L6-v2": ["finetune"]}
    assert modes("inference", "finetune") == modes("inference") | modes("finetune")


@pytest.mark.slow
def test_the_example_fine_tunes_minilm(cli):
    cli.write("matrix.yaml", (ROOT / "examples/finetune.yaml").read_text().replace("../results", "kept"))
    rows = cli("run", "--json", *QUICK).rows(cell="training-cpu@1.19.2")
    assert len(rows) == 6
    assert all(set(row["checks"]) == CHECKS and not any("rose" in note for note in row["notes"]) for row in rows)
    assert {row["outputs"] for row in rows if row["driver"] == "c"} == {"agree"}
