"""What a build costs: repeated, after a change to one file, and against upstream's compiler settings.

Without a warm ccache the first build takes a quarter of an hour on two cores.
"""

import argparse
import json
import random
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from common import Targets, ortmatrix
from ortmatrix.compiling.source import fetch_source
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.records import Settings
from ortmatrix.system import engine
from ortmatrix.system.cache import entry_path

CHANGED_FILE = "onnxruntime/core/providers/cpu/nn/lrn.cc"
SAMPLE = 16


def write_matrix(folder: Path, **build: object) -> Path:
    build = {"source": {"path": "tree"}, "dependencies": "system"} | build
    (folder / "matrix.yaml").write_text(json.dumps({"flavors": "inference", "providers": "cpu", "build": build}))
    return entry_path("work", plan_matrix(Options(folder / "matrix.yaml")).cells[0].recipe.identity) / "work"


def in_image(image: str, work: Path, script: str) -> str:
    (work / "sample.sh").write_text(f"export CCACHE_DISABLE=1; cd /work/build/Release && {script}")
    options = {"volumes": [f"{work}:/work"], "user": engine.own_user(), "remove": True}
    return engine.client().containers.run(image, ["bash", "/work/sample.sh"], **options).decode()


def compile_commands(image: str, work: Path) -> list[dict[str, str]]:
    in_image(image, work, "ninja -t compdb > /work/commands.json")
    return [each for each in json.loads((work / "commands.json").read_text()) if " -c " in each["command"]]


def compile_seconds(image: str, work: Path, files: list[str]) -> tuple[float, float]:
    """Processor seconds for the sample without ccache, and for the precompiled headers that all files share."""
    commands = compile_commands(image, work)
    headers = [each for each in commands if "cmake_pch" in each["file"]]
    sample = [next(each for each in commands if each["file"] == name) for name in files]

    def seconds(entries: list[dict[str, str]]) -> float:
        script = " && ".join(
            [f"mkdir -p $(dirname {shlex.quote(each['output'])}) && {each['command']}" for each in entries] or ["true"]
        )
        user, system = in_image(image, work, f"{{ {script}; }} >/dev/null 2>&1 && times").split()[-2:]
        return sum(60 * float(minutes) + float(rest[:-1]) for minutes, rest in (user.split("m"), system.split("m")))

    shared = seconds(headers)
    return seconds(sample), shared


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold-seconds", type=float, help="of the inference build, where ccache is already warm")
    cold, targets = parser.parse_args().cold_seconds, Targets()
    with tempfile.TemporaryDirectory() as temporary, workspace(Settings()) as launcher:
        folder = Path(temporary)
        shutil.copytree(fetch_source(Source("debian"), launcher.scratch).path, folder / "tree", symlinks=True)
        ours = write_matrix(folder)
        build = ortmatrix("build", "--json", cwd=folder).json["cells"][0]["build"]
        if build["reused_files"] and not cold:
            parser.error("ccache was warm: give --cold-seconds, or an empty ORTMATRIX_CACHE")
        cold = cold or build["seconds"]

        added = ortmatrix("build", cwd=folder).seconds
        targets.judge(f"a repeated build of a local tree takes {added:.1f} s", "5 s", added <= 5)

        with (folder / "tree" / CHANGED_FILE).open("a") as file:
            file.write(f"\nint changed_at_{time.time_ns()};\n")
        changed = ortmatrix("build", "--json", cwd=folder)
        compiled = changed.json["cells"][0]["build"]["compiled_files"]
        figure = f"after a change to one file: {changed.seconds:.0f} s ({compiled} compiled), of a cold {cold:.0f} s"
        targets.judge(figure, "a tenth", changed.seconds <= cold / 10)

        upstreams = write_matrix(folder, compiler="gcc", precompiled_headers=False)
        image = ortmatrix("build", "--configure-only", "--json", cwd=folder).json["cells"][0]["build"]["image"]
        names = {each["file"] for each in compile_commands(image, upstreams)}
        files = sorted(name for name in names if name.startswith("/work/src/") and name.endswith((".cc", ".cpp")))
        sample = random.Random(0).sample(files, SAMPLE)
        (fast, headers), (slow, _) = (
            compile_seconds(build["image"], ours, sample),
            compile_seconds(image, upstreams, sample),
        )
        fast += headers * SAMPLE / len(files)
        figure = f"{SAMPLE} random files: {fast:.0f} s, against {slow:.0f} s with g++ and no precompiled headers"
        targets.judge(figure, "half", fast <= slow / 2)
        for work in (ours, upstreams):
            shutil.rmtree(work.parent)
    targets.exit()


if __name__ == "__main__":
    main()
