"""Providers beyond the CPU's that run without a GPU."""

import json
import uuid
from dataclasses import replace

import psutil
import pytest

from models import make_model, node, normal, save, tensor
from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import Failed, Skipped
from ortmatrix.launch.launcher import prepare_launch
from ortmatrix.measure.check import check
from ortmatrix.measure.files.engines import prepare_engines
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios import scenario_of
from ortmatrix.measure.timing.operators import profile
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Row, Settings
from ortmatrix.system import gpus, machine
from ortmatrix.system.devices import choose_device
from ortmatrix.targets.hardware import VULKAN
from ortmatrix.targets.providers import PROVIDERS
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.workload import prepare_workload
from support import INFERENCE, QUICK, TRAINING, needs

NEWEST, PLUGIN = "onnxruntime==1.32.0", "onnxruntime-ep-webgpu==0.4.0"
OPENVINO = "onnxruntime-openvino==1.24.1"
WEBGPU = ("--plugin", PLUGIN, "--provider", "cpu", "--provider", "webgpu")


def two_products(folder, *more, **inputs):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("MatMul", ["h", "w"], ["y"]), *more]
    outputs = [tensor(name, None) for name in ("y", *(each.output[0] for each in more))]
    taken = [tensor("x", [32, 128]), *(tensor(name, shape) for name, shape in inputs.items())]
    return "--model", save(folder, make_model(nodes, taken, outputs, {"w": normal(128, 128)}))


@pytest.fixture
def swiftshader():
    if gpus.find("vulkan"):
        pytest.skip("about machines without a GPU")
    try:
        choose_device(VULKAN, allow_software=True)
    except Skipped:
        needs(False, "SwiftShader")


def test_webgpu_runs_through_both_drivers_and_its_early_return_is_caught(cli, swiftshader):
    drivers = ("--driver", "python", "--driver", "c")
    done = cli("compare", NEWEST, *WEBGPU, "--software-gpu", *two_products(cli.folder), *drivers, *QUICK, "--json")
    (cell,) = done.json["cells"]
    assert (
        cell["plugins"][0]["providers"] == ["WebGpuExecutionProvider"]
        and cell["size"]["provider_bytes"]["webgpu"] > 1e7
    )
    for driver in ("python", "c"):
        row = done.row(provider="webgpu", driver=driver)
        assert (row["baseline"], row["baseline_provider"], row["baseline_driver"]) == (NEWEST, "cpu", driver)
        assert (row["outputs"], row["provider_share"], row["fallback_operators"]) == ("agree", 1, [])
        assert row["device"] == {"name": "SwiftShader", "kind": "software", "driver": None}
        assert row["clock"]["copies"] and row["clock"]["step_seconds"] < row["clock"]["wall_seconds"]
    assert done.row(provider="cpu", driver="c")["device"]["kind"] == "cpu"

    for format, label in {"md": "software device", "csv": "software", "bmf": "software-SwiftShader"}.items():
        lines = [
            line
            for line in cli("report", "--format", format).out.splitlines()
            if "/webgpu/" in line or ",webgpu," in line or " on webgpu" in line
        ]
        assert lines and all(label in line for line in lines)
    cli("report")
    for page in ("index.html", "dashboard/history.html"):
        text = (cli.folder / "results" / page).read_text()
        assert text.count("SwiftShader, a software device") >= 2 and "GPU (" not in text


def test_no_row_is_timed_on_a_software_device_unasked(cli, swiftshader):
    cli.env["VK_ICD_FILENAMES"] = choose_device(VULKAN, allow_software=True).environment["VK_ICD_FILENAMES"]
    done = cli("compare", NEWEST, *WEBGPU, *two_products(cli.folder), *QUICK, "--fail-on", "features", "--json")
    row = done.row(provider="webgpu")
    assert (row["status"], row["seconds_per_step"]) == ("skipped", None) and "--software-gpu" in row["reason"]


