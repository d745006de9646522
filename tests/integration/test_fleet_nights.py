"""The workflow that `init` writes, played night after night."""

import re
import shutil

import pytest

from fleet_actions import Night, git, load
from ortmatrix.analysis.summary import summarize
from ortmatrix.fleet.github import WORKFLOW
from support import INFERENCE, Cli, read_runs

ODD_ID = "mine $(touch x) [1]*"
MATRIX = f"""
flavors: [inference]
providers: [cpu, rocm]
workloads: [mlp, cnn]
modes: [inference]
reference: {INFERENCE}
"""
BUILT_CELLS = f"""
include:
  - id: "{ODD_ID}"
    flavor: inference
    build: {{source: {{path: source}}, dependencies: system}}
  - id: broken
    flavor: inference
    build: {{source: {{path: source}}, dependencies: system, flags: [--fail_with, "error: planted"]}}
"""


class Repository:
    def __init__(self, folder, matrix, hardware, options=""):
        self.folder, self.origin, self.nights = folder, folder / "origin.git", 0
        cli = Cli(folder / "repository")
        cli.folder.mkdir(exist_ok=True)
        cli.write("my matrix.yaml", matrix)
        cli("init", "--ci", "github", "--matrix", "my matrix.yaml", "--hardware", hardware)
        self.workflow = load(cli.folder / WORKFLOW)
        (measure,) = (step for step in self.workflow["jobs"]["measure"]["steps"] if step.get("name") == "Measure")
        measure["run"] = measure["run"].rstrip() + f" --budget 0.2 {options}"
        git(cli.folder, "init", "--initial-branch=main")
        git(cli.folder, "add", "--all")
        git(cli.folder, "commit", "--message=Start")
        git(folder, "clone", "--bare", cli.folder, self.origin)

    def night(self, **options):
        self.nights += 1
        night = Night(self.origin, self.folder / f"night-{self.nights}", self.nights, **options).play(self.workflow)
        print(night.log)
        assert "Traceback" not in night.log
        return night

    def history(self):
        shutil.rmtree(self.folder / "history", ignore_errors=True)
        git(self.folder, "clone", "--branch=ortmatrix-history", self.origin, "history")
        return [summarize(run) for run in read_runs(self.folder / "history")]


def says_missing(summary, shard):
    return any(shard in line and re.search("missing", line, re.I) for line in summary.splitlines())


@pytest.mark.engine
def test_builds_travel_to_the_shards_and_a_failed_one_stops_nothing(tmp_path, stand_in_source):
    shutil.copytree(stand_in_source, tmp_path / "repository" / "source")
    repository = Repository(tmp_path, MATRIX.replace("mlp, cnn", "mlp") + BUILT_CELLS, "cpu")

    night = repository.night(cold=True)

    assert not list(night.folder.rglob("*.image.tar"))
    assert (night.results["build unpublished-cpu-cells"], night.results["measure cpu-mlp"]) == ("failure", "failure")
    assert (night.results["report"], night.results["pages"]) == ("success", "success")
    (run,) = repository.history()
    cells = {cell.id: cell for cell in run.cells}
    assert cells[ODD_ID].origin == "built"
    assert cells["broken"].status == "failed" and "planted" in cells["broken"].reason
    assert cells["inference-rocm@1.19.2"].status == "skipped"  # no runner for it, and still in the report
    (row,) = (row for row in run.results if row.cell == ODD_ID)
    assert (row.status, row.outputs, row.baseline) == ("ok", "agree", "inference-cpu@1.19.2")
    assert "broken" in night.summary


def test_history_grows_and_missing_shards_show(tmp_path):
    repository = Repository(tmp_path, MATRIX, "cpu,amd")
    shards = ["cpu-mlp", "cpu-cnn", "amd-mlp", "amd-cnn"]

    first = repository.night(lost=lambda name: "rocm" in name or "amd" in name or "cnn" in name)

    assert "self-hosted" in first.runners["measure amd-mlp"] and "ubuntu" in first.runners["measure cpu-mlp"]
    assert (first.site / "index.html").is_file()
    assert [shard for shard in shards if says_missing(first.summary, shard)] == shards[1:]

    second = repository.night(lost=lambda name: "rocm" in name or "amd" in name or "mlp" in name)

    assert says_missing(second.summary, "cpu-mlp") and not says_missing(second.summary, "cpu-cnn")
    history = repository.history()
    assert [(each.run.shard, each.run.batch[-2:]) for each in history] == [("cpu-mlp", "-1"), ("cpu-cnn", "-2")]
    assert all((each.run.shards, each.run.machine.name) == (shards, "github-cpu") for each in history)
    assert all(each.results[0].reference_ratio for each in history)

    third = repository.night(lost=lambda name: name.startswith(("build", "measure")))

    assert "every shard is missing" in third.summary and "inference-cpu" not in third.summary
    assert (third.results["report"], third.site) == ("failure", None)
    assert len(repository.history()) == 2


def test_a_gated_trial_without_gpu_runners_is_green_and_publishes_nothing(tmp_path):
    matrix = "{flavors: [inference, training], providers: [cpu, rocm], workloads: mlp, modes: inference}"
    repository = Repository(tmp_path, matrix, "cpu", "--fail-on slower,differ --threshold 90")

    night = repository.night(branch="trial")

    assert night.results == {
        "plan": "success",
        "build": "skipped",
        "measure cpu-mlp": "success",
        "report": "success",
        "pages": "skipped",
    }
    assert "inference-cpu" in night.summary and "--fail-on differ: pass" in night.log
    assert git(repository.origin, "branch", "--format=%(refname:short)").split() == ["main"]
