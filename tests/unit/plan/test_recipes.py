"""Flavor, provider and version become build.py flags; logs become causes."""

import pytest

from ortmatrix.plan.builds.cost import estimate_compile
from ortmatrix.plan.builds.recipe import Recipe, Source
from ortmatrix.plan.matrix.sections import BuildSection, Matrix
from ortmatrix.system import machine
from ortmatrix.targets.flavors import expected_features
from ortmatrix.targets.releases import DEFAULT_VERSION, REPOSITORY, by_version
from ortmatrix.targets.toolkits import TOOLKITS
from support import ROOT


def recipe(flavor="inference", provider="cpu", version="1.19.2", **options):
    return Recipe(flavor, provider, version, Source("git", "url", "ref"), BuildSection(**options))


@pytest.mark.parametrize(
    ("flavor", "flags"),
    [
        ("inference", ["--build_wheel"]),
        ("training", ["--enable_training", "--build_wheel"]),
        ("training-ops", ["--enable_training_ops", "--build_wheel"]),
        ("training-apis", ["--enable_training_apis"]),
    ],
)
def test_every_flavor_builds_its_library_and_all_but_the_lean_one_a_wheel(flavor, flags):
    found = recipe(flavor).flags()
    assert [flag for flag in found if "training" in flag or "wheel" in flag] == flags
    assert "--build_shared_lib" in found
    assert found[:2] == ["--config", "Release"]


def test_rocm_and_migraphx_combine():
    flags = recipe(provider="rocm+migraphx").flags()
    assert {"--use_rocm", "--use_migraphx", "--migraphx_home"} <= set(flags)
    assert flags.count("--rocm_home") == 1
    assert "--use_rocm" not in recipe(provider="migraphx").flags()
    assert "--rocm_home" in recipe(provider="migraphx", version="1.18.0").flags()
    assert "also builds the ROCm provider" in recipe(provider="migraphx", version="1.18.0").notes()[0]


@pytest.mark.parametrize(
    ("cell", "possible"),
    [
        (recipe(provider="rocm", version="1.22.2"), True),
        (recipe(provider="rocm", version="1.23.0"), False),
        (recipe(provider="rocm+migraphx", version="1.23.0"), False),
        (recipe(provider="migraphx", version="1.23.0"), True),
        (recipe(version="1.23.0", flags=["--use_rocm"]), False),
        (recipe("training-apis", version="1.13.1"), False),
        (recipe("training-apis", flags=["--build_wheel"]), False),
        (recipe(provider="tensorrt", dependencies="system"), False),
        (recipe(provider="tensorrt", dependencies="system", base_image="mine"), True),
        (recipe(provider="cuda", version="1.26.0", architectures=["70", "sm_120"]), True),
        (recipe(provider="cuda", version="1.27.0", architectures=["70"]), False),
        (recipe(provider="cuda", version="1.27.0", architectures=["70"], base_image="nvidia/cuda:12.8.1-x"), True),
        (recipe(provider="tensorrt", version="1.21.0", architectures=["120"]), False),
        (recipe(provider="cuda", version="1.21.0", architectures=["100"], dependencies="system"), False),
        (recipe(provider="cuda", architectures=["all", "90a-real"]), True),
    ],
)
def test_cells_that_cannot_exist(cell, possible):
    assert (cell.why_impossible() is None) == possible


def test_a_flag_is_given_only_to_versions_that_know_it():
    old, new = recipe(version="1.14.1").flags(), recipe(version="1.30.0").flags()
    assert not {"--no_telemetry", "--allow_running_as_root", "--compile_no_warning_as_error"} & set(old)
    assert {"--no_telemetry", "--allow_running_as_root", "--compile_no_warning_as_error"} <= set(new)
    assert "CMAKE_POLICY_VERSION_MINIMUM=3.5" in old
    assert "onnxruntime_USE_TELEMETRY=OFF" in recipe(version="1.29.0").flags()