def test_doctor_tests_a_provider_and_prints_a_block(cli):
    done = cli("doctor", "--provider", "openvino", "--json").json
    checks = {each["name"]: each["status"] for each in done["checks"]}
    assert (checks["load"], checks["outputs"], checks["training"]) == ("ok", "ok", "not run")
    assert "1.24.1" in done["block"] and not (cli.folder / "results").exists()


def test_doctor_tests_no_software_device_unasked(cli, swiftshader):
    assert "--software-gpu" in cli("doctor", "--provider", "webgpu", status=4).err


@pytest.mark.slow
def test_doctor_names_a_plugin_and_its_software_device(cli, swiftshader):
    done = cli("doctor", "--provider", "webgpu", "--software-gpu", "--json").json
    checks = {each["name"]: each["status"] for each in done["checks"]}
    assert checks == {"load": "ok", "outputs": "ok", "clock": "ok", "training": "not run"}
    assert "device: SwiftShader, a software device" in done["block"] and f"plugin {PLUGIN}" in done["block"]


def test_doctor_takes_a_training_step_where_the_binary_has_one(cli):
    assert "the weights change, and the loss goes from" in cli("doctor", "--provider", "cpu", TRAINING).out


def test_a_binary_that_takes_no_plugin_says_so_and_still_runs_on_the_cpu(cli):
    rows = cli("compare", INFERENCE, *WEBGPU, *two_products(cli.folder), *QUICK, "--json").rows()
    assert [row["status"] for row in rows] == ["ok", "unsupported"]
    assert "only versions >=1.23 take plugins" in rows[1]["reason"]


def test_a_library_that_is_no_plugin_is_refused_and_no_binary_is_blamed(cli, inference_wheel):
    refused = cli("inspect", NEWEST, "--plugin", inference_wheel.library, status=2)
    assert "nothing in it exports CreateEpFactories" in refused.err


@pytest.mark.parametrize("driver", ["python", "c"])
def test_a_provider_without_an_entry_is_driven_by_its_own_name(cli, driver):
    """Azure's has no kernels, so the session starts and every node falls back."""
    options = ("--provider", "AzureExecutionProvider", "--driver", driver, *two_products(cli.folder), *QUICK, "--json")
    row = cli("compare", NEWEST, *options, status=1).row()
    assert (row["provider"], row["reason"]) == ("azure", "no node ran on azure: the whole model fell back to the CPU")


def test_a_name_that_no_binary_reports_exits_2_and_stores_no_run(cli):
    assert "azure" in cli("compare", NEWEST, "--provider", "qnn", "--workload", "mlp", status=2).err
    assert list(cli.folder.glob("results/*")) == []


def test_a_matrix_names_a_plugin_and_csharp_says_that_it_cannot(cli):
    cell = {"id": "web", "binary": NEWEST, "provider": "webgpu", "plugin": PLUGIN}
    cli.write("matrix.yaml", json.dumps({"flavors": [], "include": [cell], "drivers": "csharp", "modes": "inference"}))
    row = cli("run", "--workload", "mlp", "--no-dashboard", "--json", status=3).row()
    assert row["status"] == "unsupported" and row["reason"].startswith("the csharp driver does not take webgpu")


def test_openvino_runs_through_both_drivers_and_names_what_fell_back(cli):
    model = two_products(cli.folder, node("Det", ["square"], ["determinant"]), square=[3, 3])
    options = ("--provider", "cpu,openvino", "--driver", "python,c", *model, *QUICK, "--json")
    done = cli("compare", OPENVINO, *options)
    loaded = {file["name"] for file in done.json["cells"][0]["size"]["files"] if file["loaded"]}
    assert "libopenvino_intel_cpu_plugin.so" in loaded
    for row in (done.row(provider="openvino", driver=driver) for driver in ("python", "c")):
        assert (row["baseline_provider"], row["outputs"], row["device"]["kind"]) == ("cpu", "agree", "cpu")
        assert row["fallback_operators"] == ["Det"] and 0 < row["provider_share"] < 1


