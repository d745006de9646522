"""The command init: a matrix, or the workflows for GitHub."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.console import show, tell
from ortmatrix.cli.options import Hardware, choice, hardware_kinds
from ortmatrix.errors import InputError
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.system.files import write_file
from ortmatrix.system.shipped import shipped

SCHEMA = "matrix.schema.json"


def init(
    matrix: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path("matrix.yaml"),
    ci: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="github: the nightly workflow. github-pr: a gate on pull requests."),
    ] = None,
    hardware: Hardware = None,
    install: Annotated[
        str | None, typer.Option(metavar="URL", help="What the workflow installs. [default: where this copy is from]")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="For github-pr: a wheel, a library or the file that requires onnxruntime."),
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="PATH", help="For github-pr: the model to run.")] = None,
    inputs: Annotated[Path | None, typer.Option(metavar="PATH", help="Its inputs.")] = None,
) -> None:
    """Write a commented matrix.yaml; --ci writes workflows."""
    ci = ci if ci is None else choice("--ci", ci, ["github", "github-pr"], "CI")
    if ci == "github-pr":
        if hardware:
            raise InputError("a pull request's code must not reach your runners", "Leave out --hardware.")
        _init_pull_requests(runtime, model, inputs, install)
    elif runtime or model or inputs:
        raise InputError("--runtime, --model and --inputs describe the gate on pull requests", "Add --ci github-pr.")
    elif ci:
        _init_github(matrix, hardware_kinds(hardware), install)
    elif hardware or install:
        raise InputError("--hardware and --install describe a workflow", "Add --ci github.")
    else:
        _write_matrix(matrix, shipped("matrix.yaml").read_text(), "Move it away first, or name another with --matrix.")
        show("`ortmatrix plan` shows what it would run.")


def _init_github(matrix: Path, hardware: list[str], install: str | None) -> None:
    from ortmatrix.fleet import github, origin

    kept = plan_matrix(Options(matrix=matrix)) if matrix.exists() else None
    install = install or origin.own_requirement(Path.cwd())
    _write_new(github.WORKFLOW, github.workflow_text(matrix, hardware, install), "Move it away first.")
    if kept is None:
        _write_matrix(matrix, github.matrix_text(), "Name another with --matrix.")
    else:
        show(f"Kept {matrix}.")
        if not any(cell.reference for cell in kept.cells):
            tell("It pins no `reference`, so nights cannot be told from a change of runner. Add one.", "yellow")
    _tell_of_install(install)
    if gpus := [kind for kind in hardware if kind != "cpu"]:
        show(f"It waits for self-hosted runners labelled {' and '.join(gpus)}. Take any you lack out of HARDWARE.")
    show("For the dashboard, set the repository's Settings > Pages > Source to GitHub Actions.")


def _init_pull_requests(runtime: str | None, model: Path | None, inputs: Path | None, install: str | None) -> None:
    from ortmatrix.fleet import github, origin, pins

    for path in (path for path in (model, inputs) if path and not path.exists()):
        raise InputError(f"{path} does not exist", "Give its path from the repository's top folder.")
    if inputs and not model:
        raise InputError("--inputs describes a model, and none is named", "Add --model PATH.")
    install, runtime = install or origin.own_requirement(Path.cwd()), runtime or github.pinning_file()
    texts = github.pull_request_texts(runtime or "requirements.txt", model, inputs, install)
    found = runtime and pins.runtime_of(Path(), os.path.relpath(runtime) if Path(runtime).exists() else runtime)
    for path in filter(os.path.lexists, texts):
        raise InputError(f"{path} exists already", "Move it away first.")
    for path, text in texts.items():
        _write_new(path, text, "Move it away first.")
    if runtime:
        now = f" (now {found})" * (found not in (runtime, f"./{runtime}"))
        show(f"It compares {runtime}{now}{f' and {model}' if model else ''} with the base branch's.")
    else:
        tell("No file here requires onnxruntime: set RUNTIME in the workflow, or add it to requirements.txt.", "yellow")
    _tell_of_install(install)
    show("Comments begin once both files are on the default branch.")


def _tell_of_install(install: str | None) -> None:
    if install:
        show(f"The workflow installs ortmatrix from {install}")
    else:
        tell("This copy of ortmatrix came from nowhere that a runner can reach: set INSTALL in the workflow.", "yellow")


def _write_matrix(path: Path, text: str, cure: str) -> None:
    """Its first line points editors to the schema beside it."""
    _write_new(path, text, cure)
    if not os.path.lexists(path.with_name(SCHEMA)):
        _write_new(path.with_name(SCHEMA), shipped(SCHEMA).read_text(), cure)


def _write_new(path: Path, text: str, cure: str) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already", cure)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, text)
    show(f"Wrote {path}.")
