"""Every option and key takes effect, or is refused."""

import pytest

from ortmatrix.plan.plan import Options, plan_binaries
from support import INFERENCE


def test_several_models_threads_and_providers_are_all_used():
    options = Options(models=["a/model.onnx", "b/model.onnx"], sweep={"threads": [1, 2]}, providers=["cpu", "openvino"])
    plan = plan_binaries([INFERENCE], options)
    assert [(each.name, each.model.split("/")[-2]) for each in plan.workloads] == [("model", "a"), ("model-b", "b")]
    assert (plan.sweep, plan.cells[0].provider) == ([(("threads", 1),), (("threads", 2),)], "cpu+openvino")


@pytest.mark.parametrize("twice", [("--budget", "1", "--budget=2"), ("--results", "a", "--results", "b")])
def test_another_option_with_two_values_is_refused(cli, twice):
    assert "contradict each other" in cli("compare", INFERENCE, *twice, status=2).err


def test_an_option_may_be_repeated_with_one_value(cli):
    cli.write("m.yaml", "flavors: [inference]\nproviders: [cpu]")
    assert len(cli("plan", "--matrix", "m.yaml", "--matrix=m.yaml", "--json").json["cells"]) == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("# nothing yet\n", "empty"),
        ("build: {flags: [--include_ops_by_config, ops.config]}", "'ops.config' of --include_ops_by_config does not"),
        ("build: {flags: [--android]}", "Android's SDK"),
        ("build: {architectures: [arm64]}", "arm64"),
    ],
)
def test_a_matrix_that_cannot_do_what_it_says_is_refused(cli, text, words):
    assert words in cli("plan", "--matrix", cli.write("m.yaml", text), status=2).err


@pytest.mark.parametrize("option", ["--inputs", "--python", "--across", "--max-memory"])
def test_an_empty_value_is_refused(cli, option):
    assert f"{option} is empty" in cli("plan", option, "", status=2).err


def test_gpu_is_answered_with_the_gpu_providers(cli):
    said = cli("compare", INFERENCE, "--provider", "gpu", status=2).err
    assert all(name in said for name in ("cuda", "rocm", "migraphx", "webgpu"))
