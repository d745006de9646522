"""Which GPU a worker gets, what can run on it, and what is seen of it. The GPUs are stand-ins; nothing is timed."""

import struct
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest

from ortmatrix.analysis.gates import judge
from ortmatrix.analysis.summary import summarize
from ortmatrix.binaries import cuda, device_fit
from ortmatrix.binaries.device_code import cuda_architectures, ptx_needs
from ortmatrix.errors import Skipped
from ortmatrix.launch.launcher import Launch
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.timing.gpu_watch import GpuWatch
from ortmatrix.plan.builds.local_gpu import fitted, refuse_what_would_not_run
from ortmatrix.plan.builds.recipe import Recipe, Source
from ortmatrix.plan.matrix.sections import BuildSection
from ortmatrix.records import Row, SetRecord
from ortmatrix.report.findings import findings
from ortmatrix.report.tables.speed import metrics
from ortmatrix.store.reader import read_run
from ortmatrix.system import amd, engine, gpus, nvidia
from ortmatrix.system.gpu import Activity, Gpu
from ortmatrix.targets.releases import by_version, published_requirement
from ortmatrix.targets.toolkits import TOOLKITS
from synthetic_runs import Night, write_records


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    monkeypatch.setattr(gpus, "find", gpus.find.__wrapped__)
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"):
        monkeypatch.delenv(name, raising=False)


def card(capability, driver=(12, 4)):
    return Gpu("card", f"sm_{capability}", "GPU-aa", "GPU-aa", "550", driver)


@pytest.fixture
def use(monkeypatch):
    return lambda gpu: monkeypatch.setattr(gpus, "find", lambda _: [gpu] if gpu else [])


@pytest.fixture
def nvml(monkeypatch):
    """Three GPUs, whose handles are their UUIDs. The last is split with MIG."""

    def lookup(table):
        def answer(*key):
            if key not in table:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return table[key]

        return answer

    answers = {
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetHandleByIndex": ["GPU-aa", "GPU-bb", "GPU-cc"].__getitem__,
        **dict.fromkeys(["nvmlDeviceGetHandleByUUID", "nvmlDeviceGetUUID", "nvmlDeviceGetName"], str),
        "nvmlDeviceGetCudaComputeCapability": {"GPU-aa": (7, 0), "GPU-bb": (12, 0), "GPU-cc": (8, 0)}.get,
        "nvmlSystemGetCudaDriverVersion": lambda: 12080,
        "nvmlSystemGetDriverVersion": lambda: "570.1",
        "nvmlDeviceGetMaxMigDeviceCount": lookup({("GPU-cc",): 7}),
        "nvmlDeviceGetMigDeviceHandleByIndex": lookup({("GPU-cc", 1): "MIG-11", ("GPU-cc", 4): "MIG-44"}),
        "nvmlDeviceGetComputeRunningProcesses": lookup({("GPU-aa",): [SimpleNamespace(pid=7, usedGpuMemory=None)]}),
        "nvmlDeviceGetCurrentClocksThrottleReasons": lookup(
            {("GPU-aa",): pynvml.nvmlClocksEventReasonGpuIdle | pynvml.nvmlClocksEventReasonSwThermalSlowdown}
        ),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.setattr(nvidia, "library", lambda: pynvml)


@pytest.mark.parametrize(
    ("visible", "chosen"),
    [
        *[(None, "GPU-aa"), ("1,0", "GPU-bb"), ("GPU-b", "GPU-bb"), ("2", "MIG-11"), ("MIG-44", "MIG-44")],
        *[("", None), ("-1", None), ("9,0", None), ("GPU-", None)],
    ],
)
def test_a_worker_gets_only_the_nvidia_gpu_that_is_recorded(nvml, monkeypatch, visible, chosen):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpus.names("nvidia")[:1] == ([chosen] if chosen else [])
    assert gpus.environment("nvidia", False) == ({"CUDA_VISIBLE_DEVICES": chosen} if chosen else {})


def test_nvml_gives_the_driver_and_leaves_out_what_it_cannot_tell(nvml):
    first, second, sliced, _ = gpus.find("nvidia")
    assert (second.capability, second.driver, second.cuda) == (120, "570.1", (12, 8))
    assert (nvidia.activity(first), nvidia.activity(sliced)) == (([(7, None)], ["heat"]), ([], []))


@pytest.fixture
def topology(tmp_path, monkeypatch):
    nodes = {0: (0, 0), 2: (90010, 0xAB), 3: (110000, 0), 10: (90402, 0xCD), 11: (90402, 0xCD)}
    for number, (target, uuid) in nodes.items():
        facts = f"gfx_target_version {target}\nunique_id {uuid}\ndrm_render_minor {128 + number}\nlocation_id 49672\n"
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "properties").write_text(facts)
    monkeypatch.setattr(amd, "COMPUTE", tmp_path)
    monkeypatch.setattr(amd, "TOPOLOGY", tmp_path)


