"""The options that several commands share, and what they mean."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

from ortmatrix.errors import InputError
from ortmatrix.fleet.shards import HARDWARE
from ortmatrix.plan import sweeps
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.pairs import AXES
from ortmatrix.plan.plan import Options
from ortmatrix.plan.workloads import NEW_TOKENS
from ortmatrix.records import Settings
from ortmatrix.stats.metrics import ACCURACY, ACCURACY_THRESHOLD, RATIOS
from ortmatrix.system.secrets import withhold
from ortmatrix.targets.settings import SETTINGS, THREADS, SettingValue
from ortmatrix.targets.systems import ALL, TARGETS

Parsed = TypeVar("Parsed")
DEFAULTS = Settings()

Json = Annotated[bool, Option("--json", help="Print JSON on standard output, and nothing else there.")]
Results = Annotated[Path, Option(metavar="DIR", help="Where runs are stored.")]
Bundle = Annotated[Path | None, Option("--from", metavar="DIR", help="Use what `build --out` wrote.")]
Hardware = Annotated[
    list[str] | None,
    Option(metavar="LIST", help=f"The hardware that shards can run on, of {', '.join(HARDWARE)}.", show_default=False),
]


def _many(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help} Repeatable.", show_default=False)


Plugins = Annotated[
    list[str] | None, _many("--plugin", "SOURCE", "A plugin provider to register: a pip requirement or a library.")
]
SoftwareGpu = Annotated[
    bool, Option("--software-gpu", help="Without a GPU, let webgpu run on SwiftShader, a software device.")
]


@dataclass(frozen=True)
class Common:
    json: Json = False
    verbose: Annotated[bool, Option("--verbose", "-v", help="Print every table, and not only what changed.")] = False
    results: Results = Path("results")
    only: Annotated[list[str] | None, _many("--only", "GLOB", "Only these cells; without @, any version.")] = None
    skip: Annotated[list[str] | None, _many("--skip", "GLOB", "Leave out these cells.")] = None
    provider: Annotated[
        list[str] | None,
        _many(
            "--provider", "NAME", "For named binaries, where they run: cpu by default. For a matrix: only its cells."
        ),
    ] = None
    plugin: Plugins = None
    on: Annotated[
        list[str] | None,
        _many("--on", "NAME", "A system or processor that it must run on, such as rhel-8 or raspberry-pi-4; or all."),
    ] = None
    python: Annotated[str | None, Option(metavar="X.Y", help="The Python for published wheels. [default: 3.11]")] = None
    threshold: Annotated[
        list[str] | None,
        _many(
            "--threshold",
            "[NAME=]PERCENT",
            f"The difference that is too small to matter: {DEFAULTS.threshold:g} for the step, "
            f"{', '.join(f'{each.default_threshold:g} for {name}' for name, each in RATIOS.items())}, "
            f"{ACCURACY_THRESHOLD:g} point for accuracy.",
        ),
    ] = None
    timeout: Annotated[str, Option(metavar="SECONDS", help="The longest that one load or one step may take.")] = (
        f"{DEFAULTS.timeout:g}"
    )
    fail_on: Annotated[
        list[str] | None, _many("--fail-on", "LIST", f"Exit 5 on any of: {', '.join(spelling.GATES)}.")
    ] = None
    allow_unchecked: Annotated[
        bool, Option("--allow-unchecked", help="Exit 0, and not 6, where a condition could not be checked.")
    ] = False

    def __post_init__(self) -> None:
        self.gates()  # a misspelt condition is refused before the run, not after it

    def gates(self) -> list[str]:
        return _choices("--fail-on", self.fail_on, spelling.GATES, "condition")


@dataclass(frozen=True)
class FromMatrix:
    matrix: Annotated[
        Path | None, Option(metavar="FILE", help="[default: ./matrix.yaml, else the built-in matrix]")
    ] = None
    build: Annotated[bool, Option("--build", help="Compile from source, in Docker.")] = False


@dataclass(frozen=True)
class Measuring:
    workload: Annotated[list[str] | None, _many("--workload", "NAME", "Only these workloads.")] = None
    model: Annotated[
        list[str] | None, _many("--model", "PATH", "Your model, or hf://OWNER/NAME/FILE, in place of the workloads.")
    ] = None
    inputs: Annotated[
        str | None,
        Option(metavar="PATH", help="An .npz, .npy or .pb file, a folder of examples, or texts. [default: generated]"),
    ] = None
    tokenizer: Annotated[
        str | None,
        Option(metavar="PATH", help="For texts: a tokenizer.json, or hf://OWNER/NAME. [default: the model's]"),
    ] = None
    new_tokens: Annotated[
        str | None, Option(metavar="N", help=f"For each prompt, with --mode generate. [default: {NEW_TOKENS}]")
    ] = None
    shape: Annotated[
        list[str] | None,
        _many(
            "--shape",
            "NAME=1x128",
            "The size of a generated input or dimension. batch=1,8 tries both; batch=1..8 mixes all.",
        ),
    ] = None
    train: Annotated[bool, Option("--train", help="Also measure training steps of your model.")] = False
    mode: Annotated[list[str] | None, _many("--mode", "NAME", f"{', '.join(spelling.MODES)}.")] = None
    driver: Annotated[list[str] | None, _many("--driver", "NAME", f"{', '.join(spelling.DRIVERS)}.")] = None
    threads: Annotated[
        list[str] | None, _many("--threads", "N[,N...]", "Threads within an operator: 1 by default.")
    ] = None
    settings: Annotated[
        list[str] | None,
        _many("--set", "NAME=V[,V...]", f"{', '.join(SETTINGS)}, a session config key, provider.KEY or run.KEY."),
    ] = None
    custom_ops: Annotated[
        list[str] | None, _many("--custom-ops", "SOURCE", "A custom operator library, or a package that brings one.")
    ] = None
    tolerance: Annotated[
        str | None, Option(metavar="X", help="The largest difference that agrees, as a share. [default: by the model]")
    ] = None
    budget: Annotated[
        str, Option(metavar="SECONDS", help="The most that one row against its baseline takes, on average.")
    ] = f"{DEFAULTS.budget:g}"
    full_budget: Annotated[
        bool, Option("--full-budget", help="Go on when a row is decided, for the most exact ratio.")
    ] = False
    soak: Annotated[
        str | None, Option(metavar="SECONDS", help="Keep one process of each row working, to find leaks and decay.")
    ] = None
    across: Annotated[
        str | None,
        Option(metavar="AXIS", help=f"What is compared: {', '.join(AXES)}. [default: the first with several values]"),
    ] = None
    software_gpu: SoftwareGpu = False
    operators: Annotated[bool, Option("--operators", help="Attribute each difference to operators.")] = False
    tf32: Annotated[bool, Option("--tf32", help="Let NVIDIA GPUs round float32 products to TF32.")] = False
    max_memory: Annotated[
        str | None, Option(metavar="SIZE", help="For each CPU worker. [default: 80% of what is free]")
    ] = None


@dataclass(frozen=True)
class Storing:
    resume: Annotated[bool, Option("--resume", help="Finish the interrupted run; with none, start a new one.")] = False
    machine: Annotated[
        str | None, Option(metavar="NAME", help="The name that history is kept under. [default: the hardware]")
    ] = None
    batch: Annotated[str | None, Option(metavar="NAME", help="Runs with one batch name are reported together.")] = None


def parse(option: str, typed: str, parser: Callable[[str], Parsed]) -> Parsed:
    try:
        return parser(typed)
    except ValueError as error:
        raise InputError(f"{option}: {error.args[0]}", *error.args[1:]) from error


def positive(option: str, typed: str, parser: Callable[[str], float], most: float) -> float:
    value = parse(option, typed, parser)
    if not 0 < value <= most:
        raise InputError(f"{option}: '{typed}' is out of range", f"Give more than 0 and at most {most:,.0f}.")
    return value


def _split(typed: Iterable[str] | None) -> list[str]:
    """An empty value, as an unset variable gives, is kept, to be refused."""
    return [part for each in typed or [] for part in spelling.split_list(each) or [each]]


def choice(option: str, typed: str, choices: Iterable[str], what: str) -> str:
    return parse(option, typed, lambda text: spelling.choose(text, choices, what))


def _choices(option: str, typed: Iterable[str] | None, choices: Iterable[str], what: str) -> list[str]:
    return [choice(option, word, choices, what) for part in _split(typed) for word in part.split() or [part]]


def hardware_kinds(typed: list[str] | None) -> list[str]:
    return _choices("--hardware", typed, HARDWARE, "hardware") or HARDWARE


def _shapes(typed: list[str] | None) -> dict[str, list[list[sweeps.Shape]]]:
    shapes: dict[str, list[list[sweeps.Shape]]] = {}
    for each in typed or []:
        name, equals, sizes = each.rpartition("=")
        if not equals:
            raise InputError(f"--shape: '{each}' names no input", "Write it like input_ids=1x128.")
        shapes.setdefault(name.strip(), []).append(parse("--shape", sizes, sweeps.shapes))
    return shapes


def _input_names(model: str) -> list[str]:
    from ortmatrix.workloads.model_file import input_names

    return input_names(model)


def _sweep(measuring: Measuring) -> dict[str, list[SettingValue]]:
    def setting(text: str) -> tuple[str, list[SettingValue]]:
        name, _, values = text.partition("=")
        return sweeps.setting(name, values)

    threads = [parse("--threads", each, partial(spelling.number_of, THREADS)) for each in _split(measuring.threads)]
    others = [parse("--set", each, setting) for each in measuring.settings or []]
    return sweeps.gathered([*([("threads", threads)] if threads else []), *others])


def _thresholds(typed: list[str]) -> dict[str, float]:
    found: dict[str, float] = {}
    # A comma before a name starts the next one. Any other is a decimal comma.
    for each in (part for text in typed for part in re.split(r"[,;]\s*(?=[A-Za-z])", text)):
        name, _, number = each.rpartition("=")
        name = choice("--threshold", name or "step", ["step", *RATIOS, ACCURACY], "metric")
        percent = parse("--threshold", number, spelling.percent)
        if found.setdefault(name, percent) != percent:
            raise InputError(f"two values of --threshold for the {name} contradict each other", "Keep one.")
    return found


def plan_options(common: Common, measuring: Measuring | None = None, source: FromMatrix | None = None) -> Options:
    measuring, source, week = measuring or Measuring(), source or FromMatrix(), 7 * 24 * 3600
    thresholds = _thresholds(common.threshold or [])
    memory = measuring.max_memory
    texts = {
        "--inputs": measuring.inputs,
        "--tokenizer": measuring.tokenizer,
        "--new-tokens": measuring.new_tokens,
        "--across": measuring.across,
        "--python": common.python,
        "--tolerance": measuring.tolerance,
        "--max-memory": memory,
        "--soak": measuring.soak,
    }
    for option in (option for option, text in texts.items() if text == ""):
        raise InputError(f"{option} is empty", "Check the variable that was meant to hold it.")
    settings = Settings(
        budget=positive("--budget", measuring.budget, spelling.seconds, week),
        full_budget=measuring.full_budget,
        soak=positive("--soak", measuring.soak, spelling.seconds, week) if measuring.soak else 0,
        awaited=common.gates(),
        allow_unchecked=common.allow_unchecked,
        timeout=positive("--timeout", common.timeout, spelling.seconds, week),
        threshold=thresholds.pop("step", DEFAULTS.threshold),
        thresholds=thresholds,
        tolerance=parse("--tolerance", measuring.tolerance, spelling.tolerance) if measuring.tolerance else None,
        operators=measuring.operators,
        tf32=measuring.tf32,
        software_gpu=measuring.software_gpu,
        max_memory_bytes=int(positive("--max-memory", memory, spelling.byte_size, 1e15)) if memory else None,
    )
    return Options(
        matrix=source.matrix,
        build=source.build,
        only=common.only or [],
        skip=common.skip or [],
        providers=list(dict.fromkeys(parse("--provider", each, spelling.provider) for each in _split(common.provider))),
        plugins=common.plugin or [],
        runs_on=_choices("--on", common.on, [*TARGETS, ALL], "system or processor"),
        across=choice("--across", measuring.across, AXES, "axis") if measuring.across else None,
        python=parse("--python", common.python, spelling.python_version) if common.python else None,
        workloads=_split(measuring.workload),
        models=measuring.model or [],
        sweep=_sweep(measuring),
        custom_ops=measuring.custom_ops or [],
        input_names=_input_names,
        inputs=measuring.inputs,
        tokenizer=measuring.tokenizer,
        new_tokens=parse("--new-tokens", measuring.new_tokens, spelling.token_count) if measuring.new_tokens else None,
        shapes=_shapes(measuring.shape),
        train=measuring.train,
        modes=_choices("--mode", measuring.mode, spelling.MODES, "mode"),
        drivers=_choices("--driver", measuring.driver, spelling.DRIVERS, "driver"),
        settings=settings,
    )


def arguments() -> list[str]:
    """As the commands get them: without credentials, and with the ~ of a stored command read as a shell would."""
    words = map(withhold, sys.argv[1:])
    return [
        re.sub(r"^(--[\w-]+=)?~(?=/)", lambda found: (found[1] or "") + os.path.expanduser("~"), each) for each in words
    ]
