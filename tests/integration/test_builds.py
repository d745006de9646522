"""Builds in the real engine. A stand-in tree takes the compiler's place, but for the configure test."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from commits import git
from models import node, with_inputs
from ortmatrix.compiling.base_image import base_image
from ortmatrix.compiling.bundle import export_build
from ortmatrix.compiling.compile import Compilation
from ortmatrix.compiling.components import read_components
from ortmatrix.compiling.images import make_image
from ortmatrix.compiling.link_map import linked_sections
from ortmatrix.errors import Skipped
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.records import Settings
from ortmatrix.system import engine as engine_module
from ortmatrix.system import gpus
from ortmatrix.system.index import pip_settings
from ortmatrix.targets.debian_toolkits import DEBIAN_TOOLKITS
from ortmatrix.targets.toolkits import DEBIAN_IMAGE, DEBIAN_SOURCE_SHA256
from support import INFERENCE, QUICK, ROOT, containers_of

pytestmark = pytest.mark.engine
MLP = ("--workload", "mlp", "--mode", "inference", *QUICK, "--no-dashboard", "--json")


def write_matrix(cli, source, more=None, **build):
    build = {"source": source, "dependencies": "system"} | build
    cli.write(
        "matrix.yaml", json.dumps({"flavors": ["inference"], "providers": ["cpu"], "build": build} | (more or {}))
    )


def built(cli, *options, status=0):
    done = cli("build", "--json", *options, status=status)
    return done.json["cells"][0], "Compiling" in done.err


def test_real_source_configures(cli, engine):
    """The training flavor, which has the most flags and patches. The slow tests compile all three."""
    matrix = ROOT / "examples" / "debian-source.yaml"
    (cell,) = cli("build", "--configure-only", "--matrix", matrix, "--only", "training-cpu", "--json").json["cells"]
    assert (cell["id"], cell["status"]) == ("training-cpu@1.21.0", "ok")
    assert "--build" not in cell["build"]["command"] and "sha256:" in cell["build"]["base_digest"]
    assert cell["build"]["source_digest"] == DEBIAN_SOURCE_SHA256


def test_configuring_finds_a_bad_flag(cli, engine):
    write_matrix(cli, "debian", flags=["--enable_nonsense"])
    cell, _ = built(cli, "--configure-only", status=1)
    assert "unrecognized arguments: --enable_nonsense" in cell["reason"] and "under `flags`" in cell["reason"]


def test_a_built_cell_takes_turns_with_a_local_one(cli, stand_in_source, engine):
    write_matrix(cli, {"path": "source"}, {"include": [{"id": "wheel", "binary": INFERENCE}]})
    assert cli("run", "--only", "inference-cpu", *MLP, status=3).json["cells"][0]["status"] == "skipped"
    done = cli("run", "--build", *MLP)
    cell = done.json["cells"][0]
    assert (cell["origin"], cell["size"]["files"][0]["stripped"]) == ("built", True)
    assert cell["build"]["seconds"] > 0 and cell["build"]["image"].startswith("ortmatrix-cpu:")
    row = done.row(cell="wheel", driver="c")
    assert (row["baseline"], row["outputs"]) == (cell["id"], "agree") and row["time_ratio"] > 0
    assert "[10/10]" in next(cli.folder.glob(f"results/*/{cell['log']}")).read_text()
    assert cli("run", "--only", "inference-cpu", *MLP).json["cells"][0]["sha256"] == cell["sha256"]
    assert containers_of(engine, cli) == []


def test_too_little_disk_is_said_before_a_toolkit_is_downloaded(cli, stand_in_source, monkeypatch):
    write_matrix(cli, {"path": "source"}, {"providers": "cuda"})
    recipe = plan_matrix(Options(matrix=cli.folder / "matrix.yaml")).cells[0].recipe
    huge = replace(DEBIAN_TOOLKITS["nvidia"], dockerfile="never-made.Dockerfile", disk_gigabytes=10**9)
    monkeypatch.setitem(DEBIAN_TOOLKITS, "nvidia", huge)
    with pytest.raises(Skipped, match=r"needs about 1000000000 GB in \S+, which has \d+ GB free"):
        Compilation.prepare("cell", recipe, cli.folder)


def test_a_built_cell_that_is_not_timed_is_checked_on_the_cpu(cli, stand_in_source):
    """The stand-in's library has no provider, so its row cannot run, as it could not without a GPU."""
    build = {"source": {"path": "source"}, "dependencies": "system"}
    built = {"id": "built", "flavor": "inference", "provider": "webgpu", "plugin": "onnxruntime-ep-webgpu==0.4.0"}
    arrays = {"x": np.array([np.nan, 1, 2, 3] * 8, "float32"), "z": np.array([0, np.nan, 0, 0] * 8, "float32")}
    model = with_inputs(cli.folder, [node("Max", ["x", "z"], ["y"])], arrays)
    for version, outputs, status in (("1.19.2", "agree", 6), ("1.18.0", "differ", 5)):
        cli.write(
            "matrix.yaml", json.dumps({"flavors": [], "include": [{"binary": version}, built | {"build": build}]})
        )
        done = cli("run", "--build", *model, *QUICK, "--no-dashboard", "--fail-on", "differ", "--json", status=status)
        row = done.row(cell="built")
        assert (row["outputs_on_cpu"], row["seconds_per_step"]) == (outputs, None)


