"""The main job, on upstream's published wheels."""

import json
import os
import sys
import zipfile

import pytest

from models import classifier, make_model, node, save, tensor
from ortmatrix.binaries.cuda import cuda_requirements
from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import Failed
from ortmatrix.launch.launcher import prepare_launch
from ortmatrix.measure.check import check
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios import scenario_of
from ortmatrix.measure.timing.operators import profile
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Row, Settings
from ortmatrix.system import gpus
from ortmatrix.targets.flavors import FEATURES
from ortmatrix.targets.providers import PROVIDERS
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.workload import prepare_workload
from support import INFERENCE, QUICK, ROOT, TRAINING, Cli
from truths import slowed_wheel

MLP = ("--workload", "mlp", *QUICK, "--json")
SETTLED = ("--workload", "mlp", "--budget", "2", "--no-dashboard", "--json")
without_a_gpu = pytest.mark.skipif(bool(gpus.find("nvidia")), reason="about machines without a GPU")


@pytest.fixture(scope="module")
def default_run(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("default"))
    return cli, cli("run", *QUICK, "--json")


def cells_of(done):
    return {cell["id"].removesuffix("@1.19.2"): cell for cell in done.json["cells"]}


def present(cell):
    return {name for name, feature in cell["features"].items() if feature["present"]}


def test_all_twelve_cells_appear_and_every_row_has_a_time_or_a_reason(default_run):
    cli, done = default_run
    assert [cell["status"] for cell in done.json["cells"]] == (["ok"] * 2 + ["skipped"] * 2) * 2 + ["skipped"] * 4
    assert len(done.rows()) == 12 * 3 * 2
    for row in done.rows():
        assert (row["status"] == "ok") == (row["seconds_per_step"] is not None) == (row["reason"] is None)
    assert "training-apis-migraphx@1.19.2" in (cli.folder / "results" / "index.html").read_text()


def test_sizes_are_those_of_the_published_files(default_run):
    sizes = {name: cell["size"] for name, cell in cells_of(default_run[1]).items() if cell["size"]}
    assert {
        name: (size["package_bytes"], size["runtime_bytes"], size["library_bytes"]) for name, size in sizes.items()
    } == {
        "inference-cpu": (13_167_809, 17_350_192, 16_313_648),
        "training-cpu": (8_932_358, 21_234_368, None),
        "inference-cuda": (226_175_096, 17_481_328 + 601_785_480 + 14_632, 16_387_440),
        "training-cuda": (299_339_819, 25_535_648 + 810_805_528 + 14_632, None),
    }
    for file in (file for size in sizes.values() for file in size["files"]):
        assert sum(file["sections"].values()) == file["bytes"]


def test_features_are_probed_and_as_the_flavors_promise(default_run):
    cells = cells_of(default_run[1])
    for provider, providers in (("cpu", ["cpu"]), ("cuda", ["cpu", "cuda"])):
        inference, training = cells[f"inference-{provider}"], cells[f"training-{provider}"]
        assert present(inference) == {"inference", "prepacking"}
        assert present(training) == set(FEATURES) - {"legacy_trainer"}
        assert [name for name in inference["providers"] if name != "tensorrt"] == training["providers"] == providers
        assert ("tensorrt" in inference["providers"]) == (provider == "cuda")
        for feature in (*inference["features"].values(), *training["features"].values()):
            assert feature["present"] == feature["expected"] and feature["evidence"]


def test_what_each_provider_holds_is_read_from_the_binary(default_run):
    cells = cells_of(default_run[1])
    inference, training = (cells[f"{name}-cpu"]["kernels"]["cpu"] for name in ("inference", "training"))
    assert "ai.onnx::Relu" in inference["operators"] and "com.microsoft::AdamWOptimizer" not in inference["operators"]
    assert training["operators"] is None and "its Python module lists none" in training["evidence"]
    cpu, cuda = cells["inference-cpu"], cells["inference-cuda"]
    assert cpu["platform"] == {"machine": "x86_64", "os": "linux", "glibc": "2.27", "oldest_system": None}
    assert (cpu["gpu_architectures"], cpu["size"]["provider_bytes"], cpu["size"]["dependency_bytes"]) == ([], {}, 0)
    assert cuda["size"]["provider_bytes"]["cuda"] == 601_785_480 and "sm_80" in cuda["gpu_architectures"]
    assert gpus.find("nvidia") or cuda["kernels"]["cuda"]["operators"] is None


