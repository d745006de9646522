"""Which binary a name stands for. The libraries are only headers: none is loaded."""

import platform
import shutil
import zipfile

import pytest

from ortmatrix.binaries.binary import ELF_MACHINES, distinct_files
from ortmatrix.binaries.choices import the_runtime
from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import Failed

THIS_MACHINE = ELF_MACHINES[platform.machine()]
LIBRARY = "libonnxruntime.so"
WHEEL = f"onnxruntime-1.19.2-cp311-cp311-linux_{platform.machine()}.whl"
WINDOWS_WHEEL = "onnxruntime-1.19.2-cp311-cp311-win_amd64.whl"


def elf(build, machine=THIS_MACHINE):
    return b"\x7fELF".ljust(18, b"\0") + machine.to_bytes(2, "little") + build.encode()


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith((".whl", ".zip")):
            with zipfile.ZipFile(folder / name, "w") as archive:
                for inner, data in (content if isinstance(content, dict) else {f"capi/{LIBRARY}.1": content}).items():
                    archive.writestr(inner, data)
        else:
            (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("as_archive", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        (f"{LIBRARY}.1.19.2", f"{LIBRARY}.1.21.0"),
        (f"Debug/{LIBRARY}", f"Release/{LIBRARY}"),
        (WHEEL, WHEEL.replace("1.19.2", "1.21.0")),
        (LIBRARY, f"dist/{WHEEL}"),
    ],
)
def test_two_builds_exit_2_and_are_listed(cli, names, as_archive):
    named = fill(cli.folder / "two", {name: elf(name) for name in names})
    named = shutil.make_archive(named, "gztar", named) if as_archive else named
    refused = cli("compare", named, "--workload", "mlp", status=2)
    assert f"holds 2 builds of ONNX Runtime: {', '.join(names)}" in refused.err
    assert not list(cli.folder.glob("results/*"))


def test_one_library_with_two_builds_of_a_provider_is_two_builds(cli):
    providers = {f"{cuda}/libonnxruntime_providers_cuda.so": elf(cuda) for cuda in ("11", "12")}
    named = fill(cli.folder / "two", {f"11/{LIBRARY}": elf("a"), f"12/{LIBRARY}": elf("a"), **providers})
    assert "holds 2 builds" in cli("compare", named, "--workload", "mlp", status=2).err


@pytest.mark.parametrize(
    "files",
    [
        {LIBRARY: elf("a"), f"{LIBRARY}.1": elf("a"), f"capi/{LIBRARY}": elf("a"), f"dist/{WHEEL}": elf("a")},
        {f"linux/{LIBRARY}": elf("a"), f"android-x64/{LIBRARY}": elf("b"), f"arm/{LIBRARY}": elf("c", 40)},
        {WHEEL: b"a", WINDOWS_WHEEL: b"b", WHEEL.replace("onnxruntime", "onnxruntime_extensions"): b"c"},
    ],
)
def test_copies_and_other_platforms_are_no_choice(tmp_path, files):
    first = fill(tmp_path, files) / next(iter(files))
    (tmp_path / f"{LIBRARY}.9").symlink_to(first)
    assert the_runtime(distinct_files(tmp_path), tmp_path, tmp_path) == first


@pytest.mark.parametrize(
    ("name", "content", "system"),
    [
        (WINDOWS_WHEEL, b"", "Windows"),
        ("onnxruntime-1.19.2-cp311-cp311-macosx_11_0_universal2.whl", b"", "macOS"),
        ("onnxruntime-1.19.2-cp311-cp311-linux_riscv64.whl", b"", "another kind of processor"),
        ("onnxruntime.dll", b"MZ\x90\0", "Windows"),
        ("win.zip", {"lib/onnxruntime.dll": b"MZ\x90\0"}, "Windows"),
        ("osx.zip", {"lib/libonnxruntime.1.19.2.dylib": b"\xcf\xfa\xed\xfe"}, "macOS"),
    ],
)
def test_a_build_for_another_system_is_called_that(cli, name, content, system):
    with pytest.raises(Failed, match=f"is for {system}"):
        obtain(str(fill(cli.folder, {name: content}) / name), "3.11")
    assert f"is for {system}" in cli("compare", name, "--json", status=1).json["cells"][0]["reason"]
