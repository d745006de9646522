"""Is a reported step that of a plain, warm loop? It needs a quiet machine. docs/benchmarks.md has the figures."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx

from common import INFERENCE, Targets, ortmatrix
from ortmatrix.binaries.obtain import obtain
from ortmatrix.workloads.graphs import GraphWriter
from truths import SESSION, altered_wheel, write_chain

CHAINS = [(1, 4), (4, 32), (24, 128), (100, 256), (200, 2304), (1000, 4096)]  # layers and batch: small activations
IMAGES = [(64, 1), (200, 1), (450, 1), (900, 1), (3000, 1), (3000, 9)]  # pixels a side, and repeats: up to 3.5 GB
PLAIN_LOOP = """
import os, sys, time, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session, feeds = onnxruntime.InferenceSession(sys.argv[1], options), dict(numpy.load(sys.argv[2]))
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
for _ in range(4):
    session.run(["y"], feeds)
started, steps = time.perf_counter(), 0
while steps < 3 or time.perf_counter() < started + 2:
    session.run(["y"], feeds)
    steps += 1
print((time.perf_counter() - started) / steps)
"""
# From its first step on, a thread of its own hashes without a pause, and without Python's lock.
BUSY = """

def _with_a_busy_thread(run):
    def busy(self, *arguments):
        if not hasattr(self, "thread"):
            hashing = lambda: __import__("hashlib").pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
            self.thread = __import__("threading").Thread(target=hashing, daemon=True)
            self.thread.start()
        return run(self, *arguments)
    return busy

Session.run = _with_a_busy_thread(Session.run)
"""


def write_image_model(folder: Path, pixels: int, repeats: int) -> tuple[Path, Path]:
    graph, shape = GraphWriter(), (1, 3, pixels, pixels)
    features = graph.op("Conv", "x", graph.weight(16, 3, 3, 3, fan_in=27), pads=[1] * 4)
    for _ in range(3 * repeats - 3):
        features = graph.op("Conv", features, graph.weight(16, 16, 1, 1, fan_in=16))
    joined = graph.op("Concat", graph.op("Sigmoid", features), graph.op("Tanh", features), features, axis=1)
    graph.op("ReduceMean", joined, axes=[2, 3], output="y")
    onnx.save(graph.model({"x": shape}, {"y": None}), folder / "image.onnx")
    np.savez(folder / "image.npz", x=graph.random.standard_normal(shape).astype("float32"))
    return folder / "image.onnx", folder / "image.npz"


def hold_against_a_loop(name: str, files: tuple[Path, Path], targets: Targets, binary: str = INFERENCE) -> None:
    def loop() -> float:
        command = [str(obtain(binary, "3.11").python), "-c", PLAIN_LOOP, *map(str, files)]
        return float(subprocess.check_output(command, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}))

    before, model = loop(), ("--model", files[0], "--inputs", files[1])
    row = ortmatrix("compare", INFERENCE, binary, *model, "--json", cwd=files[0].parent).json["results"][1]
    plain = min(before, loop())  # the machine is never quite quiet
    error = row["seconds_per_step"] / plain - 1
    targets.judge(f"{name}: {error:+.1%} on {plain * 1e3:.4g} ms, {row['verdict']}", "within 10%", abs(error) <= 0.1)


@contextmanager
def quota(cores: float) -> Iterator[None]:
    """Puts this process into a cgroup of its own, which takes root."""
    version_1 = Path("/sys/fs/cgroup/cpu")
    root = version_1 if version_1.exists() else version_1.parent
    own = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent = root / next(path for _, names, path in own if "cpu" in names.split(",") or not names).lstrip("/")
    group = parent / f"ortmatrix-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if version_1.exists() else "cpu.max")).write_text(f"{cores * 1e5:.0f}")
        (group / "cgroup.procs").write_text(str(os.getpid()))
        yield
    finally:
        (parent / "cgroup.procs").write_text(str(os.getpid()))
        with suppress(OSError):
            group.rmdir()


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for layers, batch in CHAINS:
            hold_against_a_loop(f"{layers} layers", write_chain(folder, layers, batch), targets)
        for pixels, repeats in IMAGES:
            hold_against_a_loop(
                f"{pixels} pixels, {repeats} times", write_image_model(folder, pixels, repeats), targets
            )
        busy = str(altered_wheel(INFERENCE, folder, {SESSION: BUSY}))
        for layers, batch in (CHAINS[2], CHAINS[4]):
            files = write_chain(folder, layers, batch)
            hold_against_a_loop(f"{layers} layers, beside a thread of its own", files, targets, busy)
            try:
                with quota(0.4):
                    hold_against_a_loop(f"{layers} layers, with 0.4 of a core", files, targets)
            except OSError as error:
                targets.judge(f"no quota could be set: {error}", "a cgroup", False)
    targets.exit()


if __name__ == "__main__":
    main()
