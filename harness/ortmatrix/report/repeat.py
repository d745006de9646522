"""The command that measures one row again."""

import shlex

from ortmatrix.analysis.result import Result
from ortmatrix.records import RunRecord
from ortmatrix.targets.drivers import MODES, TRAINING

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
            words += [] if word == "--train" and row.mode != TRAINING.name else [word]
    for cell in dict.fromkeys([row.baseline or row.cell, row.cell]):
        words += ["--only", cell]
    for workload in dict.fromkeys([row.baseline_workload or row.workload, row.workload]):
        words += ["--workload", workload]
    words += ["--mode", row.mode]
    if not MODES[row.mode].beneath:  # which brings its own two drivers
        for driver in dict.fromkeys([row.baseline_driver or row.driver, row.driver]):
            words += ["--driver", driver]
    return shlex.join(words)
