"""Gate a team's own pytest suite on ortmatrix's verdicts. docs/exports.md has examples."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

from ortmatrix.analysis.batch import read_batch
from ortmatrix.analysis.gates import CONDITIONS, exit_status, judge
from ortmatrix.analysis.result import Summary
from ortmatrix.errors import Exit, InputError, OrtmatrixError, suggest
from ortmatrix.report.findings import findings
from ortmatrix.report.headline import concluded
from ortmatrix.store.reader import read_header, run_folders

__all__ = ["assert_gate", "measure", "stored"]

_TROUBLES = {
    Exit.BAD_INPUT: "a model needs --inputs",
    Exit.FAILED: "something failed",
    Exit.NOTHING_MEASURED: "nothing was measured",
}


def measure(*arguments: object) -> Summary:
    """Runs `ortmatrix run` or `compare` in a process of its own. With --fail-on, it fails where the command does."""
    __tracebackhide__ = True
    command = [sys.executable, "-m", "ortmatrix", *map(str, arguments), "--json"]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if not finished.stdout.strip():
        raise OrtmatrixError(f"ortmatrix exited with {finished.returncode}:\n{finished.stderr.strip()}")
    summary = Summary.model_validate_json(finished.stdout)
    summary.settings = summary.run.settings if summary.run else summary.settings
    if summary.gates and finished.returncode:
        raise _failure(summary)
    return summary


def stored(results: str | os.PathLike[str] = "results", run: str | None = None) -> Summary:
    """The newest batch of a results folder. One that lacks a shard counts as unfinished."""
    for newest in run_folders(Path(results))[-1:] if run is None else ():
        read_header(newest)  # where it is damaged, an older run must not pass for it
    return concluded(read_batch(Path(results), run).summary)


def assert_gate(summary: Summary, fail_on: str | Iterable[str] | None = None, allow_unchecked: bool = False) -> None:
    """Fails where the command would with this --fail-on, and on a run that stopped early."""
    __tracebackhide__ = True
    gates = judge(summary, _conditions(summary, fail_on))
    settings = summary.settings.model_copy(update={"allow_unchecked": allow_unchecked})
    judged = summary.model_copy(update={"gates": gates, "settings": settings})
    if exit_status(judged) or not summary.finished:
        raise _failure(judged)
    for gate in (gate for gate in gates if gate.outcome == "unchecked"):
        warnings.warn(str(gate), stacklevel=2)


def _conditions(summary: Summary, fail_on: str | Iterable[str] | None) -> list[str]:
    if fail_on is None:
        return ["slower", "differ", *(["bigger"] if summary.cells[1:] else []), "features"]
    conditions = fail_on.replace(",", " ").split() if isinstance(fail_on, str) else list(fail_on)
    if not conditions:
        raise InputError("no condition is named, so nothing would be checked", f"Choose from: {', '.join(CONDITIONS)}.")
    for name in (name for name in conditions if name not in CONDITIONS):
        raise InputError(f"unknown condition '{name}'", suggest(name, CONDITIONS))
    return conditions


def _failure(summary: Summary) -> AssertionError:
    problems = [str(gate) for gate in summary.gates if gate.outcome != "pass"]
    problems += filter(None, [_TROUBLES.get(exit_status(summary))])
    problems += [] if summary.finished else ["a run is unfinished, or a shard is missing"]
    return AssertionError("\n".join([*problems, "", *(each.text for each in findings(summary))]))
