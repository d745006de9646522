"""What many tests share."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from forked import run_forked
from ortmatrix.store.reader import read_headers, read_run
from ortmatrix.system.scratch import census

ROOT = Path(__file__).parents[1]
INFERENCE, TRAINING = "onnxruntime==1.19.2", "onnxruntime-training-cpu==1.19.2"
QUICK = ("--budget", "0.2")  # the fewest sets of processes


def needs(present, what):
    """On a laptop a test is skipped for want of a tool. In CI that would hide it, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def rows(self, **wanted):
        return [row for row in self.json["results"] if all(row[key] == value for key, value in wanted.items())]

    def row(self, **wanted):
        (row,) = self.rows(**wanted)
        return row


@dataclass
class Cli:
    folder: Path
    env: dict = field(default_factory=dict)

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "ortmatrix", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | self.env, **pipes | options)

    def __call__(self, *arguments, status=0, **options):
        if options or any(name.startswith("PYTHON") for name in self.env):  # which only a new Python heeds
            with self.start(*arguments, **options) as process:
                out, err = process.communicate()
            done = Finished(process.returncode, out, err)
        else:
            done = Finished(*run_forked(list(map(str, arguments)), self.folder, os.environ | self.env))
        assert "Traceback" not in done.err, done.err
        assert status is None or done.status == status, f"exit {done.status}\n{done.err}\n{done.out[-600:]}"
        return done

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name


def run_in(binary, code, folder):
    """With the binary's own Python, and its package as `ort`."""
    subprocess.run([binary.python, "-c", f"import onnxruntime as ort; {code}"], cwd=folder, check=True)


STAND_IN_BUILD = """
import argparse, os, pathlib, shutil, time

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--build_dir")
parser.add_argument("--config")
parser.add_argument("--build", action="store_true")
parser.add_argument("--take_seconds", type=float, default=0)
parser.add_argument("--fail_with")
options, _ = parser.parse_known_args()
print("environment:", sorted(os.environ.items()))
print("deps:", pathlib.Path("cmake/deps.txt").read_text())
if options.fail_with:
    raise SystemExit(options.fail_with + "\\nninja: build stopped: subcommand failed.")
if options.build:
    for step in range(1, 11):
        print(f"[{step}/10] Building")
        time.sleep(options.take_seconds / 10)
    shutil.copytree("prebuilt", pathlib.Path(options.build_dir, options.config), dirs_exist_ok=True)
"""


def write_stand_in_source(tree, library):
    """Its build.py hands over a published library. Build it with `source: {path: ...}`, `dependencies: system`."""
    for folder in ("tools/ci_build", "prebuilt", "cmake"):
        (tree / folder).mkdir(parents=True)
    (tree / "VERSION_NUMBER").write_text("1.19.2\n")
    (tree / "cmake" / "deps.txt").write_text("")
    (tree / "tools" / "ci_build" / "build.py").write_text(STAND_IN_BUILD)
    shutil.copy(library, tree / "prebuilt" / "libonnxruntime.so")
    return tree


def containers_of(engine, cli):
    """Those that commands with this cache have left behind."""
    cache = os.path.realpath((os.environ | cli.env)["ORTMATRIX_CACHE"])
    running = {folder.name for folder in census()[0]}
    return [
        each
        for each in engine.containers.list(all=True, filters={"label": "ortmatrix.owner"}, ignore_removed=True)
        if each.labels["ortmatrix.owner"] not in running
        and any(Path(mount["Source"]).is_relative_to(cache) for mount in each.attrs["Mounts"])
    ]


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return found


def read_runs(results):
    return [read_run(folder) for folder, _ in read_headers(results)]