@pytest.mark.parametrize(
    ("variables", "architecture", "node", "on_the_host"),
    [
        ({}, "gfx90a", 130, "GPU-00000000000000ab"),
        ({"CUDA": "1"}, "gfx1100", 131, "1"),
        ({"ROCR": "3,1", "HIP": "0", "CUDA": "1"}, "gfx942", 139, "3"),
        ({"ROCR": "1,GPU-00000000000000AB", "HIP": "1"}, "gfx90a", 130, "GPU-00000000000000ab"),
    ],
)
def test_a_worker_gets_only_the_amd_gpu_that_is_recorded(
    topology, monkeypatch, variables, architecture, node, on_the_host
):
    for name, value in variables.items():
        monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
    assert gpus.chosen("amd").architecture == architecture
    assert [each.rpartition(":")[2] for each in engine.gpu_access("amd")["devices"][1:]] == [f"/dev/dri/renderD{node}"]
    for in_container, visible in ((False, on_the_host), (True, "0")):
        given = gpus.environment("amd", in_container)
        assert (given["ROCR_VISIBLE_DEVICES"], given["HIP_VISIBLE_DEVICES"]) == (visible, "0")


AMDSMI = """
AmdSmiException = OSError
amdsmi_init = list
amdsmi_get_processor_handle_from_bdf = {"0000:c2:01.0": "handle"}.__getitem__
amdsmi_get_gpu_process_list = lambda _: [{"pid": pid, "memory_usage": {"vram_mem": pid}} for pid in (0, 5)]
amdsmi_get_gpu_metrics_info = lambda _: {"throttle_status": "N/A"}
"""


@pytest.mark.parametrize(("binding", "processes"), [(AMDSMI, [(5, 5)]), ("print('no library'); {}[0]", [])])
def test_amdsmi_is_that_of_the_installed_rocm(topology, tmp_path, monkeypatch, capsys, binding, processes):
    (tmp_path / "share/amd_smi/amdsmi").mkdir(parents=True)
    (tmp_path / "share/amd_smi/amdsmi/__init__.py").write_text(binding)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setattr(amd, "library", amd.library.__wrapped__)
    assert gpus.activity("amd") == (processes, []) and not capsys.readouterr().out


@pytest.mark.parametrize("selinux", [False, True])
def test_under_selinux_a_container_reads_its_mounts_without_relabelling_them(tmp_path, monkeypatch, selinux):
    containers = SimpleNamespace(create=lambda _, **options: SimpleNamespace(start=list, **options))
    monkeypatch.setattr(engine, "client", lambda: SimpleNamespace(containers=containers))
    monkeypatch.setattr(engine, "_has", lambda name: selinux and name == "selinux")
    made = engine.start_container("image", ["true"], tmp_path, {tmp_path: "/source"}, {})
    assert made.security_opt == ["no-new-privileges", *["label=disable"] * selinux]


