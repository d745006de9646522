"""How long does bisect take to name a slow commit, beside a bursty neighbour?

The history is 32 commits of our own over Debian's source. The first build is not counted.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import onnx

from common import ROOT, Targets, ortmatrix
from neighbour import neighbour
from ortmatrix.compiling.source import fetch_source
from ortmatrix.plan.recipe import Source
from ortmatrix.workloads.graphs import GraphWriter

RUNS, MINUTES, WIDTH = 5, 10, 256
DIFFERS, BROKEN, SLOWER, BIGGER = 6, (16, 17), 21, 27
KERNELS = Path("onnxruntime/core/providers/cpu/math")
SOFTMAX = "    return ComputeImplOpset13(*X, *Y, axis, thread_pool, ctx);"
HARMLESS = ["clip.cc", "det.cc", "hardmax.cc", "round.cc", "sign.cc"]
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


def write_history(tree: Path, scratch: Path, mark: str = "") -> list[str]:
    """The hashes, from that of Debian's source as it is. Another `mark` gives other files, which no cache has."""
    if not tree.exists():
        shutil.copytree(fetch_source(Source("debian"), scratch).path, tree, symlinks=True)
        git(tree, "init")
        git(tree, "add", "--all", "--force")
        git(tree, "commit", "-m", "Debian's source")
    git(tree, "reset", "--hard", git(tree, "rev-list", "--max-parents=0", "HEAD"))
    for number in range(1, 33):
        harmless = f"Comment {number}", HARMLESS[number % len(HARMLESS)], "", ""
        subject, name, old, new = CHANGES.get(number, harmless)
        text = (tree / KERNELS / name).read_text()
        if old not in text:
            raise ValueError(f"{name} does not have the line that commit {number} changes")
        (tree / KERNELS / name).write_text(f"{text.replace(old, new) if old else text + new}// {number} {mark}\n")
        git(tree, "commit", "-am", subject)
    return git(tree, "rev-list", "--reverse", "HEAD").split()


def write_model(folder: Path) -> Path:
    """Softmax takes about a tenth of its step."""
    graph, x, shape = GraphWriter(), "x", (128, WIDTH)
    for _ in range(8):
        x = graph.op("Softmax", graph.dense(x, WIDTH, WIDTH))
    onnx.save(graph.model({"x": shape}, {x: shape}), folder / "softmax.onnx")
    return folder / "softmax.onnx"


def main() -> None:
    targets, matrix = Targets(), ROOT / "examples" / "debian-source.yaml"
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        options = ["--source", "source", "--matrix", matrix, "--model", write_model(folder), "--json"]
        hashes = write_history(folder / "source", folder)
        ortmatrix("bisect", hashes[0], hashes[1], *options, "--symptom", "fails", cwd=folder)  # the first build
        for _ in range(RUNS):
            hashes = write_history(folder / "source", folder, os.urandom(8).hex())
            with neighbour():
                done = ortmatrix("bisect", hashes[0], hashes[-1], *options, "--symptom", "slower", cwd=folder)
            right = (done.json["first_bad"], done.json["skipped"]) == (hashes[SLOWER], [])
            figure = f"{'the slow commit' if right else 'no right answer'} in {done.seconds / 60:.1f} min"
            targets.judge(
                f"{figure}: {done.json['evidence']}", f"{MINUTES} min", right and done.seconds <= 60 * MINUTES
            )
    targets.exit()


if __name__ == "__main__":
    main()