def test_the_users_settings_reach_the_command():
    flags = ["--minimal_build extended", "--cmake_extra_defines", "A=1", "--enable_lto"]
    options = {"defines": ["-DB=x y"], "compiler": "gcc-13", "config": "minsizerel", "architectures": "8.6, sm_90"}
    cell = recipe(provider="cuda", flags=flags, **options)
    before, defines = (part.split("|") for part in "|".join(cell.flags()).split("|--cmake_extra_defines|"))
    assert before[:2] == ["--config", "MinSizeRel"]
    assert before[-3:] == ["--minimal_build", "extended", "--enable_lto"]
    assert defines[-3:] == ["CMAKE_CUDA_ARCHITECTURES=86;90", "A=1", "B=x y"]
    assert (cell.environment(), cell.packages) == ({"CC": "gcc-13", "CXX": "g++-13"}, ["g++-13"])


def test_each_vendor_takes_its_own_architectures():
    cuda, rocm = (recipe(provider=name, architectures=["sm_86", "gfx942"]).flags() for name in ("cuda", "rocm"))
    assert "CMAKE_CUDA_ARCHITECTURES=86" in cuda and "CMAKE_HIP_ARCHITECTURES=gfx942" in rocm


def test_the_lean_flag_cannot_join_a_wheel_unless_all_of_training_does():
    assert "use the flavor training-apis" in recipe(flags=["--enable_training_apis"]).why_impossible()
    assert recipe("training", flags=["--enable_training_apis"]).why_impossible() is None


def test_parallelism_follows_cores_and_memory_and_is_no_part_of_the_identity(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: list(range(16)))
    monkeypatch.setattr(machine, "available_memory", lambda: 25e9)
    assert (recipe().parallel(), recipe(provider="cuda").parallel(), recipe(parallel=3).parallel()) == (12, 4, 3)
    assert recipe(parallel=3).identity == recipe().identity != recipe(flags=["--enable_lto"]).identity


def test_a_shared_library_is_expected_to_drop_torch_interop():
    wheel, with_library = (expected_features("training", "1.19.2", has) for has in (False, True))
    assert wheel - with_library == {"torch_interop"}
    assert expected_features("training", "1.15.1", False) - wheel == {"legacy_trainer"}


@pytest.mark.parametrize("provider", TOOLKITS.values(), ids=TOOLKITS)
def test_each_dockerfile_defaults_to_the_tables_base_image(provider):
    text = (ROOT / "containers" / provider.dockerfile).read_text()
    assert f"ARG BASE={by_version(provider.base_images, DEFAULT_VERSION)}\n" in text


def reasons(*arguments, **options):
    return " ".join(patch.reason for patch in recipe(*arguments, **options).patches())


@pytest.mark.parametrize(
    ("words", "patched", "spared"),
    [
        ("onnxruntime_training", ("training-apis", "migraphx"), ("training", "migraphx")),
        ("onnxruntime_training", ("training-ops", "rocm"), ("training-ops", "cuda")),
        ("undeclared member", ("inference", "migraphx", "1.19.2"), ("inference", "migraphx", "1.21.0")),
        ("its own stream", ("inference", "migraphx", "1.20.2"), ("inference", "migraphx", "1.22.0")),
        ("_tpause", ("inference", "cpu", "1.24.1"), ("inference", "cpu", "1.22.1")),
        ("MIGraphX library too", ("inference", "rocm+migraphx", "1.19.0"), ("inference", "rocm+migraphx", "1.18.0")),
        ("MIGraphX library too", ("inference", "rocm+migraphx", "1.20.1"), ("inference", "rocm+migraphx", "1.21.0")),
        ("MIGraphX library too", ("inference", "rocm+migraphx", "1.19.2"), ("inference", "rocm", "1.19.2")),
        ("hipify", ("inference", "migraphx", "1.18.0"), ("inference", "migraphx", "1.19.2")),
    ],
)
def test_a_patch_reaches_only_the_cells_that_have_its_fault(words, patched, spared):
    assert words in reasons(*patched) and words not in reasons(*spared)


def test_system_dependencies_take_debians_toolkit_unless_an_image_is_named():
    debian, own = (recipe(provider="cuda", dependencies="system", base_image=image) for image in (None, "mine"))
    assert (debian.base_image, debian.debian_toolkit.dockerfile) == ("debian:trixie-slim", "debian-cuda.Dockerfile")
    assert (own.base_image, own.debian_toolkit) == ("mine", None)
    assert recipe(provider="cuda").base_image.startswith("nvidia/")


