"""`inspect` reads what it cannot run."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from models import classifier, make_model, node, normal, save, tensor
from ortmatrix.binaries.environments import site_packages
from ortmatrix.binaries.obtain import obtain
from ortmatrix.binaries.strings import TELLING_STRINGS, read_feature
from support import INFERENCE, TRAINING


@pytest.fixture(scope="module")
def arm_wheel(request):
    folder = request.config.cache.mkdir("arm-wheel")
    options = ["--no-deps", "--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_aarch64"]
    if not any(folder.glob("*.whl")):
        subprocess.run(
            [sys.executable, "-m", "pip", "download", "--quiet", *options, "-d", folder, INFERENCE], check=True
        )
    return next(folder.glob("*.whl"))


def test_an_arm_wheel_an_archive_of_two_processors_and_a_deb(cli, arm_wheel, inference_wheel):
    with zipfile.ZipFile(arm_wheel) as wheel, zipfile.ZipFile(cli.folder / "two.zip", "w") as two:
        two.writestr("arm64/libonnxruntime.so", wheel.read("onnxruntime/capi/libonnxruntime.so.1.19.2"))
        two.write(inference_wheel.library, "x64/libonnxruntime.so")
    for folder in ("deb/DEBIAN", "deb/usr/lib"):
        (cli.folder / folder).mkdir(parents=True)
    cli.write(
        "deb/DEBIAN/control", "Package: ort\nVersion: 1\nArchitecture: amd64\nMaintainer: tests\nDescription: x\n"
    )
    shutil.copy(inference_wheel.library, cli.folder / "deb/usr/lib")
    subprocess.run(["dpkg-deb", "-Znone", "--build", "deb", "ort.deb"], cwd=cli.folder, check=True)
    cells = cli("inspect", arm_wheel, "two.zip", "ort.deb", "--json").json["cells"]
    assert [cell["id"] for cell in cells[1:]] == ["two.zip", "two.zip:linux-aarch64", "ort.deb"]
    assert [
        (cell["version"], cell["platform"]["machine"], cell["features"]["inference"]["present"]) for cell in cells
    ] == [
        ("1.19.2", "aarch64", None),
        ("1.19.2", "x86_64", True),
        ("1.19.2", "aarch64", None),
        ("1.19.2", "x86_64", None),
    ]
    assert cells[0]["platform"]["glibc"] == "2.27" and cells[0]["features"]["training_ops"]["present"] is False
    assert cells[3]["size"]["library_bytes"] == inference_wheel.library.stat().st_size
    assert "libstdc++.so.6" in cli("inspect", arm_wheel, "-v").out


@pytest.mark.parametrize("requirement", [INFERENCE, TRAINING])
def test_the_strings_say_what_the_probes_find(cli, requirement):
    probed, binary = cli("inspect", requirement, "--json").json["cells"][0], obtain(requirement, "3.11")
    read = {name: read_feature(name, binary, None).present for name in TELLING_STRINGS}
    assert read == {name: probed["features"][name]["present"] for name in TELLING_STRINGS}
    assert probed["extent"] == "full"


def test_symbols_split_a_difference_by_operator(cli):
    source = """
    namespace onnxruntime {
    template <class> int BuildKernelCreateInfo();
    #define KERNEL(op, bytes) struct op { static char table[bytes]; }; char op::table[bytes] = {1}; \\
        class kCpuExecutionProvider_##op##_kOnnxDomain_ver1; \\
        template <> int BuildKernelCreateInfo<kCpuExecutionProvider_##op##_kOnnxDomain_ver1>() { return 1; }
    KERNEL(Relu, 1000)
    #ifdef MORE
    KERNEL(Conv, 50000)
    #endif
    }"""
    cli.write("k.cc", source)
    for name, flags in (("less", []), ("more", ["-DMORE"])):
        (cli.folder / name).mkdir()
        # Linking to Android's log marks it as a library that is only read.
        subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", "liblog.so"], cwd=cli.folder, check=True)
        link = ["-L.", "-Wl,--no-as-needed", "-llog", "-o", f"{name}/libonnxruntime.so"]
        subprocess.run(["c++", "-shared", "-fPIC", *flags, "k.cc", *link], cwd=cli.folder, check=True)
    less, more = cli("inspect", "less", "more", "--json").json["cells"]
    split, added = more["size_split"], more["size"]["library_bytes"] - less["size"]["library_bytes"]
    assert more["platform"]["os"] == "android" and more["kernels"]["cpu"]["operators"] == [
        "ai.onnx::Conv",
        "ai.onnx::Relu",
    ]
    assert 50000 < split["by_operator"]["Conv"] < 50100 and split["by_symbol"]["Conv::table"] == 50000
    assert sum(split["by_operator"].values()) == sum(split["by_symbol"].values()) == added


def test_two_builds_for_another_processor_are_listed(cli, arm_wheel):
    with zipfile.ZipFile(arm_wheel) as wheel, zipfile.ZipFile(cli.folder / "two.zip", "w") as two:
        for config in ("Debug", "Release"):
            library = wheel.read("onnxruntime/capi/libonnxruntime.so.1.19.2")
            two.writestr(f"{config}/libonnxruntime.so", library + config.encode())
    assert "Debug/libonnxruntime.so, Release/libonnxruntime.so" in cli("inspect", "two.zip", status=2).err


def test_a_binary_for_a_newer_system_says_all_that_it_needs(cli, inference_wheel):
    def for_newer(path):
        return path.read_bytes().replace(b"GLIBCXX_3.4.21", b"GLIBCXX_3.4.99").replace(b"GLIBC_2.27", b"GLIBC_2.99")

    deep = cli.folder / ("a" * 200) / ("b" * 200)
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", inference_wheel.python.resolve(), deep], check=True)
    source, site = site_packages(inference_wheel.python), site_packages(deep / "bin" / "python")
    shutil.copytree(source / "onnxruntime", site / "onnxruntime")
    (site / "numpy").symlink_to(source / "numpy")
    (site / "numpy.libs").symlink_to(source / "numpy.libs")
    for path in (inference_wheel.module, inference_wheel.library):
        (site / path.relative_to(source)).write_bytes(for_newer(path))
    library = site / inference_wheel.library.relative_to(source)
    for cell in cli("inspect", deep, library, "--json", status=1).json["cells"]:
        assert re.search(r"version `GLIBC\S+99' not found .*GLIBC_2\.99, GLIBCXX_3\.4\.99", cell["reason"])


def test_a_training_wheel_s_missing_kernels_are_found_by_loading_the_model(cli):
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("Unheard", ["a"], ["b"], domain="mine"),
        node("GatherBlockQuantized", ["b", "x", "x"], ["y"], domain="com.microsoft"),
    ]
    lacking = make_model(nodes, [tensor("x", [2])], [tensor("y", [2])], {"w": normal(2, 2)})
    expected = [(lacking, ["com.microsoft::GatherBlockQuantized", "mine::Unheard"]), (classifier(), [])]
    for number, (model, missing) in enumerate(expected):
        path = save(cli.folder, model, save_as_external_data=True, location=f"w{number}", size_threshold=0)
        assert cli("inspect", TRAINING, "--model", path, "--json").json["cells"][0]["missing_kernels"] == {
            "cpu": missing
        }
