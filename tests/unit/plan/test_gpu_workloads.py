"""The workloads of full size are for GPUs, and cost a laptop nothing."""

from ortmatrix.fleet.shards import shards_of
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.plan.rows import list_rows
from support import ROOT

SMALL, FULL_SIZE = ["mlp", "cnn", "transformer"], ["resnet50", "bert", "decoder"]


def planned(matrix=ROOT / "matrix.yaml", **options):
    return plan_matrix(Options(matrix=matrix, **options))


def tasks(plan):
    return [f"{specs[0].name} {mode}" for specs, mode in plan.tasks]


def test_only_a_machine_with_a_gpu_gets_them():
    laptop, runner = (tasks(planned().on_machine(has_gpu)) for has_gpu in (False, True))
    assert laptop == [f"{name} {mode}" for name in SMALL for mode in ("inference", "training")]
    more = [f"{name} {mode}" for name in FULL_SIZE[:2] for mode in ("inference", "training")]
    assert runner == [*laptop, *more, "decoder inference", "decoder generate"]
    shards = [each.name for each in shards_of(planned(), ["cpu", "nvidia"])]
    assert shards == [*(f"cpu-{name}" for name in SMALL), *(f"nvidia-{name}" for name in SMALL + FULL_SIZE)]


def test_they_run_on_the_gpu_cells_beside_one_cpu_row():
    providers = {f"{flavor}-{name}@1.19.2": [name] for flavor in ("inference", "training") for name in ("cpu", "cuda")}
    rows = list_rows(planned().on_machine(True), providers, ["bert"], "inference", lambda *_: "python", lambda _: True)
    assert [(row.cell.partition("@")[0], row.provider) for row in rows] == [
        ("inference-cuda", "cuda"),
        ("training-cuda", "cuda"),
        ("inference-cuda", "cpu"),
    ]


def test_one_that_is_named_runs_anywhere_and_a_matrix_of_own_workloads_gains_none(tmp_path):
    assert tasks(planned(workloads=["decoder"]).on_machine(False)) == ["decoder inference", "decoder generate"]
    assert tasks(planned(modes=["generate"]).on_machine(False)) == ["decoder generate"]
    (tmp_path / "matrix.yaml").write_text("workloads: [mlp]")
    assert tasks(planned(tmp_path / "matrix.yaml").on_machine(True)) == ["mlp inference", "mlp training"]