def test_a_local_tree_is_built_again_only_when_something_changed(cli, stand_in_source):
    write_matrix(cli, {"path": "source"})
    first, compiled = built(cli)
    assert compiled
    (stand_in_source / "VERSION_NUMBER").touch()
    assert built(cli) == (first, False)
    (stand_in_source / "uncommitted.cc").write_text("int x;")
    changed, compiled = built(cli)
    assert compiled and changed["build"]["source_digest"] != first["build"]["source_digest"]
    write_matrix(cli, {"path": "source"}, defines={"A": "1"})
    assert built(cli)[1]


def test_git_builds_a_tag_a_commit_and_a_branch_that_moves(cli, stand_in_source):
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "one"], ["tag", "-am", "tag", "v1.19.2"]):
        git(stand_in_source, *command)
    first = git(stand_in_source, "rev-parse", "HEAD")

    def build_of(**ref):
        write_matrix(cli, {"git": "source", **ref})
        cell, _ = built(cli)
        return cell["id"], cell["version"], cell["build"]["source_digest"]

    assert build_of(ref="main") == ("inference-cpu@main", "1.19.2", first)
    (stand_in_source / "VERSION_NUMBER").write_text("1.20.0\n")
    git(stand_in_source, "commit", "-am", "two")
    assert build_of(ref="main") == ("inference-cpu@main", "1.20.0", git(stand_in_source, "rev-parse", "HEAD"))
    assert build_of() == ("inference-cpu@1.19.2", "1.19.2", first)
    assert build_of(ref=first[:9])[2] == first
    write_matrix(cli, {"git": "source", "ref": "nowhere"})
    assert "nowhere" in built(cli, status=1)[0]["reason"]


def test_a_failed_build_shows_its_error_and_flags_stay_text(cli, stand_in_source):
    message = "c++: fatal error: Killed signal terminated program cc1plus $(touch /out/x) `id`;"
    write_matrix(cli, {"path": "source"}, flags=["--fail_with", message])
    done = cli("run", "--build", *MLP, status=1)
    cell = done.json["cells"][0]
    assert message in cell["reason"] and "Lower `parallel`" in cell["reason"]
    assert "ninja: build stopped" in next(cli.folder.glob(f"results/*/{cell['log']}")).read_text()


def test_upstream_dependencies_get_the_network_settings(cli, stand_in_source, engine, monkeypatch):
    """In the image for system dependencies: making a second one would take minutes and show nothing more."""
    write_matrix(cli, {"path": "source"})
    recipe = plan_matrix(Options(matrix=cli.folder / "matrix.yaml")).cells[0].recipe
    with workspace(Settings()) as launcher:
        compilation = Compilation.prepare("cell", recipe, launcher.scratch)
        monkeypatch.setenv("HTTPS_PROXY", "http://me:hunter2@127.0.0.1:9")
        monkeypatch.setenv("SECRET_TOKEN", "hunter3")
        monkeypatch.setitem(pip_settings(), "index-url", "https://me:hunter4@index.invalid/simple")
        options = recipe.options.model_copy(update={"dependencies": "upstream"})
        folder = replace(compilation, recipe=replace(compilation.recipe, options=options)).compile()
    log = (folder / "build.log").read_text()
    assert "('https_proxy', 'http://***@127.0.0.1:9')" in log and "'https://***@index.invalid/simple'" in log
    assert "hunter" not in log + (folder / "build.json").read_text()


@pytest.mark.slow
def test_a_bundle_carries_a_build_and_its_image(cli, stand_in_source, engine):
    write_matrix(cli, {"path": "source"})
    cell, _ = built(cli, "--out", "bundle")
    engine.api.remove_image(cell["build"]["image"])  # only this name of it: making the image again takes minutes
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "another-cache")
    done = cli("run", "--from", "bundle", *MLP)
    assert "Loading the image" in done.err and "Compiling" not in done.err
    assert (done.json["cells"][0]["sha256"], done.row()["status"]) == (cell["sha256"], "ok")
    assert "has no cell" not in done.err
    shutil.rmtree(cli.folder / "bundle")


def test_a_bundle_of_another_matrix_is_not_passed_over_in_silence(cli):
    export_build("arm", None, Skipped("no compiler"), cli.folder)
    done = cli("run", "--from", ".", "--only", "inference-cpu*", *MLP)
    assert "--from . has no cell of this run. Give the --matrix" in done.err


