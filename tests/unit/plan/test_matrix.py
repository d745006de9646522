"""Matrix files, clean and as people type them."""

import itertools
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmatrix.errors import Failed, InputError
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.plan import Options, plan_binaries, plan_matrix
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.releases import RELEASES
from ortmatrix.targets.toolkits import BUILT_PROVIDERS

CLEAN = 'versions: ["1.20", 1.19.2]\nflavors: [training-apis]\nproviders: [cuda, migraphx]\n'
CLEAN_IDS = [f"training-apis-{name}@{version}" for version in ("1.20", "1.19.2") for name in ("cuda", "migraphx")]


@pytest.fixture(autouse=True)
def no_index(monkeypatch):
    """Without waiting for pip to say so."""

    def refuse(*_):
        raise Failed("no index")

    monkeypatch.setattr("ortmatrix.plan.binary_names.published_versions", refuse)


def plan(folder, content, **options):
    (folder / "m.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return plan_matrix(Options(matrix=folder / "m.yaml", **options))


def ids(planned):
    return [cell.id for cell in planned.cells]


def test_the_built_in_matrix_has_twelve_cells_and_four_wheels(cli):
    cells = cli("plan", "--json").json["cells"]
    pairs = itertools.product(["inference", "training", "training-apis"], ["cpu", "cuda", "rocm", "migraphx"])
    assert [cell["id"] for cell in cells] == [f"{flavor}-{provider}@1.19.2" for flavor, provider in pairs]
    assert [cell["binary"].partition("==")[0] for cell in cells if cell["origin"] == "published"] == [
        "onnxruntime",
        "onnxruntime-gpu",
        "onnxruntime-training-cpu",
        "onnxruntime-training",
    ]
    assert "`ortmatrix run --build --only inference-rocm@1.19.2`" in cells[2]["reason"]
    assert all(cell["build"]["flags"] for cell in cells)


def test_plan_leaves_the_cache_and_the_folder_untouched(cli):
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "cache")
    assert "tools/ci_build/build.py" in cli("plan", "--build").out
    assert list(cli.folder.iterdir()) == []


