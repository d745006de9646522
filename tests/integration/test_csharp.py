"""Driver csharp. Whatever needs .NET is slow."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, plan_binaries
from ortmatrix.records import Settings
from ortmatrix.targets import companions
from support import INFERENCE, QUICK, ROOT, TRAINING, needs


def test_a_wheel_without_a_library_is_unsupported(cli):
    rows = cli("compare", TRAINING, "--driver", "csharp", "--workload", "mlp", "--json", status=3).rows()
    assert [(row["driver"], row["status"]) for row in rows] == [("csharp", "unsupported")] * 2
    assert "libonnxruntime.so" in rows[0]["reason"]


def test_without_an_sdk_the_row_is_skipped_with_the_cure_and_its_c_row_runs(tmp_path, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, *more: None if name in ("dotnet", "micromamba") else which(name))
    monkeypatch.setattr(companions, "DOTNET_MAJOR", 999)  # one that is in no cache
    options = Options(drivers=["csharp"], modes=["inference"], workloads=["mlp"], settings=Settings(budget=0.2))
    c, csharp = run(plan_binaries([INFERENCE], options), RunOptions(tmp_path)).results
    assert (c.driver, c.status, csharp.status) == ("c", "ok", "skipped")
    assert "Put a .NET SDK" in csharp.reason


@pytest.fixture
def toolchain(engine):
    needs(shutil.which("dotnet") or shutil.which("micromamba"), "a .NET SDK or micromamba")


@pytest.mark.slow
def test_csharp_gives_cs_answers_on_a_wheels_library_for_every_kind_of_value(cli, toolchain):
    kinds = {"text": TensorProto.STRING, "half": TensorProto.FLOAT16, "flag": TensorProto.BOOL}
    inputs = [helper.make_tensor_value_info(name, kind, [2]) for name, kind in kinds.items()]
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in kinds]
    nodes.append(helper.make_node("SequenceConstruct", ["half", "half"], ["list"]))
    outputs = [helper.make_tensor_value_info(f"{name}_out", kind, [2]) for name, kind in kinds.items()]
    outputs.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT16, [2]))
    graph = helper.make_graph(nodes, "kinds", inputs, outputs)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), cli.folder / "m.onnx"
    )
    np.savez(cli.folder / "in.npz", text=["grüß", "a\nb"], half=np.array([1, 2], "float16"), flag=[True, False])

    options = ["--driver", "csharp", "--model", "m.onnx", "--inputs", "in.npz", "--operators"]
    row = cli("compare", INFERENCE, *options, "--json", *QUICK).row(driver="csharp")
    assert (row["baseline"], row["baseline_driver"], row["outputs"]) == (INFERENCE, "c", "agree")


@pytest.mark.slow
def test_the_example_trains_and_exports_from_csharp_on_the_lean_build(cli, toolchain):
    done = cli("run", "--build", "--matrix", ROOT / "examples/csharp.yaml", "--json", *QUICK)
    for mode in ("training", "finetune"):
        c, csharp = done.rows(cell="training-apis-cpu@1.21.0", mode=mode)
        assert (csharp["driver"], csharp["baseline_driver"], csharp["losses"]) == ("csharp", "c", c["losses"])
    assert set(csharp["checks"]) == {"evaluate", "resume", "export"}
    assert csharp["checks"] == c["checks"]
