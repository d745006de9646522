"""Known differences: copies of a real wheel that are slowed by an exact share, or that run a longer model."""

import zipfile
from pathlib import Path

import numpy as np
import onnx

from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.workloads.graphs import GraphWriter

LAYERS, BATCH, WIDTH = 24, 128, 128  # a step of about 1 ms
SESSION = "onnxruntime/capi/onnxruntime_inference_collection.py"
# After each call it spins for a share of the time that the call took. By the wall clock, a wait for the core
# would stretch the call or cut the spin short. The spin multiplies matrices, because a Xeon that has not done so for
# a while takes 0.2 ms to start again: after an idle spin, a training step meant to be 3% slower was up to 8% slower.
SLOWED = """

def _slowed(call, clock=__import__("time").thread_time_ns):
    matrix = __import__("numpy").zeros((16, 16), "float32")
    matrix.dot(matrix)  # or its buffers would count as the session's
    def slowed(*arguments, **options):
        started = clock()
        result = call(*arguments, **options)
        until = started + (clock() - started) * {factor}
        while clock() < until:
            matrix.dot(matrix)
        return result
    return slowed

{method} = _slowed({method})
"""
# Leaving the loop costs about 3 microseconds, which a spin hides. So the baseline spins too, or a copy would be
# that much less slow than it claims.
BASE_SPIN = 1.02
METHODS = {
    SESSION: "Session.run",
    "onnxruntime/training/api/module.py": "Module.__call__",
    "onnxruntime/training/api/optimizer.py": "Optimizer.step",
}

# It loads another model in place of any large one. The probes' models are small.
SWAPPED = """

def _swapped(start):
    def swapped(self, model, *arguments, **options):
        large = isinstance(model, str) and __import__("os").path.getsize(model) > 1e6
        start(self, {model!r} if large else model, *arguments, **options)
    return swapped

InferenceSession.__init__ = _swapped(InferenceSession.__init__)
"""

# Each makes one metric worse by a known share, and leaves the undisturbed step as it is.
WORSE = {
    "load": SLOWED.format(factor=1.25, method="InferenceSession.__init__"),
    "memory": """

def _holding(call):
    def holding(self, *arguments, **options):
        if not hasattr(self, "ballast"):  # in pages of its own: malloc might reuse what loading has freed
            self.ballast = __import__("mmap").mmap(-1, {bytes}, flags=2)
            self.ballast[::4096] = bytes(len(range(0, {bytes}, 4096)))
        return call(self, *arguments, **options)
    return holding

Session.run = _holding(Session.run)
""",
    "tail": SLOWED.format(factor="(1 if next(_calls) % 25 else 3)", method="Session.run")
    + "_calls = __import__('itertools').count(1)\n",
}

# What only a process that lives for long shows. `{each}` runs after every call, which has the number `calls`.
AGEING = """

def _ageing(call, kept=[], numbers=__import__("itertools").count()):
    def ageing(self, *arguments, **options):
        calls, outputs = next(numbers), call(self, *arguments, **options)
        {each}
        return outputs
    return ageing

Session.run = _ageing(Session.run)
"""


def ageing_wheel(requirement: str, folder: Path, each: str) -> Path:
    return altered_wheel(requirement, folder, {SESSION: AGEING.format(each=each)})


def write_attention(folder: Path, width: int = 128) -> Path:
    """Its batch and its length are open, and its memory grows with the square of the length."""
    graph = GraphWriter()
    queries, keys, values = (graph.dense("x", width, width) for _ in range(3))
    scores = graph.op("Softmax", graph.op("MatMul", queries, graph.op("Transpose", keys, perm=[0, 2, 1])))
    graph.op("MatMul", scores, values, output="y")
    shape = ("batch", "length", width)
    onnx.save(graph.model({"x": shape}, {"y": shape}), folder / "attention.onnx")
    return folder / "attention.onnx"


def altered_wheel(requirement: str, folder: Path, additions: dict[str, str]) -> Path:
    """A copy with text added to the end of some files. Its bytes depend on nothing else, so it is installed once."""
    original, _ = download_wheel(requirement, "3.11")
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(folder / original.name, "w") as copy:
        for member in source.infolist():
            content = source.read(member) + additions.get(member.filename, "").encode()
            copy.writestr(member, content, zipfile.ZIP_STORED)
    return folder / original.name


def slowed_wheel(requirement: str, percent: float, folder: Path, note: str = "") -> Path:
    """Copies with different notes are installed apart, as two builds would be."""
    factor = BASE_SPIN * (1 + percent / 100)
    code = {name: SLOWED.format(factor=factor, method=method) for name, method in METHODS.items()}
    return altered_wheel(requirement, folder / f"slowed-{percent:g}", code | {SESSION: f"{code[SESSION]}# {note}\n"})


def write_chain(
    folder: Path, layers: int = LAYERS, batch: int = BATCH, name: str = "chain", idle_layers: int = 0
) -> tuple[Path, Path]:
    """Small matrix products, and their input. An idle layer takes as long as any other, and changes no value."""
    graph, x, shape = GraphWriter(), "x", (batch, WIDTH)
    for _ in range(layers):
        x = graph.op("Relu", graph.dense(x, WIDTH, WIDTH))
    for _ in range(idle_layers):
        product = graph.op("MatMul", x, graph.constant(np.eye(WIDTH)))
        x = graph.op("Relu", graph.op("Add", product, graph.constant(np.full(WIDTH, 1e-30))))
    graph.op("Identity", x, output="y")
    onnx.save(graph.model({"x": shape}, {"y": shape}), folder / f"{name}.onnx")
    np.savez(folder / f"{name}.npz", x=graph.random.standard_normal(shape).astype("float32"))
    return folder / f"{name}.onnx", folder / f"{name}.npz"


def longer_wheel(requirement: str, percent: float, folder: Path, layers: int, batch: int) -> Path:
    """It does more real work for the same outputs: its chain has that share of further layers."""
    name = f"longer-{percent:g}"
    model, _ = write_chain(folder, layers, batch, name, idle_layers=round(layers * percent / 100))
    return altered_wheel(requirement, folder / name, {SESSION: SWAPPED.format(model=str(model))})