def test_a_fatbin_tells_its_ptx_and_what_serves_one_architecture_alone():
    entries = [(2, 8, 1, 80, 0x11), (1, 2, 8, 80, 0x11), (2, 8, 1, 90, 0x108011), (1, 7, 8, 120, 0x8011)]
    body = b"".join(struct.pack("<H2xIQ8xHHI8xQ16x", kind, 64, 0, *rest) for kind, *rest in entries)
    data = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body
    assert cuda_architectures(data, 0, len(data)) == ["sm_80", "sm_90a", "compute_120"]
    assert ptx_needs(data, 0, len(data)) == {"compute_80": (12, 2), "compute_120": (12, 8)}


@pytest.mark.parametrize(
    ("code", "ptx", "gpu", "outcome"),
    [
        (["sm_80"], {}, 86, False),
        (["sm_90a"], {}, 90, False),
        ([], {}, 90, False),
        (["sm_80"], {"compute_80": (12, 2)}, 90, True),
        (
            ["sm_80"],
            {"compute_80": (12, 8)},
            90,
            r"PTX of CUDA 12.8.*driver 550 goes up to CUDA 12.4",
        ),
        (["sm_80"], {"compute_80": (12, 2)}, 75, r"architectures: \[75]"),
        (["sm_89", "sm_90a", "sm_120a"], {"compute_90a": (12, 2)}, 100, r"no PTX.*architectures: \[100]"),
        (["sm_120a"], {}, 121, "no PTX"),
    ],
)
def test_only_ptx_that_the_driver_knows_serves_another_gpu(code, ptx, gpu, outcome):
    with pytest.raises(Skipped, match=outcome) if isinstance(outcome, str) else nullcontext():
        assert device_fit.needs_ptx(code, ptx, card(gpu)) is outcome


def test_an_amd_gpu_that_the_binary_has_no_code_for_is_refused():
    with pytest.raises(Skipped, match=r"architectures: \[gfx942]"):
        device_fit.refuse_other_amd_code(["gfx90a"], Gpu("card", "gfx942"))


@pytest.mark.parametrize(
    ("major", "gpu", "refusal"),
    [(12, card(70, (12, 0)), None), (13, card(80), "580 or later, use a wheel"), (13, card(70, (13, 0)), "dropped")],
)
def test_a_cuda_needs_a_driver_of_its_major_version_and_a_gpu_that_it_has_kept(major, gpu, refusal):
    with pytest.raises(Skipped, match=refusal) if refusal else nullcontext():
        assert device_fit.refuse_cuda(major, gpu) is None


@pytest.mark.parametrize(
    ("gpu", "image", "tensorrt", "oldest"),
    [
        (None, "13.0", "cuda13", "75"),
        (card(90, (13, 0)), "13.0", "cuda13", "75"),
        (card(90), "12.8", "cuda12", "75"),
        (card(70, (13, 0)), "12.8", "cuda12", "70"),
    ],
)
def test_a_build_gets_an_image_that_this_machine_can_run(use, gpu, image, tensorrt, oldest):
    use(gpu)
    toolkit = fitted(TOOLKITS["tensorrt"], "1.30.0")
    found = [by_version(table, "1.30.0") for table in (toolkit.base_images, toolkit.packages, toolkit.architectures)]
    assert f"cuda:{image}" in found[0] and tensorrt in found[1] and found[2][0] == oldest
    assert fitted(TOOLKITS["migraphx"], "1.30.0") is TOOLKITS["migraphx"]


@pytest.mark.parametrize(
    ("provider", "gpu", "refusal"), [("cuda", card(80, (11, 4)), "525"), ("tensorrt", card(70), "has dropped")]
)
def test_a_build_that_could_not_run_here_is_refused_unless_it_names_its_image(use, provider, gpu, refusal):
    use(gpu)
    recipe = Recipe("inference", provider, "1.22.0", Source("git"), BuildSection())
    with pytest.raises(Skipped, match=refusal):
        refuse_what_would_not_run(recipe)
    refuse_what_would_not_run(replace(recipe, options=BuildSection(base_image=recipe.base_image)))


