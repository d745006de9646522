"""`--on` systems and processors, binaries for Windows and macOS, and builds that load elsewhere."""

import shutil
import subprocess
import zipfile

import numpy as np
import pytest

from models import make_model, node, save, tensor
from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.binaries.environments import conda_prefix
from ortmatrix.binaries.obtain import obtain
from ortmatrix.binaries.system_fit import fit
from ortmatrix.targets.systems import SYSTEMS, System
from support import INFERENCE, QUICK, ROOT, needs
from truths import altered_wheel


def outcomes(cell):
    return {name: each["outcome"] for name, each in cell["runs_on"].items()}


def library(folder, source="int f(void) { return 1; }", *flags, name="libonnxruntime.so", compiler="cc"):
    folder.mkdir(exist_ok=True)
    (folder / "source.c").write_text(source)
    subprocess.run([compiler, "-shared", "-fPIC", "source.c", *flags, "-o", name], cwd=folder, check=True)
    return Binary("", [folder / name], library=folder / name)


def test_a_wheel_is_read_against_each_system_and_the_answer_names_what_is_missing(cli):
    names = ",".join(SYSTEMS)
    done = cli("inspect", INFERENCE, "--on", names, "--fail-on", "runs-on", "--json", status=5)
    (cell,) = done.json["cells"]
    failing = {name for name, outcome in outcomes(cell).items() if outcome != "runs"}
    assert failing == {"rhel-7", "amazon-linux-2", "alpine", "android-16k"}
    old = cell["runs_on"]["amazon-linux-2"]
    assert (old["how"], old["newest_release"]) == ("read", "1.16.3") and "libm.so.6 lacks GLIBC_2.27" in old["reason"]
    assert "musl" in cell["runs_on"]["alpine"]["reason"] and "does not run on" in done.json["headline"]
    assert cli("inspect", INFERENCE, "--on", "RHEL_8", "--fail-on", "runs-on").out.endswith("it runs in 1 case\n")
    assert "from --on" in cli("inspect", INFERENCE, "--fail-on", "runs-on", status=6).out
    assert "graviton-2, all" in cli("inspect", INFERENCE, "--on", "vax", status=2).err


def test_a_binary_that_is_too_new_for_this_machine_is_read_all_the_same(cli, inference_wheel):
    (cli.folder / "new").mkdir()
    newer = inference_wheel.library.read_bytes().replace(b"GLIBCXX_3.4.21", b"GLIBCXX_3.4.33")
    (cli.folder / "new" / "libonnxruntime.so").write_bytes(newer)
    (cell,) = cli("inspect", "new", "--on", "ubuntu-22.04,ubuntu-24.04", "--json", status=None).json["cells"]
    assert outcomes(cell) == {"ubuntu-22.04": "fails", "ubuntu-24.04": "runs"}
    assert "libstdc++.so.6 lacks GLIBCXX_3.4.33" in cell["runs_on"]["ubuntu-22.04"]["reason"]


def test_all_that_loads_with_a_library_counts_and_what_it_does_not_bring_is_unknown(tmp_path):
    library(tmp_path, "#include <unistd.h>\nint g(void) { return close_range(9, 9, 0); }", "-w", name="libown.so")
    binary = library(tmp_path, "int g(void); int f(void) { return g(); }", "-L.", "-lown")
    assert "GLIBC_2.34, which libown.so needs" in fit(binary, "cpu", SYSTEMS["rhel-8"]).reason
    assert fit(binary, "cpu", SYSTEMS["rhel-9"]).outcome == "runs"
    (tmp_path / "libown.so").unlink()
    found = fit(binary, "cpu", SYSTEMS["rhel-9"])
    assert found.outcome == "unknown" and "libown.so" in found.reason