def test_inspect_names_the_operators_that_would_fail(cli):
    nodes = [node("Relu", ["x"], ["r"]), node("GatherBlockQuantized", ["r", "x", "x"], ["y"], domain="com.microsoft")]
    model = save(cli.folder, make_model(nodes, [tensor("x", [2])], [tensor("y", [2])]))
    arguments, newer = ("inspect", INFERENCE, "1.21.0", "--model", model), "com.microsoft::GatherBlockQuantized"
    cells = cli(*arguments, "--json").json["cells"]
    assert [cell["missing_kernels"] for cell in cells] == [{"cpu": [newer]}, {"cpu": []}]
    out = " ".join(cli(*arguments).out.split())
    assert f"{INFERENCE} cpu would fail {newer} 1.21.0 cpu ok" in out


def test_a_training_row_whose_weights_stand_still_fails(tmp_path, monkeypatch):
    """On a user's model, where a loss that does not fall is only a note."""
    monkeypatch.setattr("ortmatrix.measure.scenarios.training.USERS_LEARNING_RATE", 0.0)
    model = str(save(tmp_path, classifier()))
    options = Options(models=[model], modes=["training"], drivers=["python", "c"], settings=Settings(budget=0.2))
    rows = run(plan_binaries([TRAINING], options), RunOptions(tmp_path)).results
    assert [row.reason for row in rows] == ["the weights did not change in 5 training steps on cpu"] * 2


def test_both_flavors_answer_alike_and_training_learns(default_run):
    _, done = default_run
    for workload, batch in (("mlp", 96), ("cnn", 20), ("transformer", 4)):
        row = done.row(cell="training-cpu@1.19.2", workload=workload, mode="inference")
        assert (row["outputs"], row["baseline"]) == ("agree", "inference-cpu@1.19.2")
        assert row["time_ratio"] and row["interval"]
        assert row["samples_per_second"] == pytest.approx(batch / row["seconds_per_step"])
        assert len(row["set_seconds"]) >= 3 and row["load_seconds"] > 0 and row["peak_memory_bytes"] > 1e7
        trained = done.row(cell="training-cpu@1.19.2", workload=workload, mode="training")
        assert trained["verdict"] == "baseline" and trained["losses"][-1] < 0.8 * trained["losses"][0]
        assert done.row(cell="inference-cpu@1.19.2", workload=workload, mode="training")["status"] == "unsupported"


@without_a_gpu
def test_cuda_rows_are_skipped_and_the_wheels_ask_for_their_own_libraries(default_run):
    cells = cells_of(default_run[1])
    assert {row["status"] for row in default_run[1].rows(cell="training-cuda@1.19.2")} == {"skipped"}
    for name, cudnn in (
        ("inference-cuda", "nvidia-cudnn-cu12==9.10.2.21"),
        ("training-cuda", "nvidia-cudnn-cu11==8.*"),
    ):
        assert cudnn in cuda_requirements(cells[name]["size"]["files"][0]["needs"])


@without_a_gpu
@pytest.mark.parametrize("driver", ["python", "c"])
def test_a_session_that_falls_back_to_the_cpu_is_an_error(driver):
    workload, launch = (
        prepare_workload(WorkloadSpec("mlp")),
        prepare_launch(obtain("onnxruntime-gpu==1.19.2", "3.11"), driver),
    )
    with workspace(Settings()) as launcher, launcher.worker(launch) as worker, pytest.raises(Failed, match=r"(?i)cuda"):
        worker.ask(Requests.load, job=launcher.job(PROVIDERS["cuda"], model=workload.model, inputs=workload.inputs))


