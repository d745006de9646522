"""What `init --ci github` writes."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from fleet_actions import git, load
from ortmatrix.fleet.github import COMMENT, PULL_REQUEST, WORKFLOW
from ortmatrix.fleet.origin import requirement_from
from support import ROOT

INIT = ("init", "--ci", "github")


def test_this_repository_has_the_workflow_that_init_writes(cli):
    ours = load(ROOT / WORKFLOW)["env"]

    cli(*INIT, "--matrix", ours["MATRIX"], "--hardware", ours["HARDWARE"], "--install", ".")

    assert (cli.folder / WORKFLOW).read_text() == (ROOT / WORKFLOW).read_text()
    assert load(cli.folder / ours["MATRIX"]) == load(ROOT / ours["MATRIX"])


def test_permissions_are_minimal_and_no_text_becomes_a_script():
    workflow = load(ROOT / WORKFLOW)
    writes = {
        (name, scope)
        for name, job in workflow["jobs"].items()
        for scope, access in job["permissions"].items()
        if access == "write"
    }

    assert set(workflow["on"]) == {"schedule", "workflow_dispatch"}
    assert workflow["permissions"] == {}
    assert writes == {("report", "contents"), ("pages", "pages"), ("pages", "id-token")}
    assert not [step for job in workflow["jobs"].values() for step in job["steps"] if "${{" in step.get("run", "")]
    assert {job["runs-on"] for job in load(ROOT / ".github/workflows/ci.yml")["jobs"].values()} == {"ubuntu-24.04"}


def play(job, name, folder, ortmatrix, **env):
    """One step's script, with a shell function in the command's place."""
    (step,) = (step for step in load(ROOT / WORKFLOW)["jobs"][job]["steps"] if step.get("name") == name)
    command = ["bash", "-eo", "pipefail", "-c", f"ortmatrix() {{ {ortmatrix}; }}\n{step['run']}"]
    env = os.environ | {"RUNNER_TEMP": str(folder), "GITHUB_OUTPUT": "output"} | env
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_no_build_waits_for_a_runner_that_the_fleet_lacks(cli):
    cli.write("planned", cli("plan", "--hardware=nvidia", "--build", "--json").out)

    assert play("plan", "List the builds and shards", cli.folder, "cat planned").returncode == 0

    jobs = json.loads((cli.folder / "output").read_text().splitlines()[0].removeprefix("jobs="))
    assert [job["hardware"] for job in jobs["builds"]] == ["cpu", "nvidia", "nvidia", "nvidia"]


def test_the_new_matrix_pins_a_reference_for_cpu_and_nvidia(cli):
    cli(*INIT)

    shards = {each["name"]: each["cells"] for each in cli("plan", "--hardware=cpu,nvidia", "--json").json["shards"]}

    assert shards["cpu-mlp"][-2:] == ["onnxruntime==1.19.2", "onnxruntime-training-cpu==1.19.2"]
    assert shards["nvidia-mlp"][-2:] == ["onnxruntime-gpu==1.19.2", "onnxruntime-training==1.19.2"]


def test_no_file_is_overwritten(cli):
    matrix = cli.write("matrix.yaml", "providers: [cpu]\n")

    assert "pins no `reference`" in cli(*INIT).err
    cli.write(WORKFLOW, "mine")

    assert "exists already" in cli(*INIT, status=2).err
    assert "exists already" in cli("init", status=2).err
    assert (matrix.read_text(), (cli.folder / WORKFLOW).read_text()) == ("providers: [cpu]\n", "mine")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ci", "gitlab"], "github"),
        (["--hardware", "cpu"], "Add --ci github"),
        (["--ci", "github-pr", "--hardware", "nvidia"], "must not reach your runners"),
        (["--ci", "github-pr", "--model", "none.onnx"], "does not exist"),
        (["--model", "none.onnx"], "Add --ci github-pr"),
        (["--ci", "github", "--matrix", "../matrix.yaml"], "the runners will not have"),
        (["--ci", "github", "--matrix", "${{ github.token }}.yaml"], "as an expression"),
        (["--ci", "github", "--install", "git+https://me:hunter2@example.org/x.git"], "repository secret"),
    ],
)
def test_a_refusal_writes_nothing(cli, arguments, message):
    refused = cli("init", *arguments, status=2)

    assert message in refused.err and "hunter2" not in refused.err
    assert not list(cli.folder.iterdir())


COMMIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("recorded", "requirement"),
    [
        ({"url": "https://me:hunter2@example.org/x.git"} | COMMIT, "git+https://example.org/x.git@abc"),
        (
            {"url": "ssh://git@example.org/x.git", "subdirectory": "a"} | COMMIT,
            "git+ssh://git@example.org/x.git@abc#subdirectory=a",
        ),
        ({"url": "https://example.org/x.whl?token=hunter2"}, "https://example.org/x.whl"),
        ({"url": "file:///repository"}, "."),
        ({"url": "file:///repository/my%20tools/x.whl"}, "./my tools/x.whl"),
        ({"url": "file:///elsewhere/x.whl"}, None),
    ],
)
def test_the_workflow_installs_what_this_copy_came_from(recorded, requirement):
    assert requirement_from(recorded, Path("/repository")) == requirement


def test_a_clone_is_installed_from_its_last_pushed_commit(tmp_path):
    git(tmp_path, "init", "origin")
    git(tmp_path / "origin", "commit", "--allow-empty", "--message=Pushed")
    git(tmp_path, "clone", "origin", "clone")
    git(tmp_path / "clone", "commit", "--allow-empty", "--message=Not pushed")
    recorded = {"url": (tmp_path / "clone").as_uri()}
    assert requirement_from(recorded, tmp_path / "repository") is None

    git(tmp_path / "clone", "remote", "set-url", "origin", "https://me:hunter2@example.org/x.git")

    pushed = git(tmp_path / "origin", "rev-parse", "HEAD").strip()
    assert requirement_from(recorded, tmp_path / "repository") == f"git+https://example.org/x.git@{pushed}"


def test_a_forks_code_never_runs_beside_a_token_that_can_write(cli):
    cli.write("pyproject.toml", 'project.dependencies = ["onnxruntime>=1.20"]')
    cli("init", "--ci", "github-pr")
    gate, comment = (load(cli.folder / each) for each in (PULL_REQUEST, COMMENT))
    (runs,), (writes,) = (each["jobs"].values() for each in (gate, comment))

    assert (gate["on"], gate["permissions"], gate["env"]["RUNTIME"]) == (
        "pull_request",
        {"contents": "read"},
        "pyproject.toml",
    )
    assert "secrets." not in str(gate) and "permissions" not in runs and runs["runs-on"].startswith("ubuntu")
    assert comment["on"]["workflow_run"]["workflows"] == [gate["name"]]
    assert [step["uses"].partition("@")[0] for step in writes["steps"] if "uses" in step] == [
        "actions/download-artifact"
    ]
    assert not [step for job in (runs, writes) for step in job["steps"] if "${{" in step.get("run", "")]
