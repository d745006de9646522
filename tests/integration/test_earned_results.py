"""Real binaries and models on which a green result would not be true."""

import numpy as np
import onnx
import pytest

from models import make_model, node, normal, save, tensor, with_inputs
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.records import Settings
from ortmatrix.report.headline import concluded
from ortmatrix.testing import measure
from ortmatrix.workloads.model_file import open_model
from ortmatrix.workloads.precision import precision_of
from support import INFERENCE, QUICK, run_in
from truths import SESSION, altered_wheel

# The name of a model's output says which of its steps go wrong.
FAULTY = """

def _faulty(run):
    def faulty(self, names, *arguments):
        outputs, self.steps = run(self, names, *arguments), getattr(self, "steps", 0) + 1
        wrong = {"from_third": self.steps >= 3, "only_150th": self.steps == 150}
        return [-each if wrong.get(name) else each for name, each in zip(names or ["y"] * len(outputs), outputs)]
    return faulty

Session.run = _faulty(Session.run)
"""


def compare(folder, binaries, *models, budget=0.01, **options):
    settings = Settings(budget=budget, awaited=["differ"], full_budget=True)
    plan = plan_binaries(binaries, Options(models=list(map(str, models)), settings=settings, **options))
    return run(plan, RunOptions(folder / "results"))


def product(folder, name, *nodes, size=8, output="y"):
    nodes = [node("MatMul", ["x", "w"], ["p"]), *nodes]
    weights = {"w": normal(size, size), "zero": np.float32(0)}
    return save(folder, make_model(nodes, [tensor("x", [size, size])], [tensor(output, None)], weights), f"{name}.onnx")


@pytest.mark.parametrize("fault", ["from_third", "only_150th"])
def test_a_binary_that_goes_wrong_in_later_steps_is_not_steady(tmp_path, fault):
    wheel = altered_wheel(INFERENCE, tmp_path, {SESSION: FAULTY})
    model = product(tmp_path, "m", node("Neg", ["p"], [fault]), size=256, output=fault)  # its steps are timed singly
    summary = compare(tmp_path, [INFERENCE, str(wheel)], model, budget=0.01 if fault == "from_third" else 8)
    assert [(row.steady, row.outputs) for row in summary.results] == [(True, None), (False, "differ")]
    summary = concluded(summary)
    assert "is not steady" in summary.headline and summary.gates[0].outcome == "fail"


@pytest.mark.parametrize("driver", ["python", "c"])
def test_a_baseline_whose_second_step_goes_wrong_leads_the_report(cli, driver):
    """Up to 1.18.1, a fused float16 normalization spoils its own weights."""
    nodes = [node("LayerNormalization", ["x", "g", "b"], ["a"]), node("MatMul", ["a", "w"], ["m"])]
    nodes += [node("Add", ["m", "x"], ["r"]), node("LayerNormalization", ["r", "g", "b"], ["y"])]
    weights = {"g": normal(64, dtype="float16"), "b": normal(64, dtype="float16"), "w": normal(64, 64, dtype="float16")}
    named = with_inputs(cli.folder, nodes, {"x": normal(1, 50, 64, dtype="float16")}, weights)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(named[1])), named[1])
    done = cli(
        "compare", "1.18.0", "1.19.2", *named, *QUICK, "--driver", driver, "--fail-on", "differ", "--json", status=5
    )
    assert [(row["steady"], row["outputs"]) for row in done.rows()] == [(False, None), (True, None)]
    assert done.json["headline"].startswith("1.18.0 is not steady")


def test_whether_outputs_repeat_is_seen_and_not_read_from_the_graph(tmp_path):
    noise = node("RandomNormalLike", ["p"], ["n"])
    silent = [noise, node("Mul", ["n", "zero"], ["m"]), node("Add", ["p", "m"], ["y"])]
    row = compare(tmp_path, [INFERENCE], *(product(tmp_path, name, *silent) for name in "ab")).results[1]
    assert (row.steady, row.outputs) == (True, "differ")
    kept = [
        noise,
        node("Greater", ["n", "zero"], ["some"]),
        node("NonZero", ["some"], ["at"]),
        node("Cast", ["at"], ["y"], to=1),
    ]
    row = compare(tmp_path, [INFERENCE] * 2, product(tmp_path, "random", *kept)).results[1]
    assert (row.steady, row.outputs, row.outputs_reason, row.verdict) == (None, None, "'y' is random", None)


def test_outputs_that_are_all_nan_leave_the_gate_unchecked_in_every_report(cli):
    nodes = node("Mul", ["p", "zero"], ["z"]), node("Div", ["z", "z"], ["y"])
    command = (
        "compare",
        INFERENCE,
        INFERENCE,
        "--model",
        product(cli.folder, "m", *nodes),
        *QUICK,
        "--fail-on",
        "differ",
    )
    last = cli(*command, status=6).err.splitlines()[-1]
    assert last.startswith("--fail-on differ: unchecked") and "NaN" in last and "--inputs" in last
    assert "| differ | unchecked |" in cli("report", "--format", "md").out
    assert '""differ"": ""unchecked""' in cli("report", "--format", "csv").out
    cli("report")
    assert ">unchecked</span>" in (cli.folder / "results" / "index.html").read_text()
    with pytest.raises(AssertionError, match="differ: unchecked"):
        measure(*command, "--results", cli.folder)
    assert measure(*command, "--results", cli.folder, "--allow-unchecked").results[1].outputs is None


def test_one_binary_has_a_profile_and_a_misspelt_key_gets_no_time(cli):
    out = cli("compare", INFERENCE, "--workload", "mlp", *QUICK, "--operators").out
    assert "Gemm" in out.partition("Operators: ")[2]
    done = cli("compare", INFERENCE, "--workload", "mlp", "--set", "session.disable_prepaking=0,1", "--json", status=3)
    assert "Did you mean session.disable_prepacking?" in done.rows(mode="inference")[0]["reason"]


def test_the_ort_format_tells_as_much_as_onnx(tmp_path, inference_wheel):
    nodes = [node("QuantizeLinear", ["x", "scale"], ["q"]), node("DequantizeLinear", ["q", "scale"], ["r"])]
    nodes += [node("ArgMax", ["r"], ["best"]), node("Cast", ["best"], ["label"], to=2), node("Shape", ["x"], ["size"])]
    nodes += [node("RandomNormalLike", ["x"], ["noise"]), node("Cast", ["x"], ["half"], to=10)]
    kinds = {"q": 2, "label": 2, "size": 7, "noise": 1, "half": 10}
    outputs = [tensor(name, None, kind) for name, kind in kinds.items()]
    save(tmp_path, make_model(nodes, [tensor("x", ["rows", 8])], outputs, {"scale": np.float32(0.1)}))
    convert = (
        "o = ort.SessionOptions(); o.optimized_model_filepath = 'model.ort'; ort.InferenceSession('model.onnx', o)"
    )
    run_in(inference_wheel, convert, tmp_path)
    plain, converted = (precision_of(open_model(str(tmp_path / name))) for name in ("model.onnx", "model.ort"))
    assert converted == plain and (plain.quantized, plain.labels, plain.random) == (("q",), ("label",), ("noise",))
