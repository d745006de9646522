"""Settings, sizes and models against each other, and the metrics beside the step."""

import numpy as np
import onnx
import psutil
import pytest

from models import make_model, node, normal, save, tensor
from ortmatrix.launch.launcher import prepare_launch
from ortmatrix.measure.timing.operators import read_profile
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Settings
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.model_file import input_names
from ortmatrix.workloads.workload import prepare_workload
from support import INFERENCE, QUICK, run_in

WEIGHTS = normal(1024, 2048)


def dense(weights=WEIGHTS):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Identity", ["h"], ["i"]), node("Relu", ["i"], ["y"])]
    return make_model(nodes, [tensor("x", ["batch", 1024])], [tensor("y", ["batch", 2048])], {"w": weights})


@pytest.mark.parametrize("driver", ["python", "c"])
def test_each_setting_changes_the_session(inference_wheel, tmp_path, driver):
    grown = make_model(
        [node("Expand", ["x", "shape"], ["big"]), node("Identity", ["big"], ["i"]), node("ReduceMax", ["i"], ["y"])],
        [tensor("x", [1])],
        [tensor("y", None)],
        {"shape": np.int64([10**7])},
    )
    workload = prepare_workload(WorkloadSpec("m", str(save(tmp_path, grown)), train=False))

    def seen(launcher, **settings):
        with launcher.worker(prepare_launch(inference_wheel, driver)) as worker:
            files = {"model": workload.model, "inputs": workload.inputs, "profile": worker.folder / "profile"}
            worker.ask(Requests.load, job=launcher.job(settings=settings, **files))
            worker.ask(Requests.turn, warm_up=0, samples=2, steps_per_sample=1)
            process = psutil.Process(worker.pid)
            threads, kept = process.num_threads(), process.memory_info().data
            worker.ask(Requests.close)
            return threads, kept, set(read_profile(list(worker.folder.glob("profile*.json"))))

    with workspace(Settings()) as launcher:
        threads, kept, operators = seen(launcher)
        other = seen(launcher, execution="parallel", inter_threads=3, arena="off", optimization="none")
    assert other[0] == threads + 2
    assert other[1] < kept - 20e6  # the arena keeps the 40 MB that a step needs
    assert other[2] - operators == {"Identity"}


def test_a_sweep_has_a_row_for_each_combination_and_names_the_best(cli):
    sweep = ["--set", "spinning=off,on", "--set", "session.disable_prepakcing=1", "--shape", "batch=1,8"]
    done = cli("compare", INFERENCE, "--model", save(cli.folder, dense()), *sweep, *QUICK, "--json")
    assert done.err.startswith("4 rows to time, in about ")
    assert "does not hold the key session.disable_prepakcing" in done.err and "allow_spinning" not in done.err
    assert [(row["workload"], row["settings"]["spinning"], row["verdict"] == "baseline") for row in done.rows()] == [
        ("model@batch=1", "off", True),
        ("model@batch=1", "on", False),
        ("model@batch=8", "off", True),
        ("model@batch=8", "on", False),
    ]
    assert [each["shapes"]["x"] for each in done.json["workloads"]] == [[1, 1024], [8, 1024]]
    assert done.json["headline"].startswith("On batch=1")
    row = done.rows()[1]
    assert row["baseline_settings"] == row["settings"] | {"spinning": "off"}
    assert row["latency"]["p50"] <= row["latency"]["p90"] and row["metrics"]["memory"]["verdict"] == "same"
    assert WEIGHTS.nbytes < row["metrics"]["memory"]["value"] < row["peak_memory_bytes"] - 25e6
    draws = done.err.splitlines()[-1].partition(": ortmatrix ")[2].split()
    cli(*draws)
    page = (cli.folder / "results" / "index.html").read_text()
    assert "sweep-" in page and not any(f'id="{name}"' in page for name in ("features", "questions", "not-measured"))


def test_a_setting_that_cannot_take_effect_is_unsupported(cli):
    options = ["--workload", "mlp", "--mode", "inference", "--driver", "csharp", "--driver", "c", "--json"]
    done = cli("compare", INFERENCE, "--set", "provider.device_id=0", *options, status=3)
    assert {row["driver"]: (row["status"], row["reason"].partition(".")[0]) for row in done.rows()} == {
        "csharp": ("unsupported", "the csharp driver does not take the setting provider"),
        "c": ("unsupported", "the cpu provider has no options, such as provider"),
    }


def test_models_get_the_same_inputs_and_are_compared_in_everything(cli, inference_wheel):
    save(cli.folder, dense())
    heavy = dense(WEIGHTS * np.float32(1.01))
    heavy.graph.node.append(node("MatMul", ["x", "more"], ["z"]))
    heavy.graph.initializer.append(onnx.numpy_helper.from_array(normal(1024, 8192), "more"))
    heavy.graph.output.append(tensor("z", ["batch", 8192]))
    save(cli.folder, heavy, "heavy.onnx")
    convert = (
        "o = ort.SessionOptions(); o.optimized_model_filepath = 'model.ort'; ort.InferenceSession('model.onnx', o)"
    )
    run_in(inference_wheel, convert, cli.folder)
    assert input_names(str(cli.folder / "model.ort")) == ["x"]
    models = [word for name in ("model.onnx", "model.ort", "heavy.onnx") for word in ("--model", name)]
    done = cli("compare", INFERENCE, *models, "--shape", "x=2,1024", *QUICK, "--json", "--fail-on", "memory", status=5)
    same, other = done.row(workload="model-ort"), done.row(workload="heavy")
    assert (same["baseline_workload"], same["outputs"], same["output_error"]) == ("model", "agree", 0)
    assert (other["outputs"], other["output_error"]) == ("differ", pytest.approx(0.01, rel=1e-3))
    assert other["verdict"] is not None and other["metrics"]["memory"]["verdict"] == "worse"
    assert "--fail-on memory: fail: " in done.err and "1.19.2 on heavy inference: memory" in done.err
    assert done.json["workloads"][2]["model_bytes"] == (cli.folder / "heavy.onnx").stat().st_size
    assert all(words in done.json["headline"] for words in ("heavy", "is 0.01 of their scale", "its file has 41.9 MB"))
