"""The command line: the only part that prints or exits.

Each command imports its stages when it runs, so that `plan` does not wait for NumPy.
"""

import errno
import os
import signal
import sys
from typing import Any

import typer

from ortmatrix.cli import fleet, housekeeping, measuring, planning, results
from ortmatrix.cli.console import complain, show_progress
from ortmatrix.errors import DISK_FULL_CURE, Exit, OrtmatrixError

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
    measuring.bisect,
    fleet.slurm,
    *results.COMMANDS,
    housekeeping.doctor,
    housekeeping.init,
)
for command in COMMANDS:
    app.command()(command)
app.add_typer(housekeeping.cache, name="cache")


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which the argument parser would swallow."""


_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def _interrupt(number: int, frame: object) -> None:
    raise Interrupted


def main() -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:  # nohup is respected
            signal.signal(number, _interrupt)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        with show_progress():
            app(prog_name="ortmatrix")
    except Interrupted:
        complain("interrupted. What was finished is kept; --resume goes on from there.")
        sys.exit(Exit.INTERRUPTED)
    except OrtmatrixError as error:
        complain(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        complain(f"the disk is full. {DISK_FULL_CURE}" if full else f"{error}. Check that the path is there and yours.")
        sys.exit(Exit.FAILED)
