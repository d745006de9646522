"""Commands that go on from a stored one: to measure a row again, or to bisect."""

import shlex
from collections.abc import Collection, Sequence

from ortmatrix.analysis.history.series import ChangePoint
from ortmatrix.analysis.result import Result
from ortmatrix.records import RunRecord
from ortmatrix.targets.drivers import DRIVER_CHOICES, MODES, TRAINING

# What selects rows or concerns only the stored run; everything else shapes the measurement, and stays.
_DROPPED_OPTIONS = {"--only", "--skip", "--workload", "--mode", "--driver"}
_DROPPED_OPTIONS |= {"--results", "--batch", "--shard", "--hardware", "--machine", "--from", "--fail-on"}
_DROPPED_SWITCHES = {
    "--resume",
    "--json",
    "--dashboard",
    "--no-dashboard",
    "--allow-unchecked",
    "--reduced",
    "--verbose",
}
_NOT_FOR_BISECT = {"--across", "--provider", "--build", "--source", "--symptom", "--full-budget"}
_SWITCHES = {"--train", "--operators", "--tf32", "--software-gpu", "--build", "--full-budget"} | _DROPPED_SWITCHES
_SYMPTOMS = {"": "slower", "load": "load", "memory": "memory", "reserved": "memory"}  # by metric


def _split(command: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Its plain words, and each of its options with its value."""
    plain, options, typed = [], [], iter(command)
    for word in typed:
        if not word.startswith("--"):
            plain.append(word)
        else:
            options.append([word] if "=" in word or word in _SWITCHES else [word, next(typed, "")])
    return plain, options


def _without(options: list[list[str]], dropped: Collection[str]) -> list[str]:
    return [word for option in options if option[0].partition("=")[0] not in dropped for word in option]


def options_among(command: Sequence[str], kept: Collection[str]) -> list[str]:
    return [word for option in _split(command)[1] if option[0].partition("=")[0] in kept for word in option]


def narrowed_bisect(typed: Sequence[str], good: str, bad: str, symptom: str) -> list[str]:
    """The same bisection, of its last pair alone."""
    options = _without(_split(typed)[1], {"--json", "--results", "--symptom"})
    return ["ortmatrix", "bisect", good, bad, "--symptom", symptom, *options]


def bisect_command(change: ChangePoint) -> str | None:
    """Where both nights were built from a commit of one repository."""
    key, old, new = change.key, change.last_before.commit, change.first_after.commit
    symptom = "bigger" if key.is_a_size else _SYMPTOMS.get(key.metric)
    if not (old and new and symptom) or old == new or not change.is_worse:
        return None
    dropped = _DROPPED_OPTIONS | _DROPPED_SWITCHES | _NOT_FOR_BISECT
    words = ["ortmatrix", "bisect", old.hash, new.hash, "--source", new.repository, "--symptom", symptom]
    words += [*_without(_split(change.first_after.run.command)[1], dropped), "--only", change.first_after.cell]
    row = ["--workload", key.workload, "--mode", key.mode]
    row += ["--driver", key.driver] if key.driver in DRIVER_CHOICES else []
    return shlex.join(words if key.is_a_size else [*words, *row])


def repeat_command(run: RunRecord, row: Result) -> str:
    if run.command[1:2] not in (["run"], ["compare"]):
        return shlex.join(run.command)
    plain, options = _split(run.command)
    dropped = _DROPPED_OPTIONS | _DROPPED_SWITCHES | (set() if row.mode == TRAINING.name else {"--train"})
    words = [*plain, *_without(options, dropped)]
    for cell in dict.fromkeys([row.baseline or row.cell, row.cell]):
        words += ["--only", cell]
    for workload in dict.fromkeys([row.baseline_workload or row.workload, row.workload]):
        words += ["--workload", workload]
    words += ["--mode", row.mode]
    if not MODES[row.mode].beneath:  # which brings its own two drivers
        for driver in dict.fromkeys([row.baseline_driver or row.driver, row.driver]):
            words += ["--driver", driver]
    return shlex.join(words)