def test_a_gpu_row_whose_nodes_all_ran_on_the_cpu_fails(inference_wheel):
    workload, launch = prepare_workload(WorkloadSpec("mlp")), prepare_launch(inference_wheel, "python")
    row = Row(cell="c", workload="mlp", mode="inference", provider="cuda", driver="python")
    with workspace(Settings()) as launcher:
        job = launcher.job(model=workload.model, inputs=workload.inputs)
        measurement = Measurement(row, workload, scenario_of(row.mode), launch=launch, job=job)
        check([measurement], launcher)
        profile([measurement], launcher)
    assert (measurement.row.status, measurement.row.reason) == (
        "failed",
        "no node ran on cuda: the whole model fell back to the CPU",
    )


def test_a_provider_that_the_binary_lacks_gets_no_time(cli):
    done = cli("compare", INFERENCE, "--provider", "CUDA", *MLP, status=3)
    assert {(row["status"], row["seconds_per_step"]) for row in done.rows()} == {("unsupported", None)}


def test_inspect_does_not_let_the_smaller_wheel_pass_for_the_smaller_runtime(cli):
    out = " ".join(cli("inspect", INFERENCE, TRAINING, "-v").out.split())
    assert (
        "is 22% larger than that of onnxruntime==1.19.2 (21.2 MB against 17.4 MB), although its package is 32% smaller"
        in out
    )
    assert f"total +{21_234_368 - 17_350_192:,}" in out
    assert "bigger" in cli("inspect", INFERENCE, TRAINING, "--fail-on", "bigger", status=5).err
    cli("inspect", TRAINING, INFERENCE, "--fail-on", "bigger,features")


def test_the_legacy_trainer_is_found_where_it_exists(cli):
    (cell,) = cli("inspect", "onnxruntime-training==1.15.1", "--json").json["cells"]
    assert (cell["flavor"], cell["version"], present(cell)) == ("training", "1.15.1", set(FEATURES))


def test_versions_with_different_checkpoint_formats_train_alike(cli):
    rows = cli("compare", TRAINING, "onnxruntime-training-cpu==1.17.3", "--mode", "training", *MLP).rows()
    assert [row["outputs"] for row in rows] == [None, "agree"]


def test_a_binary_that_is_not_its_flavor_stands_out(cli, inference_wheel):
    cli.write(
        "matrix.yaml", f"flavors: []\ninclude: [{{id: mine, flavor: training, binary: '{inference_wheel.package}'}}]"
    )
    done = cli("run", *MLP[:-1], "--no-dashboard", "--fail-on", "features", "-v", status=5)
    assert "! mine is not what the training flavor promises: it lacks training_ops" in done.out
    assert "MISSING" in done.out


def test_the_c_driver_gives_the_python_drivers_answers(cli):
    done = cli("compare", INFERENCE, TRAINING, "--driver", "python", "--driver", "c", *MLP)
    python, c = (done.row(cell=TRAINING, mode="training", driver=driver) for driver in ("python", "c"))
    assert c["losses"] == python["losses"]
    assert (c["baseline"], c["baseline_driver"], c["outputs"]) == (TRAINING, "python", "agree")
    row = done.row(cell=TRAINING, mode="inference", driver="c")
    assert (row["baseline"], row["baseline_driver"], row["outputs"]) == (INFERENCE, "c", "agree")


def test_a_bare_library_runs_through_c_and_its_baseline_gets_a_c_row(cli, inference_wheel):
    done = cli("compare", INFERENCE, inference_wheel.library, "--mode", "inference", *MLP)
    cell = done.json["cells"][1]
    assert (cell["flavor"], cell["version"], cell["origin"]) == ("inference", "1.19.2", "given")
    assert cell["size"]["runtime_bytes"] == cell["size"]["library_bytes"] == 16_313_648
    assert present(cell) == {"inference", "prepacking"}
    expected = [("python", "python", None), ("c", "c", None), ("c", "c", "agree")]
    assert [(row["driver"], row["baseline_driver"], row["outputs"]) for row in done.rows()] == expected


