"""The workflows, as actionlint reads them."""

import shutil
import subprocess

from fleet_actions import load
from ortmatrix.fleet.github import WORKFLOW
from support import ROOT, needs

INIT = ("init", "--ci", "github")


def test_actionlint_accepts_the_workflows(cli):
    needs(shutil.which("actionlint"), "actionlint")
    cli(*INIT, "--matrix", "it's: #1.yaml")
    cli("init", "--ci", "github-pr", "--model", "it's: #1.yaml")

    workflows = [*cli.folder.glob(".github/workflows/*.yml"), *ROOT.glob(".github/workflows/*.yml")]
    checked = subprocess.run(["actionlint", *workflows], cwd=cli.folder, capture_output=True, text=True)

    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert load(cli.folder / WORKFLOW)["env"]["MATRIX"] == "it's: #1.yaml"
