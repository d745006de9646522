"""The time of a WebGPU row against a plain loop that fetches its outputs. Needs SwiftShader, or a GPU with Vulkan."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import Targets, ortmatrix
from ortmatrix.binaries.obtain import obtain
from ortmatrix.binaries.plugins import PLUGIN, obtain_library
from ortmatrix.system.devices import choose_device
from ortmatrix.targets.providers import PROVIDERS

WEBGPU = PROVIDERS["webgpu"]
ROUNDS = 3  # of both, in turn
PLAIN_LOOP = """
import json, sys, time
import numpy as np, onnxruntime as ort
ort.register_execution_provider_library("plugin", sys.argv[1])
options = ort.SessionOptions()
options.intra_op_num_threads = 1
options.add_provider_for_devices([each for each in ort.get_ep_devices() if each.ep_name == sys.argv[2]][:1], {})
session = ort.InferenceSession(sys.argv[3], options)
feeds, times = {"x": np.ones(session.get_inputs()[0].shape, "float32")}, []
for _ in range(15):
    started = time.perf_counter()
    session.run(None, feeds)
    times.append(time.perf_counter() - started)
print(json.dumps(times[3:]))
"""


def write_products(path: Path, size: int) -> Path:
    weights = numpy_helper.from_array(np.random.default_rng(0).standard_normal((size, size), "float32"), "w")
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [size, size]) for name in "xy")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["h"]), helper.make_node("MatMul", ["h", "w"], ["y"])]
    graph = helper.make_graph(nodes, "products", [x], [y], [weights])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def plain_loop(model: Path) -> float:
    assert WEBGPU.package and WEBGPU.plugin
    device = choose_device(WEBGPU.hardware, allow_software=True)
    python = obtain(WEBGPU.package, "3.11").python
    plugin = obtain_library(PLUGIN, WEBGPU.plugin, "3.11", for_container=False).path
    printed = subprocess.check_output(
        list(map(str, [python, "-I", "-c", PLAIN_LOOP, plugin, WEBGPU.ort_name, model])),
        env=os.environ | device.environment | {"ORT_DISABLE_TELEMETRY": "1"},
    )
    return float(median(json.loads(printed)))


def main() -> None:
    targets = Targets()
    options = ("--plugin", WEBGPU.plugin, "--provider", WEBGPU.name, "--software-gpu", "--budget", 2, "--json")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for size in (64, 256):
            model, ratios = write_products(folder / f"{size}.onnx", size), []
            for _ in range(ROUNDS):
                (row,) = ortmatrix("compare", WEBGPU.package, "--model", model, *options, cwd=folder).json["results"]
                ratios.append(row["seconds_per_step"] / plain_loop(model))
            step, device = row["seconds_per_step"] * 1e3, "{name} ({kind})".format(**row["device"])
            figure = f"{step:.1f} ms a step on {device}: {median(ratios) - 1:+.1%} against a plain loop"
            targets.judge(figure, "within 15%", abs(median(ratios) - 1) <= 0.15)
    targets.exit()


if __name__ == "__main__":
    main()
