"""The same step, timed the usual way: one binary after the other, with pytest-benchmark or pyperf."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pyperf

from ortmatrix.binaries.obtain import obtain

PACKAGES = ["pytest", "pytest-benchmark", "pyperf"]
SETUP = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
session = onnxruntime.InferenceSession({model!r}, options)
feeds = dict(numpy.load({inputs!r}))
"""
TEST = "\ndef test_step(benchmark):\n    benchmark(session.run, None, feeds)\n"
PYPERF_PROCESS_SECONDS = 1  # its defaults: a warm-up and three values of 0.1 to 0.2 s, after the imports


def python_with_tools(wheel: Path) -> Path:
    python = obtain(str(wheel), "3.11", PACKAGES).python
    assert python
    return python


def _run(command: list[str | Path], folder: str) -> None:
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def pytest_benchmark_median(python: Path, setup: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_step.py").write_text(setup + TEST)
        _run([python, "-m", "pytest", f"--benchmark-max-time={seconds - 0.5}", "--benchmark-json=out.json"], folder)
        return float(json.loads(Path(folder, "out.json").read_text())["benchmarks"][0]["stats"]["median"])


def pyperf_median(python: Path, setup: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--processes={round(seconds / PYPERF_PROCESS_SECONDS)}", "--copy-env", "--output=out.json"]
        _run([python, "-m", "pyperf", "timeit", *options, "--setup", setup, "session.run(None, feeds)"], folder)
        return float(pyperf.Benchmark.load(str(Path(folder, "out.json"))).median())


TOOLS = {"pytest-benchmark": pytest_benchmark_median, "pyperf": pyperf_median}
