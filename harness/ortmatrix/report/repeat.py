"""Commands that go on from a stored one: to measure a row again, or to bisect."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath

from ortmatrix.analysis.history.series import ChangePoint
from ortmatrix.analysis.result import Result
from ortmatrix.plan.plan import Plan
from ortmatrix.records import RowKey, RunRecord
from ortmatrix.search.answer import Bisection
from ortmatrix.targets.drivers import CSHARP, DRIVER_CHOICES, GENERATE, INFERENCE, MODES, TRAINING
from ortmatrix.targets.providers import CPU
from ortmatrix.targets.settings import SettingValue

Arguments = Sequence[list[str]]  # the words of a command, each option with its value

# What selects rows or concerns only the stored run; everything else shapes the measurement, and stays.
_DROPPED = {"--only", "--skip", "--workload", "--mode", "--driver", "--results", "--batch", "--shard", "--hardware"}
_DROPPED |= {
    "--machine",
    "--from",
    "--fail-on",
    "--allow-unchecked",
    "--resume",
    "--json",
    "--dashboard",
    "--no-dashboard",
}
_NOT_FOR_BISECT = {
    "--verbose",
    "-v",
    "--across",
    "--provider",
    "--build",
    "--source",
    "--symptom",
    "--full-budget",
    "--soak",
    "--on",
    "--reduced",
}
_FOR_REDUCE = {
    "--model",
    "--inputs",
    "--tokenizer",
    "--custom-ops",
    "--plugin",
    "--tolerance",
    "--threshold",
    "--python",
}
_FOR_REDUCE |= {"--tf32", "--software-gpu", "--timeout", "--source", "--matrix"}
_SYMPTOMS = {"": "slower", "load": "load", "memory": "memory", "reserved": "memory"}  # by metric


def _names(arguments: Arguments) -> set[str]:
    return {words[0].partition("=")[0] for words in arguments if words[0].startswith("-")}


def options_among(arguments: Arguments, kept: Collection[str]) -> list[str]:
    return [word for words in arguments if words[0].partition("=")[0] in kept for word in words]


def _options_but(arguments: Arguments, dropped: set[str]) -> list[str]:
    return options_among(arguments, _names(arguments) - dropped)


def row_options(
    typed: Arguments, row: RowKey, sizes: Mapping[str, str], good: Mapping[str, SettingValue]
) -> Iterator[str]:
    """That pick this row. A setting that differs from `good` gets both values."""
    shapes = (words[-1].removeprefix("--shape=").rpartition("=") for words in typed if words[0].startswith("--shape"))
    for name, _, size in shapes:
        yield from ("--shape", f"{name}={sizes.get(name.strip(), size)}")
    for name, value in row.settings.items():
        values = ",".join(f'"{each}"' if "," in str(each) else str(each) for each in dict.fromkeys([good[name], value]))
        yield from ("--set", f"{name}={values}") if (name, values) != ("threads", "1") else ()
    yield from ("--provider", row.provider) if row.provider != CPU.name else ()
    yield from ("--driver", row.driver) if options_among(typed, {"--driver"}) else ()


def narrowed_bisect(typed: Arguments, good: str, bad: str, symptom: str) -> str:
    """The same bisection, of its last pair alone."""
    options = _options_but(typed, {"--json", "--results", "--symptom"})
    return shlex.join(["ortmatrix", "bisect", good, bad, "--symptom", symptom, *options])


def can_be_reduced(row: RowKey) -> bool:
    return row.mode == INFERENCE.name and not row.serves and row.driver != CSHARP.name


def reduce_command(typed: Arguments, binaries: Sequence[str], symptom: str, *more: str) -> str | None:
    """Where the command had one model of the user's that can be cut."""
    models = [words[-1].rpartition("--model=")[2] for words in typed if words[0].partition("=")[0] == "--model"]
    if len(models) != 1 or not models[0].lower().endswith(".onnx") or symptom == "bigger":
        return None
    options, out = options_among(typed, _FOR_REDUCE), f"{PurePath(models[0]).stem}-{symptom}"
    return shlex.join(["ortmatrix", "reduce", *binaries, *options, *more, "--symptom", symptom, "--out", out])


def reduce_after_bisect(found: Bisection, plan: Plan, typed: Arguments) -> str | None:
    row = RowKey(cell="", **found.model_dump(include={*RowKey.model_fields}))
    if not can_be_reduced(row):
        return None
    package = "" if plan.build else str(plan.cells[0].binary).partition("==")[0] + "=="
    binaries = [f"{package}{each}".removeprefix("onnxruntime==") for each in (found.last_good, found.first_bad)]
    sizes = next(each.sizes for each in plan.workloads if each.name == row.workload)
    more = *row_options(typed, row, sizes, row.settings), *options_among(typed, {"--only"})
    return reduce_command(typed, binaries, str(found.symptom), *more)


def bisect_command(change: ChangePoint) -> str | None:
    """Where both nights were built from a commit of one repository."""
    key, old, new = change.key, change.last_before.commit, change.first_after.commit
    symptom = "bigger" if key.is_a_size else _SYMPTOMS.get(key.metric)
    if not (old and new and symptom) or old == new or not change.is_worse:
        return None
    words = ["ortmatrix", "bisect", old.hash, new.hash, "--source", new.repository, "--symptom", symptom]
    words += [
        *_options_but(change.first_after.run.arguments, _DROPPED | _NOT_FOR_BISECT),
        "--only",
        change.first_after.cell,
    ]
    row = ["--workload", key.workload, "--mode", key.mode]
    row += ["--driver", key.driver] if key.driver in DRIVER_CHOICES else []
    return shlex.join(words if key.is_a_size else [*words, *row])


def repeat_command(run: RunRecord, row: Result) -> str:
    if run.command[1:2] not in (["run"], ["compare"]):
        return shlex.join(run.command)
    plain = [words[0] for words in run.arguments if not words[0].startswith("-")]
    dropped = _DROPPED | (set() if row.mode == TRAINING.name else {"--train"})
    dropped |= set() if row.mode == GENERATE.name else {"--new-tokens"}
    words = ["ortmatrix", *plain, *_options_but(run.arguments, dropped)]
    for cell in dict.fromkeys([row.baseline or row.cell, row.cell]):
        words += ["--only", cell]
    for workload in dict.fromkeys([row.baseline_workload or row.workload, row.workload]):
        words += ["--workload", workload]
    words += ["--mode", row.mode]
    if not MODES[row.mode].beneath:  # which brings its own two drivers
        for driver in dict.fromkeys([row.baseline_driver or row.driver, row.driver]):
            words += ["--driver", driver]
    return shlex.join(words)
