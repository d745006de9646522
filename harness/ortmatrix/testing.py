"""Gate a team's own pytest suite on ortmatrix's verdicts. docs/exports.md has examples."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

from ortmatrix.analysis.batch import read_batch
from ortmatrix.analysis.findings import findings
from ortmatrix.analysis.gate import CONDITIONS, blind_spots, exit_status, violations
from ortmatrix.analysis.result import Summary
from ortmatrix.errors import Exit, InputError, OrtmatrixError, suggest
from ortmatrix.report.headline import concluded
from ortmatrix.report.sentences import in_words, sentences, violation

__all__ = ["assert_gate", "measure", "stored"]

DEFAULT_CONDITIONS = ("slower", "differ", "bigger", "features")


def measure(*arguments: object) -> Summary:
    """Runs `ortmatrix run` or `compare` with these arguments, in a process of its own, as it would run in a shell."""
    command = [sys.executable, "-m", "ortmatrix", *map(str, arguments), "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if not finished.stdout.strip():
        raise OrtmatrixError(f"ortmatrix exited with {finished.returncode}:\n{finished.stderr.strip()}")
    summary = Summary.model_validate_json(finished.stdout)
    return summary.model_copy(update={"settings": summary.run.settings}) if summary.run else summary


def stored(results: str | os.PathLike[str] = "results", run: str | None = None) -> Summary:
    """The newest batch of a results folder. One that lacks a shard counts as unfinished."""
    batch = read_batch(Path(results), run)
    return concluded(batch.summary).model_copy(update={"finished": batch.summary.finished and not batch.missing})


def assert_gate(summary: Summary, fail_on: str | Iterable[str] = DEFAULT_CONDITIONS) -> None:
    """Fails on the conditions of --fail-on. A run that failed, stopped early or measured nothing never passes."""
    __tracebackhide__ = True
    conditions = fail_on.replace(",", " ").split() if isinstance(fail_on, str) else list(fail_on)
    for name in conditions:
        if name not in CONDITIONS:
            raise InputError(f"unknown condition '{name}'", suggest(name, CONDITIONS))
    problems = [violation(*each) for each in violations(summary, conditions)]
    problems += {Exit.FAILED: ["something failed"], Exit.NOTHING_MEASURED: ["nothing was measured"]}.get(
        exit_status(summary), []
    )
    if not summary.finished:
        problems.append("a run is unfinished, or a shard is missing")
    for finding in blind_spots(summary, conditions):
        warnings.warn(in_words(finding), stacklevel=2)
    if problems:
        told = [each.text for each in sentences(findings(summary))]
        raise AssertionError("\n".join([*problems, "", *told]))
