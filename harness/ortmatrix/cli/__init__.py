"""The command line: the only part that prints or exits."""

import os
import signal
import sys

from ortmatrix.cli.pipes import outlast_closed_pipes
from ortmatrix.errors import Exit


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which the argument parser would swallow."""


def main() -> None:
    received: list[int] = []
    outlast_closed_pipes()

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
    except BaseException:  # a library may have turned the interruption into an error of its own
        if not received:
            raise
        print("ortmatrix: interrupted. What was finished is kept; --resume goes on from there.", file=sys.stderr)
        sys.exit(Exit.INTERRUPTED)
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # nothing is left to clean up, or to catch one
            signal.signal(number, signal.SIG_DFL)
