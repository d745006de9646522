"""`ortmatrix shrink`: around a stand-in compiler, and slowly with the real one."""

import pytest

from ortmatrix.measure.files import conversion
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Settings
from ortmatrix.system.engine import own_user
from ortmatrix.workloads.workload import prepare_workload
from support import QUICK, ROOT

pytestmark = pytest.mark.engine
DEBIAN = ROOT / "examples" / "debian-source.yaml"
# The stand-in's library is padded unless it is reduced, and it has no minimal build.
EXTENTS = """
import sys
if "--minimal_build" in sys.argv:
    raise SystemExit("error: no minimal build here\\nninja: build stopped: subcommand failed.")
if "--include_ops_by_config" in sys.argv:
    print(pathlib.Path("/files/operators.config").read_text())
else:
    library = pathlib.Path(options.build_dir, options.config, "libonnxruntime.so")
    os.system(f"head -c 1000000 /dev/zero > /tmp/pad && objcopy --add-section .pad=/tmp/pad {library}")
"""


def test_a_build_that_fails_is_a_row_and_the_smallest_right_one_is_shipped(cli, stand_in_source):
    with (stand_in_source / "tools" / "ci_build" / "build.py").open("a") as script:
        script.write(EXTENTS)
    header = stand_in_source / "include" / "onnxruntime" / "core" / "session" / "onnxruntime_c_api.h"
    header.parent.mkdir(parents=True)
    header.touch()
    cli.write("m.yaml", "build: {source: {path: source}, dependencies: system, glibc: image}")
    (cli.folder / "small").mkdir()
    cli.write("small/earlier.ort", "from another run")
    done = cli("shrink", "--matrix", "m.yaml", "--model", "cnn", "--out", "small", *QUICK, "--json", status=1)
    full, reduced, minimal = done.json["cells"]
    assert (done.json["chosen"], done.row(cell="reduced")["outputs"]) == ("reduced", "agree")
    assert minimal["status"] == "failed" and "no minimal build here" in minimal["reason"]
    assert (
        full["size"]["library_bytes"]
        > reduced["size"]["library_bytes"]
        == (cli.folder / "small/libonnxruntime.so").stat().st_size
    )
    # The file has only Conv and Relu. The optimized model has what they are fused into.
    kept = (cli.folder / "small" / "operators.config").read_text()
    assert "FusedConv" in kept and "Relu" in kept and str(cli.folder) not in kept
    assert {"cnn.onnx", "include/onnxruntime_c_api.h"} < set(done.json["shipped"]["files"])
    assert done.json["shipped"]["notes"] == ["Also in the folder, and not checked with this build: earlier.ort."]
    (again,) = cli("plan", "--matrix", "small/matrix.yaml", "--json").json["cells"]
    assert (again["origin"], again["build"]["flags"]) == ("built", reduced["build"]["flags"])


@pytest.mark.parametrize(
    ("machine", "avx512", "for_minimal", "in_blocks"),
    [
        ("x86_64", True, True, False),
        ("x86_64", True, False, True),
        ("x86_64", False, True, True),
        ("aarch64", False, True, False),
    ],
)
def test_a_minimal_build_gets_no_layout_that_it_would_misread(monkeypatch, machine, avx512, for_minimal, in_blocks):
    monkeypatch.setattr(conversion, "has_avx512", lambda: avx512)
    monkeypatch.setattr(conversion, "without_avx512", list)
    with workspace(Settings()) as launcher:
        converter = conversion.Converter.of("1.19.2", machine, launcher)
        converted = converter.to_ort(prepare_workload(WorkloadSpec("cnn")).model, for_minimal=for_minimal)
    assert (b"ReorderOutput" in converted.read_bytes()) == in_blocks


@pytest.mark.slow
def test_the_minimal_cnn_is_a_quarter_of_the_size_and_runs_from_its_folder_alone(cli, engine):
    done = cli("shrink", "--matrix", DEBIAN, "--model", "cnn", "--out", "small", *QUICK, "--json")
    full, _, minimal = cells = done.json["cells"]
    assert [cell["extent"] for cell in cells] == ["full", "reduced", "minimal"] and done.json["chosen"] == "minimal"
    whole, small = (cell["size"]["library_bytes"] + cell["size"]["dependency_bytes"] for cell in (full, minimal))
    assert small <= whole / 4
    assert all(cell["features"]["inference"]["present"] for cell in cells)
    assert (
        sum(minimal["size_split"]["by_operator"].values())
        == minimal["size"]["library_bytes"] - full["size"]["library_bytes"]
    )
    assert not done.json["shipped"]["needs"] and done.json["shipped"]["glibc"] <= "2.28"
    link = "cc /c/run_model.c -Ismall/include -Lsmall -lonnxruntime -o run"
    options = {
        "volumes": [f"{cli.folder}:/w", f"{ROOT / 'examples'}:/c:ro"],
        "working_dir": "/w",
        "user": own_user(),
        "remove": True,
    }
    engine.containers.run(minimal["build"]["image"], ["sh", "-ec", link], **options)
    bare = minimal["build"]["base_digest"]
    printed = engine.containers.run(bare, ["env", "LD_LIBRARY_PATH=small", "./run", "small/cnn.ort"], **options)
    assert b"starts with" in printed


@pytest.mark.slow
def test_a_training_build_gives_the_full_builds_losses(cli, engine):
    done = cli("shrink", "--matrix", DEBIAN, "--model", "mlp", "--train", "--out", "small", *QUICK, "--json")
    assert done.json["chosen"] == "minimal" and (cli.folder / "small" / "mlp" / "training_model.ort").exists()
    assert done.row(cell="minimal")["losses"] == pytest.approx(done.row(cell="full")["losses"], rel=1e-3)


@pytest.mark.slow
def test_an_arm_build_is_checked_under_emulation_and_gets_no_time(cli, engine):
    done = cli(
        "shrink", "--matrix", DEBIAN, "--model", "cnn", "--platform", "linux-aarch64", "--out", "small", "--json"
    )
    assert {cell["platform"]["machine"] for cell in done.json["cells"]} == {"aarch64"}
    assert [(row["outputs"], row["seconds_per_step"]) for row in done.rows()[1:]] == [("agree", None)] * 2
