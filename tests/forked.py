"""Runs the command in a copy of a Python that has done its imports: those take half of a short command's time."""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["forked", "docker", "ortmatrix.cli.app", "ortmatrix.pipeline.run", "ortmatrix.report.dashboard.site"]
)


def _command(arguments, folder, env, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv[1:] = arguments
    try:
        runpy.run_module("ortmatrix", run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves without them


def run_forked(arguments, folder, env):
    """Its exit status, standard output and standard error."""
    with tempfile.TemporaryDirectory() as temporary:
        streams = [Path(temporary, name) for name in ("out", "err")]
        process = FORKS.Process(target=_command, args=(arguments, folder, env, streams))
        process.start()
        process.join()
        return process.exitcode, *(path.read_text() for path in streams)
