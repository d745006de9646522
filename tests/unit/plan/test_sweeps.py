"""Settings, sizes and thresholds as people type them."""

import numpy as np
import pytest

from models import classifier, save
from ortmatrix.cli.options import Common, FromMatrix, Measuring, plan_options
from ortmatrix.plan.pairs import Pairing
from ortmatrix.plan.plan import Options, plan_binaries, plan_matrix
from ortmatrix.records import Variant
from support import INFERENCE


def planned(binaries=(INFERENCE,), **typed):
    return plan_binaries(binaries, plan_options(Common(), Measuring(**typed)))


def test_each_combination_is_a_row_and_the_first_is_the_baseline():
    plan = planned(settings=['optimization.skip="A,B",C', "Arena = false", "threads=2"], threads=["1"])
    assert plan.across == "settings"
    assert [dict(each) for each in plan.sweep] == [
        {"threads": threads, "arena": "off", "optimization.skip": skip} for threads in (1, 2) for skip in ("A,B", "C")
    ]


def test_an_option_replaces_the_matrix_s_values_of_one_setting(cli):
    path = cli.write("m.yaml", "settings: {threads: [1, 2], spinning: off, session.Some_Key: 1}")
    plan = plan_matrix(plan_options(Common(), Measuring(threads=["4"]), FromMatrix(path)))
    assert plan.sweep == [(("threads", 4), ("spinning", "off"), ("session.Some_Key", "1"))]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--set", "optimisation=all"], "Did you mean 'optimization'?"),
        (["--set", "optimization=extnded"], "Did you mean 'extended'?"),
        (["--set", "arena"], "lacks a value"),
        (["--set", "a.b=" + ",".join(map(str, range(300)))], "over the limit of 256"),
        (["--threshold", "lod=5"], "Did you mean 'load'?"),
        (["--threshold", "1", "--threshold", "2"], "contradict"),
        (["--across", "model", "--workload", "mlp"], "only one model"),
    ],
)
def test_a_slip_is_refused_with_its_cure(cli, options, words):
    assert words in cli("plan", *options, status=2).err


def test_a_misspelt_setting_of_a_matrix_is_refused_on_its_line(cli):
    path = cli.write("m.yaml", "settings:\n  threads: 2\n  spining: off\n")
    assert ":3: unknown setting 'spining'. Did you mean 'spinning'?" in cli("plan", "--matrix", path, status=2).err


def test_thresholds_have_names_and_decimal_commas():
    settings = plan_options(Common(threshold=["0,5", "load=20,p99=7,5%"])).settings
    assert (settings.threshold, settings.thresholds) == (0.5, {"load": 20, "tail": 7.5})


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["n=1,8"], {"model@n=1": {"n": (1,)}, "model@n=8": {"n": (8,)}}),
        (["x=4,8"], {"model": {"x": (4, 8)}}),
        (["x=1x8,2x8"], {"model@x=1x8": {"x": (1, 8)}, "model@x=2x8": {"x": (2, 8)}}),
        (["x=[1, 8]", "x=2x8"], {"model@x=1x8": {"x": (1, 8)}, "model@x=2x8": {"x": (2, 8)}}),
    ],
)
def test_a_list_of_numbers_is_an_input_s_shape_or_a_dimension_s_sizes(tmp_path, typed, expected):
    plan = planned(model=[str(save(tmp_path, classifier(batch="n")))], shape=typed)
    assert {spec.name: spec.shapes for spec in plan.workloads} == expected


def test_models_are_compared_size_by_size_unless_binaries_are():
    options = Options(models=["hf://a/b/model.onnx", "hf://a/b/int8.onnx"], shapes={"n": [[(1,), (8,)]]})
    plan = plan_binaries([INFERENCE], options)
    assert [[spec.name for spec in each] for each in plan.workload_groups] == [
        ["model@n=1", "int8@n=1"],
        ["model@n=8", "int8@n=8"],
    ]
    assert len(plan_binaries([INFERENCE] * 2, options).workload_groups) == 4


def test_a_provider_s_options_do_not_cost_it_its_cpu_baseline():
    cpu = Variant("c", "w", "inference", "cpu", "python", (("threads", 1),))
    other = cpu._replace(provider="openvino", settings=(("threads", 1), ("provider.precision", "FP16")))
    assert Pairing("provider").baselines([cpu, other]) == {cpu: cpu, other: cpu}


def test_plan_counts_the_rows_and_their_time(cli):
    options = ["plan", "--provider", "cpu", "--threads", "1,2", "--budget", "10"]
    # For each workload and number of threads: two wheels in inference, and one alone in training.
    assert [cli(*options, "--json").json[name] for name in ("rows", "seconds")] == [18, 3 * (20 + 5)]
    assert "18 rows to time, in about 75 s or less." in cli(*options).out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model", "typo.onnx"], "cannot read the model"),
        (["--model", "model.onnx", "--inputs", "typo.npz"], "typo.npz do not exist"),
        (["--model", "model.onnx", "--inputs", "other.npz"], "has no array for the input 'x'"),
        (["--model", "model.onnx", "--shape", "m=1,2"], "the model has no input 'm'"),
        (["--model", "model.onnx", "--shape", "x=2x9"], "The model wants x [n, 8]"),
        (["--model", "hf://model.onnx"], "names no model"),
    ],
)
def test_plan_refuses_what_run_would_and_a_fleet_s_plan_warns(cli, options, words):
    save(cli.folder, classifier(batch="n"))
    np.savez(cli.folder / "other.npz", z=np.zeros(2))
    assert words in cli("plan", *options, status=2).err
    assert words in cli("plan", *options, "--hardware", "cpu").err


def test_plan_takes_a_sound_model_and_one_that_it_would_have_to_download(cli):
    cli("plan", "--model", save(cli.folder, classifier(batch="n")), "--shape", "n=1,2")
    cli("plan", "--model", "hf://a/b/model.onnx", "--shape", "x=1x8")


@pytest.mark.parametrize(
    "command", [["plan", "--only", "inference-cpu"], ["run", "--only", "inference-cpu"], ["compare", INFERENCE]]
)
def test_too_many_rows_are_refused(cli, command):
    values = ",".join(map(str, range(1, 257)))
    options = ["--model", save(cli.folder, classifier(batch="n")), "--shape", f"n={values}", "--set", f"a.b={values}"]
    assert "65,536 rows, over the limit of 10,000" in cli(*command, *options, status=2).err
