"""The command line: the only part that prints or exits."""

import os
import signal
import sys

from ortmatrix.cli.pipes import Streams
from ortmatrix.errors import Exit

HOW_TO_GO_ON = {
    **dict.fromkeys(["run", "compare", "shrink"], "--resume"),
    **dict.fromkeys(["bisect", "build", "reduce"], "the same command"),
    "slurm": "--resume, with the --batch that was printed,",
}


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which the argument parser would swallow."""


def main() -> None:
    _leave_ascii()
    received: list[int] = []
    streams = Streams()

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise Interrupted

    # Before the imports, which take long enough to be interrupted.
    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup is respected
        signal.signal(signal.SIGHUP, interrupt)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from ortmatrix.cli.app import run_command

        run_command()
    except BaseException as ending:  # a library may have turned the interruption into an error of its own
        if received:
            print(f"ortmatrix: {_interruption(sys.argv[1:])}", file=sys.stderr)
            sys.exit(Exit.INTERRUPTED)
        if isinstance(ending, SystemExit) and (fault := streams.output_fault()):
            cure = "Send it to a file that you can write to, on a disk with room."
            print(f"ortmatrix: cannot write to standard output: {fault.strerror}. {cure}", file=sys.stderr)
            sys.exit(Exit.FAILED)
        raise
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # nothing is left to clean up, or to catch one
            signal.signal(number, signal.SIG_DFL)


def _leave_ascii() -> None:
    """In the C locale Python can be left with ASCII for every path and file. Only a new start changes that."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})


def _interruption(arguments: list[str]) -> str:
    way = HOW_TO_GO_ON.get(arguments[0]) if arguments else None
    return f"interrupted. What was finished is kept; {way} goes on from there." if way else "interrupted."