def test_init_writes_the_default_matrix_and_keeps_the_users(cli):
    before = cli("plan", "--json").json
    cli("init")
    assert [cell["id"] for cell in cli("plan", "--json").json["cells"]] == [cell["id"] for cell in before["cells"]]
    cli.write("matrix.yaml", "mine")
    assert "exists" in cli("init", status=2).err
    assert (cli.folder / "matrix.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("[cuda, migraphx]", "\n\u00a0\u202f-\u3000cuda\u200b\n  - mi\u00adgraphx\u2028"),
        CLEAN.replace("\nproviders", "\n\ufeffproviders"),
        CLEAN.replace("cuda", "CUDA").replace("migraphx", "MIGraphX"),
        CLEAN.replace("cuda", "CUDAExecutionProvider"),
        CLEAN.replace("training-apis", "training_apis"),
        CLEAN.replace("flavors", "flavours"),
        CLEAN.replace("providers", "Providers"),
        CLEAN.replace("1.19.2", "v1.19.2"),
        CLEAN.replace('"1.20"', "1.20"),
        CLEAN.replace("[training-apis]", "training-apis"),
        CLEAN.replace("[cuda, migraphx]", "cuda, migraphx"),
        CLEAN.replace("[cuda, migraphx]", "\n  - cuda\n  - migraphx\n  - cuda"),
        f"---\n{CLEAN}exclude:\ninclude: []\n...\n",
    ],
)
def test_a_file_as_typed_gives_the_clean_files_cells(tmp_path, typed):
    assert ids(plan(tmp_path, typed)) == CLEAN_IDS


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("typed", "line", "words"),
    [
        ("flavors:\n\t- inference\n", 2, "spaces instead of tabs"),
        (
            "flavors: [inference]\nmodes: [training]\nflavours: [training]\n",
            3,
            "duplicate key 'flavours', first on line 1",
        ),
        ("modes: [training]\nprovders: [cpu]\n", 2, "Did you mean 'providers'"),
        ("include:\n  - flavor: inference\n    build:\n      flgs: [-x]\n", 4, "Did you mean 'flags'"),
        ("exclude:\n  flavor: training\n  provder: cpu\n", 3, "Did you mean 'provider'"),
        ("providers:\n  - cpu\n  - cdua\n", 3, "Did you mean 'cuda'"),
        ("providers: [cpu]\nexclude:\n  - {flavor: training}\n  - {provider: rocm}\n", 4, "matches no cell"),
        ("include:\n  - {id: a, flavor: inference}\n  - {id: a, flavor: training}\n", 3, "two cells have the id 'a'"),
        ("versions:\n  - 1.19.2\n  - 1.19.7\n", 3, "nearest release is 1.19.2"),
        ("versions: [1.2.3]\n", 1, "does not exist"),
        ("flavors: inference\nproviders: cpu\x07\n", 2, "U+0007"),
        (("# für uns\n" + CLEAN).encode("cp1252"), 1, "Save it as UTF-8"),
        (CLEAN.replace('"1.20"', "“1.20”"), 1, "a left double quotation mark"),
        ("flavors: inference\nproviders: 'cu\u200bda'\n", 2, "a zero width space"),
        (f"```yaml\n{CLEAN}```\n", 1, "'`'"),
        ("include: [{flavor: inference, provider: webgpu}]", 1, "Add a `binary:` or a `plugin:`"),
        ("include: [{id: a, binary: onnxruntime==1.20.9}]\n", 1, "nearest release is 1.20.2"),
        ("versions: [latest]\n", 1, "not a version"),
        (BOMB, 5, "limit of 50,000 values"),
        ("flavors: &a [*a]\n", 1, "no finished anchor"),
        ("flavors: " + "[" * 5000 + "]" * 5000, 1, "limit of 16 levels"),
        ("#" * 300_000, 1, "limit of 256 KiB"),
        (f"versions: [{', '.join(RELEASES)}]\ninclude: [{'{flavor: inference}, ' * 40}]", 2, "limit of 2,000"),
        ("include:\n  - {id: mine, binary: dist/none.whl}\n", 2, "does not exist"),
        ("\nbaseline: inferenc-cpu\n", 2, "Did you mean 'inference-cpu@1.19.2'"),
        ("versions: [1.20.0]\nbuild:\n  source: debian\n", 3, "this source is 1.21.0"),
        ("build:\n  flags: [--config, Debug]\n", 2, "Use the key `config`"),
        ("workloads: [mlp, resnet]\n", 1, "unknown workload 'resnet'"),
        ("workloads:\n  - a/m.onnx\n  - b/m.onnx\n", 3, "two workloads"),
        ("- inference\n", 1, "keys and values"),
        ("flavors: [inference\nproviders: [cpu]\n", 2, "starts on line 1"),
        ("flavors: [inference]\n---\nflavors: [training]\n", 2, "second document"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_its_line_and_the_cure(tmp_path, typed, line, words):
    with pytest.raises(InputError) as raised:
        plan(tmp_path, typed)
    assert f"m.yaml:{line}: " in raised.value.cause
    assert words in str(raised.value)
    assert raised.value.cure


def test_a_bad_matrix_exits_2_with_nothing_on_standard_output(cli):
    cli.write("matrix.yaml", "flavors: [infernce]\n")
    done = cli("run", "--json", status=2)
    assert (done.out, done.err.partition(" unknown")[0]) == ("", "ortmatrix: matrix.yaml:1:")


def test_exclude_comes_before_include_and_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "my.whl").touch()
    planned = plan(
        tmp_path,
        """
        flavors: [inference, training]
        providers: [cpu]
        exclude: [{flavor: training}]
        include:
          - {flavor: training, provider: cpu, binary: my.whl}
          - &lto {id: lto, flavor: inference, build: {flags: [--enable_lto]}}
          - {<<: *lto, id: again}
        reference: onnxruntime==1.19.2
        """,
    )
    assert ids(planned) == ["inference-cpu@1.19.2", "training-cpu@1.19.2", "lto", "again", "onnxruntime==1.19.2"]
    assert planned.cells[1].binary == str(tmp_path / "my.whl")
    assert planned.cells[3].binary is None, "a published wheel must not stand in for a build with other flags"
    assert "--enable_lto" in planned.cells[3].recipe.flags()


@pytest.mark.parametrize(
    ("only", "skip", "expected"),
    [
        (["training-apis-cuda"], [], [0, 2]),
        (["*@1.20"], [], [0, 1]),
        (["*-CUDA@v1.19.2", "*migraphx@1.20"], [], [1, 2]),
        ([], ["*cuda"], [1, 3]),
    ],
)
def test_only_and_skip(tmp_path, only, skip, expected):
    assert ids(plan(tmp_path, CLEAN, only=only, skip=skip)) == [CLEAN_IDS[index] for index in expected]


def test_a_source_with_a_version_overrides_the_default_even_where_it_is_written_out(tmp_path):
    typed = "versions: [1.19.2]\nflavors: inference\nproviders: cpu\nbuild: {source: debian}"
    assert ids(plan(tmp_path, typed)) == ["inference-cpu@1.21.0"]


def test_a_given_binarys_id_has_the_version_in_its_name(tmp_path):
    (tmp_path / "onnxruntime-linux-x64-1.22.0.tgz").touch()
    binaries = ["onnxruntime==1.21.0", "onnxruntime-linux-x64-1.22.0.tgz"]
    typed = json.dumps({"flavors": [], "include": [{"flavor": "inference", "binary": each} for each in binaries]})
    assert ids(plan(tmp_path, typed)) == ["inference-cpu@1.21.0", "inference-cpu@1.22.0"]


def test_a_reference_has_its_packages_provider_and_comes_only_with_a_cell_of_it(tmp_path):
    typed = "flavors: inference\nreference: [onnxruntime==1.19.2, onnxruntime-gpu==1.19.2]"
    cells = plan(tmp_path, typed, only=["*-cuda"]).cells
    assert [(cell.id, cell.provider) for cell in cells if cell.reference] == [("onnxruntime-gpu==1.19.2", "cuda")]


def test_a_baseline_that_is_not_selected_is_not_dropped_in_silence(cli):
    cli.write("matrix.yaml", "baseline: inference-cpu")
    assert "The baseline 'inference-cpu' is not selected" in cli("plan", "--only", "training-*").err


def test_pips_name_at_url_is_that_url_and_an_empty_name_is_refused():
    url = f"https://example.com/a.whl#sha256={'0' * 64}"
    assert plan_binaries([f"onnxruntime @ {url}"], Options()).cells[0].binary == url
    with pytest.raises(InputError, match="empty"):
        plan_binaries([" "], Options())


def test_a_repeated_binary_gets_a_number():
    assert ids(plan_binaries(["onnxruntime==1.19.2"] * 3, Options())) == [
        f"onnxruntime==1.19.2{n}" for n in ("", "#2", "#3")
    ]


def subsets(items):
    return st.lists(st.sampled_from(list(items)), min_size=1, max_size=4, unique=True)


@given(subsets(RELEASES), subsets(FLAVORS), subsets(BUILT_PROVIDERS), st.data())
def test_the_cells_are_the_product_in_order_without_the_excluded(tmp_path_factory, versions, flavors, providers, data):
    flavor, provider = data.draw(st.sampled_from(flavors)), data.draw(st.sampled_from(providers))
    matrix = {"versions": versions, "flavors": flavors, "providers": providers}
    matrix |= {"exclude": {"flavor": flavor, "provider": provider}, "include": {"id": "x", "binary": "onnxruntime"}}
    product = itertools.product(versions, flavors, providers)
    expected = [f"{f}-{p}@{v}" for v, f, p in product if (f, p) != (flavor, provider)]
    assert ids(plan(tmp_path_factory.mktemp("m"), json.dumps(matrix))) == [*expected, "x"]


@given(
    st.lists(st.sampled_from([*"[]{}:,-&*!|>'\"#\n\t ?", "flavors", "include", "build", "a", "source", "\n  ", ": "]))
)
def test_no_text_gets_anything_but_a_plan_or_an_error_with_a_line(tmp_path_factory, pieces):
    try:
        assert plan(tmp_path_factory.mktemp("m"), "".join(pieces)).cells
    except InputError as error:
        assert re.search(r"m\.yaml:\d+: ", error.cause)


@pytest.mark.parametrize(
    ("parse", "typed", "value"),
    [
        (spelling.seconds, "2,5s", 2.5),
        (spelling.seconds, "2 min", 120),
        (spelling.percent, "0.5%", 0.5),
        (spelling.shape, "1X128", (1, 128)),
        (spelling.shape, "[1, 3×224]", (1, 3, 224)),
        (spelling.python_version, "3.10", "3.10"),
    ],
)
def test_option_values_as_typed(parse, typed, value):
    assert parse(typed) == value


@pytest.mark.parametrize(
    ("option", "words"),
    [
        (["--budget", "0"], "out of range"),
        (["--budget", "1,000"], "not understood"),
        (["--threshold", "nan"], "not understood"),
        (["--provider", "cdua"], "Did you mean 'cuda'"),
        (["--provider", "gpu"], "The GPU providers are: tensorrt, cuda, rocm, migraphx, webgpu."),
        (["--provider", "cpu", "--provider", "webgpu"], "no cell has the provider webgpu"),
        (["--across", "providers"], "Did you mean 'provider'"),
        (["--fail-on", "slower,diffr"], "Did you mean 'differ'"),
        (["--only", "nothing"], "matches no cell"),
        (["--workload", "cn"], "Did you mean 'cnn'"),
        (["--shape", "x=1x2"], "Add --model"),
        (["--matrix", Path("none.yaml")], "cannot read"),
    ],
)
def test_bad_options_exit_2(cli, option, words):
    assert words in cli("run", *option, status=2).err
