"""The commands that work on stored runs: report and merge."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.console import show, show_json
from ortmatrix.cli.options import Json, Results, choice
from ortmatrix.errors import InputError
from ortmatrix.store.writer import writing_to
from ortmatrix.system.files import write_file
from ortmatrix.units import plural

FORMATS = ["html", "text", "md", "comment", "csv", "pytest-benchmark", "bmf", "bmf-v1", "github-action-benchmark"]


def report(
    format: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(FORMATS)}.")] = "html",
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A folder for html, else a file. [default: --results; standard output]"),
    ] = None,
    results: Results = Path("results"),
    run: Annotated[str | None, typer.Option(metavar="ID", help="A run or a batch. [default: the newest]")] = None,
) -> None:
    """Write the dashboard, or an export, from stored runs."""
    format = choice("--format", format, FORMATS, "format")
    if format == "html":
        if out and out.is_file():
            raise InputError(f"--out {out} is a file", "The dashboard needs a folder.")
        from ortmatrix.report.dashboard import write_dashboard

        show(f"Dashboard: {write_dashboard(results, out or results, run)}")
        return
    if out and out.is_dir():
        raise InputError(f"--out {out} is a folder", f"--format {format} writes one file; name that.")
    from ortmatrix.report.exports.formats import export

    content = export(results, format, run).encode(errors="replace")
    if out is None or _is_standard_output(out):
        sys.stdout.buffer.write(content)
        return
    with writing_to(out.parent):
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.exists() and not out.is_file():  # a device or a pipe
            out.write_bytes(content)
        else:
            write_file(out.resolve(), content)  # a link that the user names is meant to be followed


def _is_standard_output(path: Path) -> bool:
    """Replacing the file behind /dev/stdout would lose what `>>` was to keep."""
    return path.exists() and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))


def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR", help="Other machines' results folders.")],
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


COMMANDS: list[Callable[..., None]] = [report, merge]
