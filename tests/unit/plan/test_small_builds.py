"""The recipes of reduced, minimal and cross builds."""

import platform
from dataclasses import replace

import pytest

from models import classifier, save
from ortmatrix.compiling.builds import MANIFEST, Manifest, find_build
from ortmatrix.errors import InputError
from ortmatrix.plan.builds.recipe import Recipe, Source
from ortmatrix.plan.matrix.sections import BuildSection
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.plan.small_builds import plan_small_builds
from ortmatrix.system.cache import cached
from ortmatrix.targets.toolkits import COMMON_FLAGS

OTHER = "linux-aarch64" if platform.machine() == "x86_64" else "linux-x86_64"
DEBIAN = "source: debian, dependencies: system"


def recipe_of(cli, build, flavor="inference", provider="cpu"):
    path = cli.write("m.yaml", f"flavors: {flavor}\nproviders: {provider}\nbuild: {{{DEBIAN}, {build}}}")
    (cell,) = plan_matrix(Options(matrix=path)).cells
    assert cell.binary is None  # no wheel stands in for it
    return cell.recipe


def test_the_builds_each_add_their_flags(cli):
    matrix = cli.write("m.yaml", f"build: {{{DEBIAN}, glibc: image}}")
    full, reduced, minimal = (cell.recipe for cell in plan_small_builds(Options(matrix, models=["cnn"]), None).cells)
    assert (
        full.identity
        == Recipe("inference", "cpu", "1.21.0", Source("debian"), BuildSection(dependencies="system")).identity
    )
    assert set(reduced.flags()) - set(full.flags()) == {
        "--include_ops_by_config",
        "/files/operators.config",
        "--enable_reduced_operator_type_support",
    }
    assert {"MinSizeRel", "--minimal_build", "--disable_exceptions", "--disable_ml_ops"} <= set(minimal.flags())
    assert not {"--build_wheel", "--use_full_protobuf"} & set(minimal.flags())
    forest = replace(minimal, operator_list=cli.write("list", "ai.onnx.ml;1;ZipMap\n"))
    assert "--disable_ml_ops" not in forest.flags()


def test_another_model_is_another_build_in_the_same_tree(cli):
    save(cli.folder, classifier())
    before = recipe_of(cli, "models: model.onnx")
    digest = before.files_digest
    save(cli.folder, classifier("Tanh"))
    assert before.files_digest != digest and recipe_of(cli, "models: [cnn]").identity == before.identity


@pytest.fixture
def finish(tmp_path, monkeypatch):
    """Leaves a build in a cache of the test's own, as a compile of the recipe does."""
    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path / "cache"))

    def leave(recipe):
        made = Manifest(recipe=recipe.digest, version=recipe.version, sha256="", build=recipe.describe(), components={})
        return cached("builds", recipe.digest, "", lambda out: (out / MANIFEST).write_text(made.model_dump_json()))

    return leave


def test_a_minimal_build_for_size_and_one_for_speed_are_two(cli, finish):
    small, fast = recipe_of(cli, "minimal: basic"), recipe_of(cli, "minimal: basic, config: Release")
    folder = finish(small)
    assert small.identity != fast.identity and find_build(fast) is None
    assert find_build(recipe_of(cli, "minimal: basic, config: MinSizeRel, precompiled_headers: true")) == folder


def test_a_build_is_found_only_while_its_version_would_be_built_the_same_way(finish, monkeypatch):
    branch = Recipe("inference", "cpu", None, Source("git", "url", "branch"), BuildSection())
    folder = finish(replace(branch, version="1.18.0"))
    assert find_build(branch, check_tree=False) == folder
    monkeypatch.setitem(COMMON_FLAGS, "--only_for_old_tags", "<1.19")
    assert find_build(branch) is None


def test_a_cross_build_is_a_library_with_a_toolchain(cli):
    recipe = recipe_of(cli, f"platform: {OTHER}")
    assert "CMAKE_TOOLCHAIN_FILE=/opt/recipe/cross.cmake" in recipe.flags() and "--build_wheel" not in recipe.flags()


def test_link_time_optimization_brings_its_archiver(cli):
    assert recipe_of(cli, "flags: [--enable_lto]").packages == ["llvm-19"]


@pytest.mark.parametrize(
    ("build", "flavor", "provider", "words"),
    [("minimal: basic", "training", "cpu", "training-apis"), ("models: cnn", "inference", "cuda", "cpu provider")],
)
def test_what_cannot_be_small_is_said_by_the_plan(cli, build, flavor, provider, words):
    assert words in recipe_of(cli, build, flavor, provider).why_impossible()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "needs a model"),
        (["--model", "cnn", "--driver", "python"], "--driver"),
        (["--model", "cnn", "--platform", "mips"], "linux-aarch64"),
    ],
)
def test_shrink_refuses_before_it_builds(cli, options, words):
    assert words in cli("shrink", "--out", "small", *options, status=2).err


def test_shrink_builds_for_an_old_glibc_unless_the_matrix_says_otherwise(tmp_path, monkeypatch):
    def recipes(build):
        (tmp_path / "m.yaml").write_text(f"build: {{source: debian, dependencies: system, {build}}}")
        return [cell.recipe for cell in plan_small_builds(Options(tmp_path / "m.yaml", models=["cnn"]), None).cells]

    monkeypatch.setattr("shutil.which", lambda name: name)
    asked = {"": "2.28", "glibc: 2.35": "2.34", "glibc: image": None, "base_image: mine": None}
    assert {build: {each.glibc for each in recipes(build)}.pop() for build in asked} == asked
    full = recipes("")[0]
    assert not full.makes_wheel and "FETCHCONTENT_SOURCE_DIR_PROTOBUF=/opt/sources/protobuf" in full.flags()
    assert recipes("link: static")[0].digest != full.digest
    with pytest.raises(InputError, match=r"from 2\.28"):
        recipes("glibc: 2.5")
