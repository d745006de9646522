"""The command that measures one row again."""

import shlex

from ortmatrix.analysis.summary import Result
from ortmatrix.records import RunRecord

# What selects rows or concerns only the stored run; everything else shapes the measurement, and stays.
_DROPPED_OPTIONS = {"--only", "--skip", "--workload", "--mode", "--driver"}
_DROPPED_OPTIONS |= {"--results", "--batch", "--shard", "--hardware", "--machine", "--from", "--fail-on"}
_DROPPED_SWITCHES = {"--resume", "--json", "--dashboard", "--no-dashboard"}


def repeat_command(run: RunRecord, row: Result) -> str:
    if run.command[1:2] not in (["run"], ["compare"]):
        return shlex.join(run.command)
    words, typed = [], iter(run.command)
    for word in typed:
        if word in _DROPPED_OPTIONS:
            next(typed, None)
        elif word.partition("=")[0] not in _DROPPED_OPTIONS | _DROPPED_SWITCHES:
            words += [word] * (word != "--train" or row.mode == "training")
    for cell in dict.fromkeys([row.baseline or row.cell, row.cell]):
        words += ["--only", cell]
    words += ["--workload", row.workload, "--mode", row.mode]
    if row.mode != "ortmodule":  # which brings its own two drivers
        for driver in dict.fromkeys([row.baseline_driver or row.driver, row.driver]):
            words += ["--driver", driver]
    return shlex.join(words)
