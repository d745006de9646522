"""Real changes between published releases."""

import shlex

import numpy as np
import pytest

from models import node, normal, with_inputs
from ortmatrix.pipeline.run import RunOptions
from ortmatrix.plan.plan import Options
from ortmatrix.records import Settings
from ortmatrix.search import bisection, candidates
from support import QUICK


def compare(cli, versions, model, *options, status=0):
    names = [f"onnxruntime=={version}" for version in versions.split()]
    return cli("compare", *names, *model, *options, "--json", status=status).rows()


def lrn(folder):
    return with_inputs(
        folder, [node("Relu", ["x"], ["r"]), node("LRN", ["r"], ["y"], size=3)], {"x": normal(1, 32, 32, 32)}
    )


def average_pool(folder):
    pool = node("AveragePool", ["r"], ["p"], "pool", kernel_shape=[5, 1], auto_pad="SAME_LOWER", count_include_pad=1)
    nodes = [node("Abs", ["x"], ["r"]), pool, node("Neg", ["p"], ["y"])]
    return with_inputs(folder, nodes, {"x": np.arange(1, 9, dtype="float32").reshape(1, 1, 8, 1)}, opset=19)


def skip_norm(folder):
    norm = node("SkipSimplifiedLayerNormalization", ["x", "skip", "scale"], ["y"], domain="com.microsoft", epsilon=1e-5)
    halves = {name: normal(1, 2, 16, dtype="float16") for name in ("x", "skip")}
    return with_inputs(folder, [norm], halves, {"scale": np.ones(16, "float16")})


def test_a_slowdown_is_laid_at_its_operator(cli):
    _, row = compare(cli, "1.20.0 1.21.0", lrn(cli.folder), "--operators", "--budget", "2")
    assert (row["verdict"], row["operators"][0]["op"]) == ("slower", "LRN")
    assert row["operators"][0]["added_seconds"] > 0


@pytest.mark.parametrize(("positive", "verdict"), [(True, "slower"), (False, "faster")])
def test_one_model_is_slower_or_faster_by_its_inputs(cli, positive, verdict):
    x = normal(100_000)
    model = with_inputs(cli.folder, [node("Selu", ["x"], ["y"])], {"x": abs(x) + 0.1 if positive else x})
    assert compare(cli, "1.20.0 1.21.0", model, "--budget", "2")[1]["verdict"] == verdict


def test_a_difference_is_traced_to_its_node_and_gets_no_verdict(cli):
    _, row = compare(cli, "1.20.1 1.21.0", average_pool(cli.folder), *QUICK, "--fail-on", "differ", status=5)
    assert (row["outputs"], row["verdict"]) == ("differ", None)
    found = row["divergence"]
    assert (found["first_node"], found["first_op"], found["without_optimizations"]) == ("pool", "AveragePool", "differ")
    assert found["difference"] > 0.1


def test_a_dropped_nan_is_a_difference_and_a_kept_one_is_not(cli):
    arrays = {"x": np.array([np.nan, 1, 2, 3] * 8, "float32"), "z": np.array([0, np.nan, 0, 0] * 8, "float32")}
    rows = compare(
        cli, "1.19.2 1.18.0 1.21.0", with_inputs(cli.folder, [node("Max", ["x", "z"], ["y"])], arrays), *QUICK
    )
    assert [row["outputs"] for row in rows] == [None, "differ", "agree"]


def test_when_the_first_binary_fails_the_others_are_still_compared(cli):
    broken, baseline, other = compare(cli, "1.20.0 1.19.2 1.20.1", skip_norm(cli.folder), *QUICK, status=1)
    assert broken["status"] == "failed" and "Missing Input" in broken["reason"]
    assert (baseline["verdict"], other["baseline"], other["outputs"]) == ("baseline", "onnxruntime==1.19.2", "agree")


@pytest.mark.parametrize(
    ("model", "ends", "expected"),
    [
        (lrn, ("1.20.0", "1.21.0"), ("slower", "1.20.1", "1.21.0")),
        (average_pool, ("1.19.2", "v1.21.0"), ("differs", "1.20.1", "1.21.0")),
        (skip_norm, ("1.21.0", "1.20.0"), ("fails", "1.20.1", "1.20.0")),
        (average_pool, ("1.19.2", "1.20.0", "--threshold", "900"), (None, None, None)),
    ],
)
def test_bisect(cli, model, ends, expected):
    budget = "2" if model is lrn else "0.2"
    found = cli("bisect", *ends, *model(cli.folder), "--budget", budget, "--json").json
    assert (found["symptom"], found["last_good"], found["first_bad"]) == expected
    assert [path.name for path in (cli.folder / "results").iterdir()] == ["bisect"]


def test_bisects_block_for_a_bug_report_is_public_and_its_command_works(cli):
    private = cli.folder / "Acme secrets"
    private.mkdir()
    _, model, _, inputs = skip_norm(private)
    model, inputs = model.rename(private / "acme.onnx"), inputs.rename(private / "acme.npz")
    found = cli("bisect", "1.19.2", "1.20.0", "--model", model, "--inputs", inputs, *QUICK, "--json").json
    block = found["markdown"]
    assert "Missing Input" in block and "Python: 3.11" in block
    assert "acme" not in block.lower() and str(cli.folder) not in block
    model.rename(cli.folder / "model.onnx")
    inputs.rename(cli.folder / "inputs.npz")
    again = cli(*shlex.split(block.splitlines()[-1])[1:], "--json").json
    assert (again["symptom"], again["last_good"], again["first_bad"]) == ("fails", "1.19.2", "1.20.0")


def test_bisect_skips_a_release_that_cannot_be_installed(tmp_path, monkeypatch):
    # 1.20.2 is a real tag that has no CPU wheel.
    monkeypatch.setattr(candidates, "published_versions", lambda *_: ["1.20.1", "1.20.2"])
    _, model, _, inputs = average_pool(tmp_path)
    options = Options(models=[str(model)], inputs=str(inputs), settings=Settings(budget=0.2))
    found = bisection.bisect(candidates.releases("1.20.0", "1.21.0", options), None, RunOptions(tmp_path / "results"))
    assert (found.last_good, found.first_bad, found.skipped) == ("1.20.1", "1.21.0", ["1.20.2"])
