"""Mode ortmodule. Whatever needs PyTorch is slow."""

import shutil

import pytest

from ortmatrix.errors import Failed, InputError
from ortmatrix.measure.scenarios import ortmodule
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.records import Settings
from ortmatrix.targets import companions
from support import INFERENCE, QUICK, ROOT, TRAINING, needs


def test_an_inference_build_is_unsupported_and_gets_no_pytorch_row(cli):
    rows = cli("compare", INFERENCE, "--mode", "ortmodule", "--json", status=3).rows()
    assert [row["workload"] for row in rows] == ["mlp", "cnn", "transformer", "torch-interop"]
    assert {(row["driver"], row["status"]) for row in rows} == {("python", "unsupported")}


def test_without_micromamba_the_rows_are_skipped_with_the_cure(cli, monkeypatch):
    monkeypatch.setattr(companions, "TORCH_PACKAGES", ("one that is in no cache",))
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, *more: None if name == "micromamba" else which(name, *more))
    plan = plan_binaries([TRAINING], Options(modes=["ortmodule"], workloads=["mlp"]))
    rows = run(plan, RunOptions(cli.folder)).results
    assert [(row.driver, row.status) for row in rows] == [("pytorch", "skipped"), ("python", "skipped")]
    assert all("Install micromamba" in row.reason for row in rows)


def test_an_onnx_model_is_refused():
    with pytest.raises(InputError, match="ORTModule trains PyTorch models"):
        plan_binaries([TRAINING], Options(modes=["ortmodule"], models=["model.onnx"]))


@pytest.mark.parametrize("missing", ["ATen", "PythonOp", "PythonOpGrad"])
def test_a_feature_that_did_not_run_in_the_graph_is_a_failure(missing):
    kernels = {op: 1 for op in ("Gemm", "ATen", "PythonOp", "PythonOpGrad") if op != missing}
    assert len(ortmodule.evidence(kernels, must_call_back=False)) == 2
    with pytest.raises(Failed, match=missing):
        ortmodule.evidence(kernels, must_call_back=True)


@pytest.fixture
def toolchain():
    needs(shutil.which("micromamba") and shutil.which("g++"), "micromamba and g++")


@pytest.mark.slow
@pytest.mark.parametrize("workload", ["mlp", "cnn", "transformer", "torch-interop"])
def test_ortmodule_gives_pytorchs_losses(cli, toolchain, workload):
    done = cli("compare", TRAINING, "--mode", "ortmodule", "--workload", workload, "--json", *QUICK)
    alone, wrapped = done.row(driver="pytorch"), done.row(driver="python")
    assert alone["verdict"] == "baseline"
    assert (wrapped["baseline_driver"], wrapped["outputs"]) == ("pytorch", "agree")
    assert wrapped["time_ratio"] and wrapped["verdict"] != "baseline"
    calls_back = {"cnn": {"aten_fallback"}, "torch-interop": {"aten_fallback", "custom_autograd"}}
    assert set(wrapped["checks"]) == {"graph", *calls_back.get(workload, ())}


@pytest.mark.slow
@pytest.mark.parametrize(("policy", "reason"), [(None, "export"), ("FALLBACK_UNSUPPORTED_ONNX_MODEL", "fell back")])
def test_a_fall_back_to_pytorch_is_a_failure_and_never_a_time(tmp_path, toolchain, monkeypatch, policy, reason):
    monkeypatch.setitem(ortmodule.ENVIRONMENT, "ORTMODULE_ONNX_OPSET_VERSION", "1")  # PyTorch cannot export to it
    if policy:  # as if ORTModule ignored that its fall back is turned off
        monkeypatch.setitem(ortmodule.ENVIRONMENT, "ORTMODULE_FALLBACK_POLICY", policy)
    options = Options(modes=["ortmodule"], workloads=["mlp"], settings=Settings(budget=0.2))
    alone, wrapped = run(plan_binaries([TRAINING], options), RunOptions(tmp_path)).results
    assert (alone.status, wrapped.status, wrapped.seconds_per_step) == ("ok", "failed", None)
    assert reason in wrapped.reason


def test_the_example_names_the_model_that_calls_back(cli):
    assert "torch-interop" in cli("plan", "--matrix", ROOT / "examples/ortmodule.yaml").out