@pytest.mark.parametrize(("page", "outcome"), [(4096, "fails"), (16384, "runs")])
def test_android_needs_segments_that_are_aligned_to_its_pages(tmp_path, page, outcome):
    library(tmp_path / "log", name="liblog.so")
    flags = "-nostdlib", "-L../log", "-Wl,--no-as-needed", "-llog", f"-Wl,-z,max-page-size={page}"
    binary = library(tmp_path / "own", "", *flags)
    assert (fit(binary, "cpu", SYSTEMS["android-16k"]).outcome, fit(binary, "cpu", SYSTEMS["rhel-9"]).outcome) == (
        outcome,
        "fails",
    )


def test_an_android_archives_library_for_java_counts_too(tmp_path):
    library(tmp_path / "log", name="liblog.so")
    flags = "-nostdlib", "-L../log", "-Wl,--no-as-needed", "-llog"
    own = library(tmp_path / "own", "", *flags, "-Wl,-z,max-page-size=16384").library
    for_java = library(
        tmp_path / "own", "", *flags, "-Wl,-z,max-page-size=4096", name="libonnxruntime4j_jni.so"
    ).library
    assert "4j_jni.so is aligned" in fit(Binary("", [own, for_java], library=own), "cpu", SYSTEMS["android-16k"]).reason