def test_a_proxys_password_stays_out_of_an_image(engine, tmp_path, monkeypatch):
    (tmp_path / "probe.Dockerfile").write_text('ARG BASE\nFROM ${BASE}\nRUN test -n "$https_proxy"\n')
    base = base_image(DEBIAN_IMAGE, tmp_path)
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:9")
    monkeypatch.setattr("ortmatrix.compiling.images.shipped", lambda name: tmp_path)
    image = engine.images.get(make_image("probe.Dockerfile", {"BASE": base.id}, {}, str(tmp_path), tmp_path))
    try:
        assert "hunter2" not in json.dumps([image.history(), image.attrs])
    finally:
        engine.images.remove(image.id, force=True)


def test_a_base_image_that_cannot_be_had_skips_its_cell(cli, stand_in_source):
    write_matrix(cli, {"path": "source"}, base_image="127.0.0.1:9/none:1")
    cell, _ = built(cli, status=3)
    assert cell["status"] == "skipped" and "base_image" in cell["reason"]


@pytest.mark.parametrize("hardware", ["nvidia", "amd"])
def test_the_engine_is_asked_for_this_processs_gpus_alone(engine, tmp_path, monkeypatch, hardware):
    own = {"nvidia": "GPU-second", "amd": "/dev/dri/renderD129"}
    monkeypatch.setattr(gpus, "find", lambda name: [gpus.Gpu("card", device=own[name])])
    base = base_image(DEBIAN_IMAGE, tmp_path)
    container = engine.containers.create(base.id, ["true"], **engine_module.gpu_access(hardware))
    try:
        host = container.attrs["HostConfig"]
    finally:
        container.remove()
    if hardware == "nvidia":
        assert [(each["DeviceIDs"], each["Capabilities"]) for each in host["DeviceRequests"]] == [
            ([own["nvidia"]], [["gpu"]])
        ]
    else:
        assert [each["PathOnHost"] for each in host["Devices"]] == ["/dev/kfd", own["amd"]] and "video" in host[
            "GroupAdd"
        ]


def test_components_come_from_a_real_linker_map(cli, stand_in_source, engine):
    """Two objects of one name in one archive, as pad.cc is in ORT."""
    write_matrix(cli, {"path": "source"})
    image, objects = built(cli)[0]["build"]["image"], "CMakeFiles/onnxruntime_providers.dir"
    tables = {"core/providers/cpu": ("forward", 4096), "orttraining/training_ops/cpu": ("backward", 1024)}
    for folder, (name, size) in tables.items():
        (cli.folder / objects / folder).mkdir(parents=True)
        cli.write(f"{objects}/{folder}/pad.c", f"char {name}[{size}] = {{1}}; char {name}_zeros[99999];")
    script = (
        f"for c in $(find {objects} -name pad.c); do cc -fPIC -fdata-sections -c $c -o $c.o; done; "
        f"ar qc libonnxruntime_providers.a $(find {objects} -name '*.o'); "
        "cc -shared -o x.so -Wl,-Map=x.map,--whole-archive libonnxruntime_providers.a -Wl,--no-whole-archive"
    )
    options = {"volumes": [f"{cli.folder}:/w"], "working_dir": "/w", "user": engine_module.own_user(), "remove": True}
    engine.containers.run(image, ["sh", "-ec", script], **options)
    components = read_components(linked_sections(cli.folder / "x.map"), cli.folder)
    assert (components["operators"], components["training operators"]) == (4096, 1024)


@pytest.mark.slow
def test_the_three_flavors_compile_and_agree(cli, engine):
    done = cli(
        "run",
        "--build",
        "--matrix",
        ROOT / "examples" / "debian-source.yaml",
        *QUICK,
        "--fail-on",
        "features,differ",
        "--json",
    )
    inference, training, lean = (cell["size"] for cell in done.json["cells"])
    assert inference["library_bytes"] < lean["library_bytes"] < training["library_bytes"]
    for size in (inference, training, lean):
        assert sum(size["files"][0]["components"].values()) == size["runtime_bytes"]
    assert "gradient builders" in set(training["files"][0]["components"]) - set(lean["files"][0]["components"])
    for row in done.rows(cell="training-apis-cpu@1.21.0", mode="training"):
        full = done.row(cell="training-cpu@1.21.0", mode="training", workload=row["workload"], driver="python")
        assert row["losses"] == pytest.approx(full["losses"], rel=1e-4)


@pytest.mark.slow
def test_the_system_eigen_keeps_nan_as_upstreams_does(cli, engine):
    arrays = {"x": np.array([np.nan, 1, 2] * 7, "float32"), "z": np.array([0, np.nan, 3] * 7, "float32")}
    arrays = {name: each + np.arange(21, dtype="float32") for name, each in arrays.items()}  # a constant says nothing
    write_matrix(cli, "debian", {"include": [{"id": "wheel", "binary": "onnxruntime==1.21.0"}]})
    for operator in ("Max", "Min"):
        model = with_inputs(cli.folder, [node(operator, ["x", "z"], ["y"])], arrays)
        assert cli("run", "--build", *model, *QUICK, "--json").row(cell="wheel")["outputs"] == "agree"
