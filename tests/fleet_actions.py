"""Plays a GitHub workflow on this machine: its own scripts, conditions and matrices, and its artifacts.

Every job has a new folder. The actions that it `uses` are played by the methods of `Job`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from ruamel.yaml import YAML


class Context(dict):
    """As in GitHub's expressions, what is missing is empty."""

    def __getattr__(self, name):
        return self[name]

    def __getitem__(self, name):
        value = self.get(name, {})
        return Context(value) if isinstance(value, dict) else Items(value) if isinstance(value, list) else value


class Items(list):
    def __getitem__(self, index):
        return Context(enumerate(self))[index]


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def load(path):
    return YAML(typ="safe").load(path)


def evaluate(expression, context, succeeded=True):
    python = re.sub(r"!(?!=)", " not ", expression).replace("&&", " and ").replace("||", " or ")
    functions = {
        "always": lambda: True,
        "cancelled": lambda: False,
        "success": lambda: succeeded,
        "fromJSON": lambda text: Context(json.loads(text)),
        "join": lambda items, separator: separator.join(items),
    }
    return eval(python.strip(), functions, Context(context | functions))


def expand(value, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context) or ""), str(value))


def is_due(job_or_step, context, succeeded):
    condition = job_or_step.get("if", "success()").removeprefix("${{").removesuffix("}}")
    asks_for_status = re.search(r"(always|cancelled|success)\(\)", condition)
    return bool((succeeded or asks_for_status) and evaluate(condition, context, succeeded))


@dataclass
class Night:
    origin: Path
    folder: Path
    number: int
    lost: Callable[[str], bool] = lambda name: False  # jobs whose runner never comes
    branch: str = "main"
    results: dict = field(default_factory=dict)
    runners: dict = field(default_factory=dict)
    summary: str = ""
    log: str = ""
    cold: bool = False  # every job has a new cache too
    site: Path | None = None
    github: dict = field(default_factory=dict)  # what sets another event apart
    tools: Path | None = None  # commands that stand in for the runner's

    def play(self, workflow):
        repository = {"repository": {"default_branch": "main"}}
        event = "schedule" if self.branch == "main" else "workflow_dispatch"
        github = {"run_id": self.number, "event_name": event, "ref_name": self.branch, "event": repository}
        github |= self.github
        finished = {}
        for key, job in workflow["jobs"].items():
            needs = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
            context = {"github": github, "needs": {name: finished[name] for name in needs}}
            # GitHub looks at all of a job's ancestors, which here are all the jobs before it.
            if is_due(job, context, all(each["result"] == "success" for each in finished.values())):
                finished[key] = self._play_matrix(workflow, key, job, context)
            else:
                finished[key], self.results[key] = {"result": "skipped"}, "skipped"
        return self

    def _play_matrix(self, workflow, key, job, context):
        matrices = evaluate(job["strategy"]["matrix"]["include"][3:-2], context) if "strategy" in job else [{}]
        assert matrices, "GitHub refuses an empty matrix"
        outputs, names = {}, []
        for matrix in matrices:
            own = context | {"matrix": matrix}
            names.append(name := expand(job.get("name", key), own))
            self.runners[name] = expand(job["runs-on"], own)
            if self.lost(name):
                self.results[name] = "cancelled"
                continue
            self.log += f"\n=== {name}\n"
            kind = "self-hosted" if "self-hosted" in self.runners[name] else "github-hosted"
            played = Job(self, self.folder / name, own, workflow.get("env", {}) | {"RUNNER_ENVIRONMENT": kind})
            self.results[name] = "success" if played.play(job["steps"]) else "failure"
            outputs |= {output: expand(value, played.context) for output, value in job.get("outputs", {}).items()}
        return {
            "result": "success" if {self.results[n] for n in names} == {"success"} else "failure",
            "outputs": outputs,
        }