def test_a_library_without_section_headers_is_unknown(tmp_path):
    binary = library(tmp_path)
    data = bytearray(binary.library.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    binary.library.write_bytes(data)
    assert fit(binary, "cpu", SYSTEMS["alpine"]).outcome == "unknown"


def test_a_library_for_musl_runs_only_on_alpine_and_an_executable_stack_only_before_glibc_2_41(tmp_path):
    library(tmp_path / "musl", name="libc.musl-x86_64.so.1")
    flags = "-nostdlib", "-L../musl", "-Wl,--no-as-needed", "-l:libc.musl-x86_64.so.1"
    for_musl, executable = library(tmp_path / "a", "", *flags), library(tmp_path / "b", "", "-Wl,-z,execstack")
    assert [fit(for_musl, "cpu", SYSTEMS[name]).outcome for name in ("alpine", "debian-12")] == ["runs", "fails"]
    assert [fit(executable, "cpu", SYSTEMS[name]).outcome for name in ("debian-12", "debian-13")] == ["runs", "fails"]


@pytest.mark.slow
@pytest.mark.parametrize("glibc", ["2.17", "2.28", "2.34", "2.39"])
def test_the_reading_is_what_that_glibc_really_does(tmp_path, glibc):
    """A wheel's library is loaded with a C++ library that needs little, so that only its own needs show."""
    prefix = conda_prefix([f"sysroot_linux-64={glibc}", "libstdcxx"], "an old system", "linux-64", glibc)
    root = prefix / "x86_64-conda-linux-gnu" / "sysroot"
    folders = f"{root}/lib64:{root}/usr/lib64:{prefix}/lib"
    loader = [root / "lib64" / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", folders]
    calls = ["expf(x)", "getrandom(0, 0, 0)", "gettid()", "close_range(9, 9, 0)", "arc4random()"]
    binaries = [
        library(tmp_path / str(at), f"float expf(float); f(float x) {{ return {call}; }}", "-w", "-std=c89", "-lm")
        for at, call in enumerate(calls)
    ]
    binaries += [library(tmp_path / "plain"), obtain(INFERENCE, "3.11"), obtain("onnxruntime==1.23.2", "3.11")]
    (tmp_path / "empty.c").write_text("void _exit(int); void _start(void) { _exit(0); }")
    subprocess.run(["cc", "-nostartfiles", "empty.c", "-o", "empty"], cwd=tmp_path, check=True)
    tries = ({"LD_PRELOAD": str(each.library), "LD_BIND_NOW": "1"} for each in binaries)
    ends = (subprocess.run([*loader, tmp_path / "empty"], env=each, capture_output=True) for each in tries)
    loads = [(each.returncode, each.stderr) == (0, b"") for each in ends]
    assert [fit(each, "cpu", System(glibc)).outcome == "runs" for each in binaries] == loads
    assert any(loads) and (glibc == "2.39" or not all(loads))


@pytest.fixture
def qemu():
    needs(shutil.which("qemu-aarch64"), "qemu-user")


def saturating(folder):
    """Without VNNI, AVX2 adds pairs of products in 16 bits."""
    nodes = [node("MatMulInteger", ["x", "w"], ["p"], name="product"), node("Add", ["p", "steps"], ["y"])]
    weights = {"w": np.full((64, 16), 127, "int8"), "steps": np.arange(16, dtype="int32")}
    np.savez(folder / "full.npz", x=np.full((4, 64), 255, "uint8"))
    model = make_model(nodes, [tensor("x", [4, 64], "uint8")], [tensor("y", [4, 16], "int32")], weights)
    return "--model", save(folder, model), "--inputs", "full.npz"


def test_other_answers_on_another_processor_are_found_with_their_operator_and_get_no_time(cli, qemu):
    cli.write("m.yaml", f"{{flavors: [], include: [{{binary: {INFERENCE}}}], runs_on: [nehalem, haswell, rhel-8]}}")
    options = "--matrix", "m.yaml", *saturating(cli.folder), "--fail-on", "runs-on", *QUICK, "--json"
    done = cli("run", *options, status=5)
    tried = done.json["cells"][0]["runs_on"]
    # Which of the two is like this machine depends on its processor.
    assert {tried["nehalem"]["outcome"], tried["haswell"]["outcome"]} == {"runs", "differs"}
    assert {each["first_op"] for each in tried.values()} == {None, "MatMulInteger"}
    assert tried["nehalem"]["how"] == "emulated" and len(done.rows(status="ok")) == 1
    assert "Where it runs" in (cli.folder / "results" / "index.html").read_text()


def test_an_arm_release_that_dies_on_a_raspberry_pi_is_found(cli, qemu):
    needs(shutil.which("micromamba"), "micromamba")
    model = "--model", save(cli.folder, make_model([node("Exp", ["x"], ["y"])], [tensor("x", [9])], [tensor("y", [9])]))
    broken, sound = cli("inspect", "1.21.0", INFERENCE, *model, "--on", "raspberry-pi-4", "--json").json["cells"]
    assert (outcomes(broken), outcomes(sound)) == ({"raspberry-pi-4": "fails"}, {"raspberry-pi-4": "runs"})
    assert "illegal instruction" in broken["runs_on"]["raspberry-pi-4"]["reason"]


def test_what_could_not_be_seen_is_unknown(cli, qemu, inference_wheel):
    blank = make_model([node("Sub", ["x", "x"], ["y"])], [tensor("x", [4])], [tensor("y", [4])])
    options = "--model", save(cli.folder, blank), "--fail-on", "runs-on", "--on"
    assert "say nothing" in cli("inspect", inference_wheel.library, *options, "nehalem", status=6).out
    assert "it is for x86_64" in cli("inspect", inference_wheel.library, *options, "graviton-2", status=5).out
    (cli.folder / "onnxruntime").mkdir()  # which is no pip requirement
    shutil.copy(inference_wheel.library, cli.folder / "onnxruntime")
    assert "it is for x86_64" in cli("inspect", "onnxruntime", *options, "graviton-2", status=5).out
    blank.ir_version = 11
    too_new = "--model", save(cli.folder / "onnxruntime", blank), "--fail-on", "runs-on", "--on", "nehalem"
    assert "does not run it on this machine" in cli("inspect", inference_wheel.library, *too_new, status=6).out
    cli.env["PATH"] = str(cli.folder)
    assert "Install qemu-user" in cli("inspect", inference_wheel.library, *options, "nehalem", status=6).out


def test_a_numpy_that_dies_is_not_orts_fault(cli, qemu):
    wheel = altered_wheel(INFERENCE, cli.folder / "own", {"onnxruntime/__init__.py": "# with a NumPy of its own\n"})
    dies = "import os\nif os.environ.get('QEMU_CPU'): os.kill(os.getpid(), 4)\n"
    environment = cli.folder / "environment"
    shutil.copytree(obtain(str(wheel), "3.11").python.parents[1], environment, symlinks=True)
    (start,) = environment.glob("lib/*/site-packages/numpy/__init__.py")
    start.write_text(dies + start.read_text())
    model = "--model", save(cli.folder, make_model([node("Exp", ["x"], ["y"])], [tensor("x", [9])], [tensor("y", [9])]))
    assert outcomes(cli("inspect", environment, *model, "--on", "nehalem", "--json").json["cells"][0]) == {
        "nehalem": "runs"
    }


def test_wheels_and_archives_for_windows_and_macos_are_read(cli):
    windows, _ = download_wheel("onnxruntime-training-cpu==1.19.2", "3.11", ("win_amd64",))
    macos, _ = download_wheel(INFERENCE, "3.11", ("macosx_11_0_universal2",))
    with zipfile.ZipFile(windows) as wheel, zipfile.ZipFile(cli.folder / "sdk.zip", "w") as archive:
        module = wheel.read("onnxruntime/capi/onnxruntime_pybind11_state.pyd")
        archive.writestr("lib/onnxruntime.dll", module)
    cells = cli("inspect", windows, macos, "sdk.zip", "--on", "rhel-8", "--json").json["cells"]
    assert [
        (*(each["platform"][key] for key in ("os", "machine", "oldest_system")), each["flavor"]) for each in cells
    ] == [
        ("windows", "x86_64", "Windows 8", "training"),
        ("macos", "x86_64", "macOS 11.0", "inference"),
        ("macos", "aarch64", "macOS 11.0", "inference"),
        ("windows", "x86_64", "Windows 8", "training"),
    ]
    assert cells[0]["size"]["runtime_bytes"] == cells[3]["size"]["library_bytes"] == len(module)
    assert cells[1]["other_providers"] == ["CoreML"] and "MSVCP140.dll" in cells[0]["size"]["files"][0]["needs"]
    assert all(sum(file["sections"].values()) == file["bytes"] for each in cells for file in each["size"]["files"])
    assert all(outcomes(each) == {"rhel-8": "fails"} and not each["features"]["inference"]["present"] for each in cells)
    (cli.folder / "onnxruntime.dll").write_bytes(module[:5000])
    assert "cut off" in cli("inspect", "onnxruntime.dll", status=1).out
    assert "inspect` reads" in cli("compare", "sdk.zip", status=1).out


@pytest.mark.slow
@pytest.mark.engine
@pytest.mark.parametrize("glibc", ["2.28", "image"])
def test_a_static_build_links_with_nothing_else_and_one_for_an_old_glibc_runs_on_it(cli, glibc):
    cli.write("m.yaml", f"build: {{source: debian, dependencies: system, link: static, glibc: '{glibc}'}}")
    done = cli("shrink", "--matrix", "m.yaml", "--model", "cnn", "--out", "small", "--on", "rhel-8", *QUICK, "--json")
    cell = next(each for each in done.json["cells"] if each["id"] == done.json["chosen"])
    assert outcomes(cell) == {"rhel-8": "runs" if glibc == "2.28" else "fails"} and not done.json["shipped"]["needs"]
    assert ("glibc 2.28" in done.row(cell=cell["id"])["surroundings"]) == (glibc == "2.28")
    if glibc == "2.28":  # the other needs a newer glibc than this machine may have
        link = f"cc -s {ROOT}/examples/run_model.c $(PKG_CONFIG_PATH=small pkg-config --cflags --libs libonnxruntime)"
        printed = subprocess.check_output(f"{link} && ./a.out small/cnn.ort", shell=True, cwd=cli.folder, text=True)
        assert "starts with" in printed
        assert (cli.folder / "a.out").stat().st_size == pytest.approx(cell["size"]["runtime_bytes"], rel=0.02)
