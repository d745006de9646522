"""The commands that work on stored runs: report and merge."""

from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.analysis.units import plural
from ortmatrix.cli.console import show, show_json
from ortmatrix.cli.options import Json, Results


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Other machines' results folders.")],
    results: Results = Path("results"),
    json: Json = False,
) -> None:
    """Add other machines' results folders to this one."""
    from ortmatrix.store.merge import merge

    merged = merge(folders, results)
    if json:
        show_json(vars(merged))
    else:
        counts = f"{len(merged.updated)} updated, {len(merged.present)} already there"
        show(f"Added {plural(len(merged.added), 'run')} to {results} ({counts}).")


COMMANDS = [merge]
