"""What the harness itself costs: the default run, `plan`, and the worker's timing against a bare loop."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from common import INFERENCE, Targets, ortmatrix
from ortmatrix.binaries.obtain import obtain
from ortmatrix.launch.launcher import Launcher
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Settings
from ortmatrix.system.cache import cached
from ortmatrix.system.shipped import PACKAGE
from ortmatrix.workloads.probe_models import write_probe_models
from ortmatrix.workloads.storing import store_arrays
from ortmatrix.workloads.workload import prepare_workload

# Alternates the worker's own turn with a bare loop, on one session in one process.
BOTH_WAYS = """
import json, sys, time, types
sys.modules["worker"] = types.ModuleType("worker")
sys.modules["worker"].__path__ = [sys.argv[1]]
from worker.serve import Requests
requests, steps = Requests(), int(sys.argv[3])
requests.hello("python", None, "", None)
requests.load(json.loads(sys.argv[2]))
session, feeds, pairs = requests.session.session, requests.session.feeds, []
names = [output.name for output in session.get_outputs()]
for _ in range(400):
    worker = sum(requests.turn(1, 3, steps)["times"])
    started = time.perf_counter_ns()
    for _ in range(3 * steps):
        session.run(names, feeds)
    pairs.append([worker / 3 / steps, (time.perf_counter_ns() - started) / 3 / steps])
print(json.dumps(pairs))
"""


def against_a_bare_loop(name: str, model: Path, inputs: Path, steps_per_sample: int, targets: Targets) -> None:
    job = json.dumps(Launcher(Path(), Settings()).job(model=model, inputs=inputs), default=str)
    command = [obtain(INFERENCE, "3.11").python, "-I", "-c", BOTH_WAYS, PACKAGE / "worker", job, steps_per_sample]
    pairs = json.loads(
        subprocess.check_output(list(map(str, command)), env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    )
    gap, bare = median(worker - bare for worker, bare in pairs) / 1e3, median(bare for _, bare in pairs) / 1e3
    figure = f"{name}: the worker reads {gap:+.2f} µs ({gap / bare:+.2%}) on a bare loop's {bare:.1f} µs"
    targets.judge(figure, "within 1% or 2 µs", abs(gap) <= max(bare / 100, 2))


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        ortmatrix("run", "--budget", 0.1, "--results", "warm-up", cwd=folder)
        done = ortmatrix("run", cwd=folder)
        targets.judge(f"the default run takes {done.seconds:.0f} s", "90 s", done.seconds <= 90)
        targets.judge(f"its harness peaks at {done.peak_bytes / 1e6:.0f} MB", "400 MB", done.peak_bytes < 400e6)
        seconds = median(ortmatrix("plan", cwd=folder).seconds for _ in range(7))
        targets.judge(f"plan takes {seconds:.2f} s", "1 s", seconds <= 1)
    mlp = prepare_workload(WorkloadSpec("mlp"))
    against_a_bare_loop("mlp", mlp.model, mlp.inputs, 1, targets)
    relu = cached("models", "overhead", "a one-node model", write_probe_models) / "relu.onnx"
    two_zeros = store_arrays({"x": np.zeros(2, "float32")}, "two zeros")
    against_a_bare_loop("one Relu", relu, two_zeros, 20, targets)
    targets.exit()


if __name__ == "__main__":
    main()
