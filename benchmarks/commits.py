"""How long does bisect take to name a slow commit, beside a bursty neighbour?

The histories are commits of our own over Debian's source: 32 that change one file each, or 500 that are mixed as
upstream's are. The first build is not counted.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path

import onnx

from common import ROOT, Targets, ortmatrix
from neighbour import neighbour
from ortmatrix.compiling.source import fetch_source
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.workloads.graphs import GraphWriter

RUNS, MINUTES, WIDTH = 5, 10, 256
DIFFERS, BROKEN, SLOWER, BIGGER = 6, (16, 17), 21, 27
KERNELS = Path("onnxruntime/core/providers/cpu/math")
SOFTMAX = "    return ComputeImplOpset13(*X, *Y, axis, thread_pool, ctx);"
HARMLESS = ["clip.cc", "det.cc", "hardmax.cc", "round.cc", "sign.cc"]
LONG, LONG_SLOWER, LONG_MINUTES = 500, 321, 90
HEADERS = [f"include/onnxruntime/core/{name}.h" for name in ("common/common", "framework/op_kernel", "graph/graph")]
UNREAD = [
    "README.md",
    "onnxruntime/core/providers/cuda/cuda_allocator.cc",
    "onnxruntime/test/framework/allocator_test.cc",
]
ERROR = "#error this commit does not compile\n"
# By commit: its subject, its file, and a text with what it becomes. An empty text stands for the file's end.
CHANGES = {
    DIFFERS: (
        "Move Softmax's first value",
        "softmax.cc",
        SOFTMAX,
        "    auto done = ComputeImplOpset13(*X, *Y, axis, thread_pool, ctx);\n"
        "    Y->template MutableData<T>()[0] += T(0.1);\n    return done;",
    ),
    BROKEN[0]: ("Break CumSum", "cumsum.cc", "", ERROR),
    BROKEN[1] + 1: ("Mend CumSum", "cumsum.cc", ERROR, ""),
    SLOWER: (
        "Compute Softmax twice",
        "softmax.cc",
        "    auto done =",
        "    ORT_RETURN_IF_ERROR(ComputeImplOpset13(*X, *Y, axis, thread_pool, ctx));\n    auto done =",
    ),
    BIGGER: ("Add a table", "cumsum.cc", "", "__attribute__((used, retain)) static const char table[1000000] = {1};\n"),
}


def git(tree: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=tree, check=True, capture_output=True, text=True
    ).stdout.strip()


def start_history(tree: Path, scratch: Path) -> None:
    if not tree.exists():
        shutil.copytree(fetch_source(Source("debian"), scratch).path, tree, symlinks=True)
        git(tree, "init")
        git(tree, "add", "--all", "--force")
        git(tree, "commit", "-m", "Debian's source")
    git(tree, "reset", "--hard", git(tree, "rev-list", "--max-parents=0", "HEAD"))


def write_history(tree: Path, scratch: Path, mark: str = "") -> list[str]:
    """The hashes, from that of Debian's source as it is. Another `mark` gives other files, which no cache has."""
    start_history(tree, scratch)
    for number in range(1, 33):
        harmless = f"Comment {number}", HARMLESS[number % len(HARMLESS)], "", ""
        subject, name, old, new = CHANGES.get(number, harmless)
        text = (tree / KERNELS / name).read_text()
        if old not in text:
            raise ValueError(f"{name} does not have the line that commit {number} changes")
        (tree / KERNELS / name).write_text(f"{text.replace(old, new) if old else text + new}// {number} {mark}\n")
        git(tree, "commit", "-am", subject)
    return git(tree, "rev-list", "--reverse", "HEAD").split()


def write_long_history(tree: Path, scratch: Path) -> list[str]:
    """A fifth change a header that nearly every file includes, and three in four nothing that a CPU build reads."""
    start_history(tree, scratch)
    for number in range(1, LONG + 1):
        kind = HEADERS if number % 5 == 0 else [KERNELS / name for name in HARMLESS] if number % 20 == 1 else UNREAD
        path = tree / (KERNELS / "softmax.cc" if number == LONG_SLOWER else kind[number // 5 % len(kind)])
        text = path.read_text()
        twice = f"    ORT_RETURN_IF_ERROR(ComputeImplOpset13(*X, *Y, axis, thread_pool, ctx));\n{SOFTMAX}"
        path.write_text(
            f"{text.replace(SOFTMAX, twice) if number == LONG_SLOWER else text}// {number} {os.urandom(4).hex()}\n"
        )
        git(tree, "commit", "-m", f"Change {path.name}", "--", str(path))
    return git(tree, "rev-list", "--reverse", "HEAD").split()


def write_model(folder: Path) -> Path:
    """Softmax takes about a tenth of its step."""
    graph, x, shape = GraphWriter(), "x", (128, WIDTH)
    for _ in range(8):
        x = graph.op("Softmax", graph.dense(x, WIDTH, WIDTH))
    onnx.save(graph.model({"x": shape}, {x: shape}), folder / "softmax.onnx")
    return folder / "softmax.onnx"


def search(
    hashes: list[str], culprit: int, minutes: float, options: list[object], folder: Path, targets: Targets
) -> None:
    ortmatrix("bisect", hashes[0], hashes[1], *options, "--symptom", "bigger", cwd=folder)  # the first build
    with neighbour() if len(hashes) < LONG else nullcontext():
        done = ortmatrix("bisect", hashes[0], hashes[-1], *options, "--symptom", "slower", cwd=folder)
    right = (done.json["first_bad"], done.json["skipped"]) == (hashes[culprit], [])
    figure = f"{'the slow commit' if right else 'no right answer'} in {done.seconds / 60:.1f} min"
    targets.judge(f"{figure}: {done.json['evidence']}", f"{minutes} min", right and done.seconds <= 60 * minutes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="search the 500 commits, once, with --reduced")
    targets, matrix = Targets(), ROOT / "examples" / "debian-source.yaml"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        options: list[object] = ["--source", "source", "--matrix", matrix, "--model", write_model(folder), "--json"]
        if parser.parse_args().long:
            hashes = write_long_history(folder / "source", folder)
            search(hashes, LONG_SLOWER, LONG_MINUTES, [*options, "--reduced"], folder, targets)
        for _ in range(0 if parser.parse_args().long else RUNS):
            search(
                write_history(folder / "source", folder, os.urandom(8).hex()), SLOWER, MINUTES, options, folder, targets
            )
    targets.exit()


if __name__ == "__main__":
    main()
