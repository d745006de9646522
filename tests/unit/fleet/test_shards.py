import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmatrix.fleet.shards import build_job, job_name
from ortmatrix.plan.plan import Options, plan_matrix


def jobs(cli, matrix, hardware, *options):
    cli.write("matrix.yaml", matrix)
    planned = cli("plan", "--hardware", hardware, "--json", *options).json
    return [job["cell"] for job in planned["builds"]], {job["name"]: job for job in planned["shards"]}


def test_shards_split_by_hardware_and_workload_and_never_by_binary(cli):
    builds, shards = jobs(cli, "workloads: [mlp, cnn]", "amd, nvidia, cpu")

    assert list(shards) == [f"{kind}-{name}" for kind in ("cpu", "nvidia", "amd") for name in ("mlp", "cnn")]
    assert shards["nvidia-cnn"]["cells"] == [f"{f}-cuda@1.19.2" for f in ("inference", "training", "training-apis")]
    assert len(shards["amd-mlp"]["cells"]) == 6
    assert len(builds) == 8  # twelve cells, four of them published
    assert shards["cpu-mlp"]["builds"] == ["training-apis-cpu@1.19.2"]


def test_cells_without_hardware_ride_along_and_are_built_only_on_request(cli):
    matrix = "{workloads: mlp, flavors: inference}"
    builds, shards = jobs(cli, matrix, "cpu")

    assert builds == []
    assert len(shards["cpu-mlp"]["cells"]) == 4
    assert len(jobs(cli, matrix, "cpu", "--build")[0]) == 4


def test_an_impossible_cell_gets_no_runner_and_no_build(cli):
    builds, shards = jobs(
        cli, "{versions: 1.23.0, workloads: mlp, flavors: inference, providers: [cpu, rocm]}", "cpu,amd"
    )

    assert builds == []
    assert {name: shard["cells"] for name, shard in shards.items()} == {
        "cpu-mlp": ["inference-cpu@1.23.0", "inference-rocm@1.23.0"]
    }


def test_baseline_and_references_join_the_shards_that_need_them(cli):
    matrix = """
    workloads: mlp
    flavors: training-apis
    providers: [cpu, cuda]
    baseline: training-apis-cpu
    reference: [onnxruntime==1.19.2, onnxruntime-gpu==1.19.2, our-own-build==1.0]
    """
    _, shards = jobs(cli, matrix, "cpu,nvidia")

    assert shards["cpu-mlp"]["cells"] == ["training-apis-cpu@1.19.2", "onnxruntime==1.19.2", "our-own-build==1.0"]
    assert set(shards["nvidia-mlp"]["cells"]) > {*shards["cpu-mlp"]["cells"], "onnxruntime-gpu==1.19.2"}
    assert shards["nvidia-mlp"]["builds"] == ["training-apis-cpu@1.19.2", "training-apis-cuda@1.19.2"]


@pytest.mark.parametrize(("options", "count"), [([], 3), (["--build"], 5)])
def test_cells_with_the_default_clang_compile_in_one_job(cli, options, count):
    matrix = """
    workloads: mlp
    flavors: [inference, training, training-apis, training-ops]
    providers: [cpu, migraphx]
    include:
      - {id: all-cpu-cells, flavor: training-apis, provider: cpu, build: {compiler: gcc}}
      - {id: xnn, flavor: inference, provider: xnnpack}
    """
    path = cli.write("matrix.yaml", matrix)
    planned = cli("plan", "--hardware", "cpu,amd", "--json", *options).json
    plan = plan_matrix(Options(matrix=path))  # as in the workflow, `build` is not told of --build

    compiled = {job["name"]: [cell.id for cell in build_job(plan, job["name"]).cells] for job in planned["builds"]}

    shared, *alone = compiled.values()
    assert [job["cell"] for job in planned["builds"]] == [", ".join(cells) for cells in compiled.values()]
    assert len(shared) == count and {"xnn", "training-ops-cpu@1.19.2"} < set(shared)
    assert [len(cells) for cells in alone] == [1] * 5
    assert planned["shards"][0]["builds"] == [next(iter(compiled)), job_name("all-cpu-cells")]
    assert [cell.id for cell in build_job(plan, "xnn").cells] == ["xnn"]


def test_a_cpu_baseline_is_built_for_a_fleet_of_gpus(cli):
    matrix = "{workloads: mlp, flavors: training-apis, providers: [cpu, cuda], baseline: training-apis-cpu}"

    assert jobs(cli, matrix, "nvidia")[0] == ["training-apis-cpu@1.19.2", "training-apis-cuda@1.19.2"]


@given(st.lists(st.text(st.characters(codec="utf-8"), min_size=1) | st.text("aA-*. ", min_size=1), unique=True))
def test_job_names_are_plain_and_distinct(texts):
    names = [job_name(text) for text in texts]

    assert len(set(names)) == len(texts)
    assert all(re.fullmatch(r"[a-z0-9@+_][a-z0-9.@+_-]{0,70}", name) for name in names)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["plan", "--hardware", "nvdia"], "Did you mean 'nvidia'"),
        (["plan", "--hardware", "amd", "--provider", "cpu"], "no cell can be timed on amd"),
        (["run", "--shard", "cpu-mpl"], "Did you mean 'cpu-mlp'"),
        (["run", "--shard", "amd-mlp", "--hardware", "cpu"], "there is no shard 'amd-mlp'"),
        (["run", "--hardware", "cpu"], "Add --shard"),
        (["build", "--job", "*"], "there is no build '*'"),
        (["slurm", "--sbatch", "intel:time=5"], "unknown hardware 'intel'"),
        (["slurm", "--sbatch", "comment=a\nb"], "cannot read"),
        (["slurm", "--resume"], "--batch"),
    ],
)
def test_bad_usage_is_refused_with_the_cure(cli, arguments, message):
    assert message in cli(*arguments, status=2).err
