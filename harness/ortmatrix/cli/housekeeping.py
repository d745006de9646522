"""The commands that look after the machine and the project: doctor, init and cache."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

import ortmatrix
from ortmatrix.cli.command import StrictCommand
from ortmatrix.cli.console import show, show_json, show_table, tell
from ortmatrix.cli.options import Hardware, Json, choice, hardware_kinds
from ortmatrix.errors import InputError, PrerequisiteError
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.report.tables.table import Table
from ortmatrix.system.cache import cache_root, discard, entries
from ortmatrix.system.files import write_file
from ortmatrix.system.scratch import census
from ortmatrix.system.shipped import shipped
from ortmatrix.units import plural, show_bytes

DAY = 24 * 3600
SCHEMA = "matrix.schema.json"

cache = typer.Typer(help="List or prune the cache of wheels, environments and builds.", no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"ortmatrix {ortmatrix.__version__}")
        raise typer.Exit


def version_option(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def init(
    matrix: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it.")] = Path("matrix.yaml"),
    ci: Annotated[str | None, typer.Option(metavar="github", help="Also write the nightly workflow.")] = None,
    hardware: Hardware = None,
    install: Annotated[
        str | None, typer.Option(metavar="URL", help="What the workflow installs. [default: where this copy is from]")
    ] = None,
) -> None:
    """Write a commented matrix.yaml; --ci github adds the nightly workflow."""
    if ci is not None:
        choice("--ci", ci, ["github"], "CI")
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
    if install:
        show(f"The workflow installs ortmatrix from {install}")
    else:
        tell("This copy of ortmatrix came from nowhere that a runner can reach: set INSTALL in the workflow.", "yellow")
    if gpus := [kind for kind in hardware if kind != "cpu"]:
        show(f"It waits for self-hosted runners labelled {' and '.join(gpus)}. Take any you lack out of HARDWARE.")
    show("For the dashboard, set the repository's Settings > Pages > Source to GitHub Actions.")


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


@cache.command("list")
def list_entries(json: Json = False) -> None:
    """Show what is cached, how big it is and when it was last used."""
    found = entries()
    if json:
        show_json({"cache": str(cache_root()), "entries": [vars(each) | {"path": str(each.path)} for each in found]})
        return
    rows = [
        [each.kind, each.label, show_bytes(each.bytes), time.strftime("%F", time.localtime(each.last_used))]
        for each in found
    ]
    note = f"{show_bytes(sum(each.bytes for each in found))} at most: environments share their files."
    show_table(Table(str(cache_root()), ["kind", "what", "size", "last used"], rows, (2,), [note]))


@cache.command(cls=StrictCommand)
def prune(
    days: Annotated[float, typer.Option(min=0, help="Remove what has not been used for this many days.")] = 30,
    everything: Annotated[bool, typer.Option("--all", help="Remove everything.")] = False,
) -> None:
    """Remove what has not been used lately. Results and Docker images are not touched."""
    from ortmatrix.pipeline.workspace import clear_leftovers

    if census()[0]:
        raise PrerequisiteError("another ortmatrix is using the cache", "Prune when it has finished.")
    clear_leftovers()
    old = [each for each in entries() if everything or time.time() - each.last_used >= days * DAY]
    for entry in old:
        discard(entry.path)
    show(f"Removed {plural(len(old), 'folder')}, {show_bytes(sum(each.bytes for each in old))}.")