@pytest.mark.parametrize("threads", [1, 2])
def test_openvino_works_on_as_many_threads_as_it_is_given(threads):
    needs(len(machine.cores()) >= threads, "two cores")
    workload, provider = prepare_workload(WorkloadSpec("cnn")), PROVIDERS["openvino"]
    launch = prepare_launch(obtain(OPENVINO, "3.11"), "python", provider)
    with workspace(Settings()) as launcher, launcher.worker(launch) as worker:
        worker.ask(
            Requests.load,
            job=launcher.job(provider, {"threads": threads}, model=workload.model, inputs=workload.inputs),
        )
        before = {each.id: each.user_time for each in psutil.Process(worker.pid).threads()}
        worker.ask(Requests.turn, warm_up=0, samples=500, steps_per_sample=1)
        spent = [each.user_time - before.get(each.id, 0) for each in psutil.Process(worker.pid).threads()]
    assert sum(seconds > 0.05 * max(spent) for seconds in spent) == threads


def as_tensorrt(launch, launcher, workload="mlp", provider=PROVIDERS["cpu"], **more):
    """A row of TensorRT's, with a job that the CPU provider takes."""
    workload = prepare_workload(WorkloadSpec(workload))
    row = Row(cell="c", workload="w", mode="inference", provider="tensorrt", driver="python")
    return Measurement(
        row,
        workload,
        scenario_of(row.mode),
        launch=launch,
        job=launcher.job(provider, model=workload.model, inputs=workload.inputs, **more),
    )


def test_engines_are_built_once_for_each_load_and_outside_the_timeout(inference_wheel):
    launch, binary = prepare_launch(inference_wheel, "python"), uuid.uuid4().hex

    def engines(launch, *workload, tf32=False, **more):
        with workspace(Settings(timeout=1e-6, tf32=tf32)) as launcher:
            measurement = as_tensorrt(launch, launcher, *workload, **more)
            prepare_engines(measurement, [binary], launcher)
        return measurement.job["engines"]["trt_engine_cache_path"], measurement.row.uncached_load_seconds

    with pytest.raises(Failed, match=r"timed out .* while loading"):
        engines(launch)
    patient = replace(launch, compile_seconds=60)
    first = engines(patient)
    assert engines(launch) == first and first[1] > 0  # which would time out if it loaded anything
    others = [engines(patient, "cnn"), engines(patient, tf32=True), engines(patient, provider_options={"a": "b"})]
    assert len({folder for folder, _ in [first, *others]}) == 4


def test_nodes_that_tensorrt_leaves_to_another_provider_are_not_its_own(monkeypatch):
    monkeypatch.setitem(PROVIDERS, "tensorrt", replace(PROVIDERS["tensorrt"], leaves_rest_to="openvino"))
    launch = prepare_launch(obtain(OPENVINO, "3.11"), "python", PROVIDERS["openvino"])
    with workspace(Settings()) as launcher:
        measurement = as_tensorrt(launch, launcher, provider=PROVIDERS["openvino"])
        check([measurement], launcher)
        profile([measurement], launcher)
    assert measurement.row.reason == "no node ran on tensorrt: the whole model fell back to openvino"


@pytest.mark.parametrize("driver", ["python", "c"])
@pytest.mark.parametrize(
    ("wheel", "provider", "lacking"),
    [("onnxruntime-gpu==1.19.2", "tensorrt", "tensorrt"), (OPENVINO, "openvino", "cuda")],
)
def test_a_provider_and_the_one_for_the_rest_must_both_start(driver, wheel, provider, lacking):
    launch, workload = prepare_launch(obtain(wheel, "3.11"), driver), prepare_workload(WorkloadSpec("mlp"))
    with workspace(Settings()) as launcher, launcher.worker(launch) as worker:
        both = replace(PROVIDERS[provider], leaves_rest_to="cuda")
        with pytest.raises(Failed, match=f"(?i){lacking}"):
            worker.ask(Requests.load, job=launcher.job(both, model=workload.model, inputs=workload.inputs))
