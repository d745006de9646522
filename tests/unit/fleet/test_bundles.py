"""Bundles without their images. A dictionary of images stands in for the engine."""

import tarfile
from types import SimpleNamespace

import pytest

from ortmatrix.compiling import bundle, remade_image
from ortmatrix.compiling.builds import LOG, MANIFEST, Manifest, read_manifest
from ortmatrix.compiling.bundle import Unrunnable, export_build, import_build
from ortmatrix.errors import Failed, Skipped
from ortmatrix.plan.builds.recipe import Recipe, Source
from ortmatrix.plan.matrix.sections import BuildSection
from ortmatrix.system import engine
from ortmatrix.system.cache import cached

BASE = "nvidia/cuda@sha256:" + "a" * 64
TOOLKIT = {"clang-19": "1:19.1.7-3", "libc6": "2.35-0ubuntu3.8", "libnvinfer-dev": "10.2.0.19-1+cuda12.5"}
RECIPE = Recipe("inference", "tensorrt", "1.19.2", Source("git", "url", "v1.19.2"), BuildSection())


@pytest.fixture
def machine(monkeypatch, tmp_path):
    state = SimpleNamespace(images={}, packages=dict(TOOLKIT), recipes=[], has_gpu=True)

    def cell_image(recipe, scratch):
        state.recipes.append(recipe)
        return SimpleNamespace(name="image:new")

    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(engine, "find_image", state.images.get)
    monkeypatch.setattr(remade_image, "cell_image", cell_image)
    monkeypatch.setattr(remade_image, "_installed", lambda *_: state.packages)
    monkeypatch.setattr(bundle, "has_hardware", lambda _: state.has_gpu)
    return state


def exported(tmp_path, base=BASE):
    facts = {"image": "image:old", "base_digest": base, "toolkit": TOOLKIT, "source": f"path {tmp_path}/home/ort"}
    manifest = Manifest(recipe="", sha256="abc", build=RECIPE.describe().model_copy(update=facts), components={})
    manifest.version = RECIPE.version

    def make(folder):
        (folder / "lib").mkdir()
        (folder / "lib" / "libonnxruntime.so").write_text("code")
        (folder / MANIFEST).write_text(manifest.model_dump_json())
        (folder / LOG).write_text(f"from {tmp_path}/cache/sources")

    built, out = cached("builds", "key", "cell", make), tmp_path / "bundle"
    (built / MANIFEST).touch()
    out.mkdir(exist_ok=True)
    export_build("cell", RECIPE, built, out, with_image=False)
    return out


def test_a_bundle_says_nothing_of_its_builder_and_is_the_same_each_time(machine, tmp_path):
    (archive,) = exported(tmp_path).glob("*.tar")
    content = archive.read_bytes()

    assert str(tmp_path).encode() not in content and b"path ~/ort" in content and b"$ORTMATRIX_CACHE/" in content
    with tarfile.open(archive) as tar:
        assert {member.uname for member in tar} == {""}
    exported(tmp_path)
    assert archive.read_bytes() == content


def test_the_image_is_made_on_the_builds_base_and_the_cell_names_it(machine, tmp_path, caplog):
    machine.packages |= {"libc6": "2.35-0ubuntu3.9", "clang-19": "1:19.2.0-1"}

    folder = import_build("cell", RECIPE, exported(tmp_path))

    build, (recipe,) = read_manifest(folder).build, machine.recipes
    assert (recipe.base_image, recipe.packages) == (BASE, ["libnvinfer-dev=10.2.0.19-1+cuda12.5"])
    assert (build.image, build.toolkit) == ("image:new", TOOLKIT | {"libc6 at run time": "2.35-0ubuntu3.9"})
    assert "libc6 2.35-0ubuntu3.9, where the build had 2.35-0ubuntu3.8" in caplog.text
    assert (folder / "lib" / "libonnxruntime.so").read_text() == "code"

    machine.images["image:old"] = True
    assert read_manifest(import_build("cell", RECIPE, tmp_path / "bundle")).build.image == "image:old"


@pytest.mark.parametrize(
    ("base", "packages", "message"),
    [
        (BASE, TOOLKIT | {"libnvinfer-dev": "10.3.0.26-1+cuda12.5"}, "made here has 10.3"),
        (BASE, {}, "made here has none"),
        ("sha256:" + "b" * 64, TOOLKIT, "no registry has"),
    ],
)
def test_other_libraries_are_refused(machine, tmp_path, base, packages, message):
    machine.packages = packages

    with pytest.raises(Failed, match=f"{message}.*--image"):
        import_build("cell", RECIPE, exported(tmp_path, base))


@pytest.mark.parametrize(("has_gpu", "outcome"), [(True, Failed), (False, Unrunnable)])
def test_no_room_fails_only_a_cell_that_could_be_timed(machine, tmp_path, monkeypatch, has_gpu, outcome):
    def no_room(*_):
        raise Skipped("it needs about 30 GB")

    machine.has_gpu = has_gpu
    monkeypatch.setattr(remade_image, "cell_image", no_room)

    with pytest.raises(outcome, match="30 GB"):
        import_build("cell", RECIPE, exported(tmp_path))
