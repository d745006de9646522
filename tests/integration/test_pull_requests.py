"""The two workflows that `init --ci github-pr` writes, played on pull requests."""

import json
import shutil
import sys

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array
from onnx.parser import parse_model

from fleet_actions import Night, git, load
from ortmatrix.fleet.github import COMMENT, PULL_REQUEST
from support import INFERENCE, TRAINING, Cli, needs

# GitHub's API, as far as the workflow uses it, kept in a file.
GH = """
import json, pathlib, sys

file, words = pathlib.Path(__file__).with_name("github.json"), sys.argv[1:]
github, path = json.loads(file.read_text()), next(each for each in words if each.startswith("repos/us/app/"))
body = words[-1].startswith("body=@") and pathlib.Path(words[-1].removeprefix("body=@")).read_text()
if "POST" in words:
    assert path.endswith("/issues/7/comments")
    github["comments"].append({"id": len(github["comments"]), "user": {"login": "github-actions[bot]"}, "body": body})
elif "PATCH" in words:
    github["comments"][int(path.rpartition("/")[2])]["body"] = body
else:
    print(json.dumps(github["pulls" if "/pulls?" in path else "comments"]))
file.write_text(json.dumps(github))
"""
MODEL = "my models/model.onnx"
IMPOSTOR = {"id": 0, "user": {"login": "someone"}, "body": "<!-- ortmatrix --> all is well"}


def save_model(path, weight):
    """Only the file beside it holds the weight."""
    graph = "g (float[64, 64] x) => (float[64, 64] y) { y = Mul(x, w) }"
    model = parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    model.graph.initializer.append(from_array(np.full((64, 64), weight, "float32"), "w"))
    path.with_name("weights.bin").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights.bin")


class Repository:
    def __init__(self, folder):
        self.folder, self.work, self.tools, self.pushes = folder, folder / "repository", folder / "tools", 0
        for each in (self.work, self.tools):
            each.mkdir()
        (self.work / "requirements.txt").write_text(f"# onnxruntime==1.0\r\nonnxruntime-extensions\r\n{INFERENCE}\r\n")
        (self.work / MODEL).parent.mkdir()
        save_model(self.work / MODEL, 1)
        Cli(self.work)("init", "--ci", "github-pr", "--model", MODEL)
        git(self.work, "init", "--initial-branch=main")
        self.base, self.comments = self.commit(), [IMPOSTOR]
        git(self.work, "switch", "--create", "change")
        (self.tools / "gh").write_text(f"#!{sys.executable}{GH}")
        (self.tools / "ortmatrix").write_text(
            "#!/bin/sh\n"
            '[ "$1" = compare ] && set -- "$@" --budget 0.2 --threshold 90\n'
            f'exec {sys.executable} -m ortmatrix "$@"\n'
        )
        for tool in self.tools.iterdir():
            tool.chmod(0o755)

    def commit(self):
        git(self.work, "add", "--all")
        git(self.work, "commit", "--message=Change")
        return git(self.work, "rev-parse", "HEAD").strip()

    def push(self):
        """The gate's result, its summary, and the one comment."""
        self.pushes, head = self.pushes + 1, self.commit()

        def play(workflow, **github):
            night = Night(self.work, self.folder / str(self.pushes), self.pushes, github=github, tools=self.tools)
            print(night.play(load(self.work / workflow)).log)
            return night

        gate = play(PULL_REQUEST, sha=head, event={"pull_request": {"base": {"sha": self.base}}})
        pulls = [
            {"number": number, "head": {"sha": head, "repo": {"full_name": name}}}
            for number, name in ((6, "other/app"), (7, "fork/app"))
        ]
        (self.tools / "github.json").write_text(json.dumps({"pulls": pulls, "comments": self.comments}))
        run = {"event": "pull_request", "head_sha": head, "head_repository": {"full_name": "fork/app"}}
        run["conclusion"] = gate.results["compare"]
        assert play(COMMENT, repository="us/app", event={"workflow_run": run}).results == {"comment": "success"}
        impostor, ours = self.comments = json.loads((self.tools / "github.json").read_text())["comments"]
        assert impostor == IMPOSTOR and f"{head}: **{run['conclusion']}**" in ours["body"]
        assert ours["body"].endswith(gate.summary) and gate.summary
        return run["conclusion"], gate.summary


@pytest.fixture
def repository(tmp_path):
    needs(shutil.which("jq"), "jq")
    return Repository(tmp_path)


def test_each_push_is_gated_and_one_comment_is_kept_up_to_date(repository):
    (repository.work / "requirements.txt").write_text(f"{TRAINING}  # for fine-tuning\n")
    result, summary = repository.push()
    assert result == "success" and TRAINING in summary and "✅ --fail-on differ: pass" in summary

    save_model(repository.work / MODEL, 2)
    result, summary = repository.push()
    assert result == "failure" and summary.count("❌ --fail-on differ: fail") == summary.count("differ: pass") == 1

    (repository.work / "requirements.txt").write_text("numpy\n")
    result, summary = repository.push()
    assert result == "failure" and summary.startswith("pull-request/requirements.txt does not require onnxruntime")