@pytest.mark.parametrize(
    ("release", "gpu", "library"), [("1.19.2", 70, "10.4.0"), ("1.19.2", 120, "10.16.1.11"), ("1.22.0", 70, None)]
)
def test_a_wheel_gets_a_tensorrt_that_has_its_gpu(use, monkeypatch, release, gpu, library):
    use(card(gpu))
    needs = {"for cuda": ["libcudart.so.12"], "for tensorrt": ["libcudart.so.12", "libnvinfer.so.10"]}
    monkeypatch.setattr(cuda, "native_facts", lambda path: SimpleNamespace(needs=needs.get(path), version=release))
    libraries = {"cuda": "for cuda", "tensorrt": "for tensorrt"}
    wheel = SimpleNamespace(image=None, installed=None, library="main", provider_libraries=libraries)
    assert published_requirement("inference", "tensorrt", release) == f"onnxruntime-gpu=={release}"
    assert cuda.tensorrt_requirement(wheel, "cuda") is None
    with nullcontext() if library else pytest.raises(Skipped, match="--provider cuda"):
        assert cuda.tensorrt_requirement(wheel, "tensorrt") == f"tensorrt-cu12-libs=={library}"


@pytest.mark.parametrize(
    ("image", "before", "arrivals", "sizes", "shared"),
    [
        ("image", [], [[(501, 10)], [(502, 20)]], [10, 20], False),  # the driver knows them by other ids
        ("image", [(9, 99)], [[(501, 10)], [(502, 20)]], [10, 20], True),
        ("image", [], [[(501, 10), (9, 99)], [(502, 20)]], [None, None], True),
        (None, [], [[(1, 10), (9, 99)], [(2, 20)]], [10, 20], True),
        (None, [], [[(1, None)], [(2, None)]], [None, None], False),
        (None, [], [[], []], [None, None], False),
    ],
)
def test_gpu_memory_is_a_workers_own_or_unknown(monkeypatch, image, before, arrivals, sizes, shared):
    now = Activity(list(before), ["heat"])
    monkeypatch.setattr(gpus, "activity", lambda _: now)
    watch, row = GpuWatch("nvidia"), Row(cell="c", workload="w", mode="inference", provider="cuda", driver="c")
    sides = [Measurement(row.model_copy(), None, None, launch=Launch([], {}, image)) for _ in arrivals]
    for pid, (side, arriving) in enumerate(zip(sides, arrivals, strict=True), start=1):
        now.processes.extend(arriving)
        watch.add(side, pid)
    watch.look()
    assert [watch.memory(side) for side in sides] == sizes
    assert all((side.row.gpu_shared, side.row.gpu_throttled) == (shared, ["heat"]) for side in sides)


@pytest.mark.parametrize(("sizes", "outcome"), [((None, None), "pass"), ((None, 4e8), "pass"), ((3e8, 4e8), "fail")])
def test_gpu_memory_is_shown_and_gated_where_it_is_known(tmp_path, sizes, outcome):
    cells = "inference-cpu@1.21.0", "training-cpu@1.21.0"
    lines = list(Night(0, cells, ("mlp",), ("inference",), reference=None).lines())
    for process in (each for line in lines if isinstance(line, SetRecord) for each in line.processes):
        size = sizes[cells.index(process.cell)]
        process.gpu_memory_bytes, process.reserved_bytes = size and int(size), process.memory_bytes
    lines[-2].rows[1].gpu_shared, lines[-2].rows[1].gpu_throttled = True, ["heat"]
    summary = summarize(read_run(write_records(tmp_path / "run", lines)))
    assert judge(summary, ["memory"])[0].outcome == outcome
    assert ("GPU memory" in metrics(summary).header) == any(sizes)
    said = " ".join(each.text for each in findings(summary))
    assert "The GPU was throttled (heat) during mlp" in said and "Another process was using the GPU" in said