def test_migraphx_from_1_24_gets_rocm_7_1_or_is_refused():
    assert ":7.1-" in recipe(provider="migraphx", version="1.24.1").base_image
    assert (
        "`dependencies: upstream`"
        in recipe(provider="migraphx", version="1.24.1", dependencies="system").why_impossible()
    )


@pytest.mark.parametrize(
    ("provider", "version", "image"),
    [
        ("rocm", "1.18.2", "22.04:6.0."),
        ("rocm", "1.19.2", "22.04:6.1."),
        ("migraphx", "1.20.2", "22.04:6.1."),
        ("rocm+migraphx", "1.21.0", "24.04:6.2."),
        ("migraphx", "1.23.0", "24.04:6.4."),
        ("cuda", "1.17.3", "-cudnn8-"),
        ("cuda", "1.26.0", "cuda:12.8."),
        ("tensorrt", "1.27.0", "cuda:13.0."),
    ],
)
def test_a_release_gets_the_toolkit_of_its_time(provider, version, image):
    assert image in recipe(provider=provider, version=version).base_image


def test_cuda_training_is_refused_only_for_a_source_that_is_known_not_to_compile():
    def of(version, ref, flavor="training-apis", provider="cuda"):
        return Recipe(flavor, provider, version, Source("git", REPOSITORY, ref), BuildSection())

    assert "do not compile" in of("1.25.0", "v1.25.0").why_impossible()
    assert "do not compile" in of("1.30.0", "v1.30.0", provider="tensorrt").why_impossible()
    assert not of("1.24.4", "v1.24.4").why_impossible() and not of("1.25.0", "v1.25.0", "inference").why_impossible()
    branch = of("1.28.0", "mended")
    assert not branch.why_impossible() and "reported not to compile" in branch.notes()[0]


def test_the_default_cuda_build_keeps_ptx_for_newer_gpus():
    assert "CMAKE_CUDA_ARCHITECTURES=75;80;90" in recipe(provider="cuda", version="1.22.0").flags()
    assert "CMAKE_CUDA_ARCHITECTURES=75;80;90;90-virtual" in recipe(provider="cuda", version="1.23.0").flags()


@pytest.mark.parametrize(("architectures", "off"), [(["gfx1100"], True), (["gfx90a:xnack-"], False), ([], False)])
def test_rocms_attention_kernels_are_left_out_where_no_gpu_has_them(architectures, off):
    flags = recipe(provider="rocm", architectures=architectures).flags()
    assert ("onnxruntime_USE_COMPOSABLE_KERNEL_CK_TILE=OFF" in flags) == off


def test_tensorrt_is_a_cuda_build_with_its_releases_library():
    cuda, tensorrt = recipe(provider="cuda"), recipe(provider="tensorrt")
    assert set(tensorrt.describe().command) ^ set(cuda.describe().command) == {"--use_tensorrt", "--tensorrt_home"}
    assert any("cuda code for 80" in part for part in estimate_compile(tensorrt, "").seconds)
    assert tensorrt.packages == ["libnvinfer-dev=10.2.0.19-1+cuda12.5"]
    assert recipe(provider="tensorrt", packages=["libnvinfer-dev=10.9"]).packages == ["libnvinfer-dev=10.9"]
    assert recipe(provider="tensorrt", base_image="mine").packages == []


def test_xnnpack_is_downloaded_or_debians():
    upstream, system = (recipe(provider="xnnpack", dependencies=each) for each in ("upstream", "system"))
    assert "--use_xnnpack" in upstream.flags() and not upstream.packages
    assert system.packages == ["libxnnpack-dev"]
    (shim,) = (flag.partition("=/opt/")[2] for flag in system.flags() if "GOOGLEXNNPACK" in flag)
    assert (ROOT / "containers" / shim / "CMakeLists.txt").is_file()


def test_neither_joins_the_default_matrix():
    assert Matrix().providers == ["cpu", "cuda", "rocm", "migraphx"]
