"""The command cache, and --version."""

import time
from typing import Annotated

import typer

import ortmatrix
from ortmatrix.cli.command import StrictCommand
from ortmatrix.cli.console import show, show_json, show_table
from ortmatrix.cli.options import Json
from ortmatrix.errors import PrerequisiteError
from ortmatrix.report.tables.table import Table
from ortmatrix.system.cache import cache_root, discard, entries
from ortmatrix.system.scratch import census
from ortmatrix.units import plural, show_bytes

DAY = 24 * 3600

cache = typer.Typer(help="List or prune the cache of wheels, environments and builds.", no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"ortmatrix {ortmatrix.__version__}")
        raise typer.Exit


def version_option(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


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
