"""The commands, and how their errors become exit statuses.

Each command imports its stages when it runs, so that `plan` does not wait for NumPy.
"""

import sys
from typing import Any

import typer

from ortmatrix.cli import (
    bisecting,
    doctor,
    fleet,
    housekeeping,
    init,
    measuring,
    planning,
    reducing,
    results,
    shrinking,
    tuning,
)
from ortmatrix.cli.command import StrictCommand
from ortmatrix.cli.console import complain, show_progress
from ortmatrix.cli.options import arguments
from ortmatrix.errors import DISK_FULL_CURE, Exit, OrtmatrixError, is_disk_full

app = typer.Typer(
    help="What each ONNX Runtime build really contains, how big it is and how fast it is.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback()(housekeeping.version_option)
COMMANDS: tuple[Any, ...] = (
    measuring.run,
    planning.plan,
    planning.build,
    measuring.inspect,
    measuring.compare,
    tuning.tune,
    bisecting.bisect,
    reducing.reduce,
    shrinking.shrink,
    fleet.slurm,
    *results.COMMANDS,
    doctor.doctor,
    init.init,
)
for command in COMMANDS:
    app.command(cls=StrictCommand)(command)
app.add_typer(housekeeping.cache, name="cache")


def run_command() -> None:
    try:
        with show_progress():
            app(arguments(), prog_name="ortmatrix")
    except OrtmatrixError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        full = is_disk_full(error)
        complain(f"the disk is full. {DISK_FULL_CURE}" if full else f"{error}. Check that the path is there and yours.")
        sys.exit(Exit.FAILED)
