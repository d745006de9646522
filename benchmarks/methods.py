"""This checkout's method and the released one, to be measured in the same run."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from uv import find_uv_bin

from common import ROOT, ortmatrix
from ortmatrix.system.cache import working_folder

RELEASED = "8b788b9"


class Measured(NamedTuple):
    rows: list[dict[str, Any]]  # those that have a baseline
    measuring_seconds: float  # checks and process starts included
    command_seconds: float


@dataclass(frozen=True)
class Method:
    name: str
    python: str = sys.executable
    env: dict[str, str] = field(default_factory=dict)

    def measure(self, *arguments: object, results: Path) -> Measured:
        results.mkdir(parents=True, exist_ok=True)
        done = ortmatrix(*arguments, "--json", "--results", results, cwd=results, env=self.env, python=self.python)
        records = map(json.loads, (results / done.json["run"]["id"] / "run.jsonl").read_text().splitlines())
        seconds = {each["attempt"]: each["seconds"] for each in records if each["kind"] == "comparison"}
        rows = [row for row in done.json["results"] if row["verdict"] not in (None, "baseline")]
        return Measured(rows, sum(seconds.values()), done.seconds)


def released_method(folder: Path) -> Method:
    """Installed there from this repository's history. It has a cache of its own."""
    source = f"git+{ROOT.as_uri()}@{RELEASED}"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, source], check=True)
    cache = working_folder("tools", RELEASED, f"the cache of ortmatrix as of {RELEASED}")
    return Method("released", str(folder / "bin" / "python"), {"ORTMATRIX_CACHE": str(cache)})


def edited_method(name: str, folder: Path, file: str, old: str, new: str) -> Method:
    """This checkout's, with one piece of its source replaced."""
    path = Path(shutil.copytree(ROOT / "harness" / "ortmatrix", folder / name / "ortmatrix"), file)
    if old not in (text := path.read_text()):
        raise ValueError(f"{file} no longer has '{old}'")
    path.write_text(text.replace(old, new))
    return Method(name, env={"PYTHONPATH": str(folder / name)})