class Job:
    def __init__(self, night, folder, context, env):
        self.night, self.folder, self.env = night, folder, env
        self.workspace, self.temp, self.artifacts = folder / "workspace", folder / "temp", night.folder / "artifacts"
        # The steps that only a hosted runner takes delete files outside the job's folder, so they are never played.
        self.context = context | {"runner": {"temp": self.temp, "environment": "self-hosted"}, "steps": {}}
        for each in (self.workspace, self.temp, self.artifacts):
            each.mkdir(parents=True, exist_ok=True)

    def play(self, steps):
        succeeded = True
        for step in steps:
            # Installing takes a minute, so the copy under test stands in.
            if step.get("name") == "Install ortmatrix" or not is_due(step, self.context, succeeded):
                continue
            ok, outputs = self.script(step) if "run" in step else self.action(step)
            self.context["steps"][step.get("id")] = {"outcome": "success" if ok else "failure", "outputs": outputs}
            succeeded &= ok or step.get("continue-on-error", False)
        shutil.rmtree(self.folder)
        return succeeded

    def script(self, step):
        output, summary = self.folder / "output", self.folder / "summary"
        for file in (output, summary):
            file.write_text("")
        env = {name: expand(value, self.context) for name, value in (self.env | step.get("env", {})).items()}
        env |= {
            "PATH": ":".join(
                map(str, filter(None, [self.night.tools, Path(sys.executable).parent, os.environ["PATH"]]))
            ),
            "ORTMATRIX_CACHE": str(self.folder / "cache") if self.night.cold else os.environ["ORTMATRIX_CACHE"],
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_RUN_ID": str(self.night.number),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_STEP_SUMMARY": str(summary),
        }
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        started = time.monotonic()
        done = subprocess.run(command, cwd=self.workspace, env=os.environ | env, capture_output=True, text=True)
        self.night.log += f"--- {step.get('name')}, {time.monotonic() - started:.0f} s\n{done.stderr}{done.stdout}"
        self.night.summary += summary.read_text()
        return done.returncode == 0, dict(line.split("=", 1) for line in output.read_text().splitlines())

    def action(self, step):
        name = step["uses"].removeprefix("actions/").partition("@")[0]
        if name in ("setup-python", "cache/restore", "cache/save"):
            return True, {}
        inputs = {key: expand(value, self.context) for key, value in step.get("with", {}).items()}
        if name == "download-artifact" and not (self.artifacts / inputs.get("name", "")).exists():
            return False, {}
        return True, getattr(self, name.replace("-", "_"))(inputs) or {}

    def checkout(self, inputs):
        folder, commit = self.workspace / inputs.get("path", ""), inputs.get("ref") or self.context["github"].get("sha")
        git(self.workspace, "clone", "--depth=1", "--branch=main", self.night.origin.as_uri(), folder)
        if commit:
            git(folder, "fetch", "--depth=1", "origin", commit)
            git(folder, "checkout", "FETCH_HEAD")

    def upload_artifact(self, inputs):
        assert not re.search(r'["\\/:<>|*?\r\n]', inputs["name"]), "GitHub refuses this name"
        if (folder := self.workspace / inputs["path"]).is_dir():
            hidden = shutil.ignore_patterns(".*")
            shutil.copytree(folder, self.artifacts / inputs["name"], copy_function=os.link, ignore=hidden)

    def download_artifact(self, inputs):
        inputs.setdefault("pattern", inputs.get("name"))
        choice = re.fullmatch(r"(.*?)@\((.*)\)", inputs["pattern"])
        patterns = [choice[1] + each for each in choice[2].split("|")] if choice else [inputs["pattern"]]
        found = [path for path in self.artifacts.iterdir() if any(fnmatchcase(path.name, each) for each in patterns)]
        for artifact in found:
            flat = inputs.get("merge-multiple") or len(found) == 1
            target = Path(inputs["path"], "" if flat else artifact.name)
            shutil.copytree(artifact, target, copy_function=os.link, dirs_exist_ok=True)

    def upload_pages_artifact(self, inputs):
        self.upload_artifact(inputs | {"name": "github-pages"})
        return {"artifact_id": "1"}

    def deploy_pages(self, inputs):
        self.night.site = self.artifacts / "github-pages"
