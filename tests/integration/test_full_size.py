"""The built-in workloads of full size."""

import math

import onnx
import pytest

from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.workloads.workload import prepare_workload
from support import INFERENCE, QUICK, TRAINING

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("name", "millions"), [("resnet50", 25.5), ("bert", 109), ("decoder", 127)])
def test_it_has_the_weights_of_its_namesake_and_two_builds_agree_on_it(cli, name, millions):
    model = onnx.load(prepare_workload(WorkloadSpec(name)).model)
    assert sum(math.prod(each.dims) for each in model.graph.initializer) / 1e6 == pytest.approx(millions, rel=0.01)
    rows = cli("compare", INFERENCE, TRAINING, "--workload", name, *QUICK, "--json").rows(status="ok")
    second = ("generate", "agree") if name == "decoder" else ("training", None)
    assert [(row["mode"], row["outputs"]) for row in rows if row["cell"] == TRAINING] == [
        ("inference", "agree"),
        second,
    ]
    assert all(row["losses"][-1] < row["losses"][0] for row in rows if row["losses"])