def test_all_are_set_against_a_baseline_that_runs_only_through_c(cli, inference_wheel):
    done = cli("compare", inference_wheel.library, INFERENCE, "onnxruntime==1.21.0", "--mode", "inference", *MLP)
    assert [row["baseline"] for row in done.rows(driver="c")] == [str(inference_wheel.library)] * 3


def test_a_binary_that_lacks_its_provider_or_has_another_version_stands_out(cli):
    cell = {"id": "mine", "provider": "cuda", "version": "1.21.0", "binary": INFERENCE}
    cli.write("matrix.yaml", json.dumps({"flavors": [], "include": [cell]}))
    done = cli("run", *MLP[:-1], "--no-dashboard", "--fail-on", "features", status=5)
    assert "features: fail: mine lacks the cuda provider" in done.err
    assert "mine is listed as version 1.21.0, but the binary is 1.19.2" in done.out


def test_a_slow_reference_does_not_trip_the_gate(cli):
    slow = slowed_wheel(INFERENCE, 200, cli.folder)
    cli.write("matrix.yaml", f"flavors: inference\nproviders: cpu\nreference: '{slow}'\nmodes: inference")
    done = cli("run", *SETTLED, "--fail-on", "slower,inconclusive", status=6)  # and vouches for nothing
    assert done.row(cell=str(slow))["time_ratio"] > 1.5


def test_a_slowed_copy_is_called_slower_and_trips_the_gate(cli):
    slow = slowed_wheel(INFERENCE, 200, cli.folder)
    cli.write("matrix.yaml", f"flavors: []\ninclude: [{{id: slow, binary: '{slow}'}}, {{id: b, binary: {INFERENCE}}}]\n"
        f"baseline: b\nreference: {TRAINING}\nmodes: inference")  # fmt: skip
    done = cli("run", *SETTLED, "--fail-on", "slower", status=5)
    row = done.row(cell="slow")
    assert (row["verdict"], row["baseline"], row["reference"]) == ("slower", "b", TRAINING)
    assert row["reference_ratio"] > 1.5
    assert row["ended_by"] is None  # beside a reference, a row takes all its time
    assert done.json["planned_comparisons"] == 2


def test_a_built_wheel_runs_its_main_job_in_an_empty_folder(tmp_path):
    from uv import find_uv_bin

    from ortmatrix.system.tools import run_tool

    run_tool([sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], "build the wheel")
    (wheel,) = tmp_path.glob("*.whl")
    assert "ortmatrix/shipped/containers/recipe/compile.py" in zipfile.ZipFile(wheel).namelist()
    run_tool(
        [
            find_uv_bin(),
            "pip",
            "install",
            "--no-deps",
            "--target",
            tmp_path / "site",
            "--python",
            sys.executable,
            wheel,
        ],
        "install it",
    )
    (tmp_path / "empty").mkdir()
    cli = Cli(tmp_path / "empty", {"PYTHONPATH": str(tmp_path / "site")})
    assert str(tmp_path) in run_tool(
        [sys.executable, "-c", "import ortmatrix; print(ortmatrix)"], "import it", env=cli.env
    )
    assert cli("run", "--only", "inference-cpu", *MLP).row(mode="inference")["status"] == "ok"
    assert os.path.exists(cli.folder / "results" / "index.html")


def test_a_release_that_the_index_does_not_have_is_refused(cli):
    cli.write("matrix.yaml", "versions: [7.0.0]")
    assert "matrix.yaml:1: ONNX Runtime 7.0.0 does not exist" in cli("plan", status=2).err


def test_doctor_reports_a_cache_that_is_a_file(cli):
    cli.env["ORTMATRIX_CACHE"] = str(cli.write("cache", ""))
    assert "ORTMATRIX_CACHE" in cli("doctor", status=4).out


def test_doctor_names_the_cure_for_a_missing_engine(cli):
    cli.env["DOCKER_HOST"] = f"unix://{cli.folder}/none.sock"
    checks = {check["name"]: check for check in cli("doctor", "--json").json["checks"]}
    assert checks["Linux"]["ok"] and checks["package index"]["ok"]
    assert not checks["Docker"]["ok"] and "Install Docker" in checks["Docker"]["detail"]
