"""Several values of a setting or a size: each combination is measured."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import TypeVar

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan.matrix import spelling
from ortmatrix.system.progress import warn
from ortmatrix.targets.providers import CPU
from ortmatrix.targets.settings import (
    PROVIDER_PREFIX,
    RUN_KEYS,
    RUN_PREFIX,
    SETTINGS,
    SPINNING_KEYS,
    SWITCH,
    THREADS,
    Amount,
    SettingValue,
    busy_threads,
    describes_traffic,
)

MAX_COMBINATIONS = 256
Value = TypeVar("Value")
Shape = tuple[int | spelling.Span, ...]  # as it was asked for
RowSettings = tuple[tuple[str, SettingValue], ...]

# As ORT's own APIs have them.
_OTHER_NAMES = {
    "intra_op_num_threads": "threads",
    "inter_op_num_threads": "inter_threads",
    "graph_optimization_level": "optimization",
    "execution_mode": "execution",
    "enable_cpu_mem_arena": "arena",
    "enable_mem_pattern": "memory_pattern",
}
_OTHER_SWITCHES = {"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}


def setting_name(typed: str) -> str:
    name = typed.strip()
    if name in RUN_KEYS:
        raise ValueError(f"{name} is a run option, which a session would ignore", f"Write {RUN_PREFIX}{name}.")
    if name.lower().startswith(f"{RUN_PREFIX}session."):
        raise ValueError(f"{name[4:]} is a session's key, which a run would ignore", f"Leave out '{name[:4]}'.")
    if re.fullmatch(r"[\w-]+(\.[\w-]+)+", name) and len(name) <= 128:  # ORT's limit
        return re.sub(r"(?i)^(provider|run)\.", lambda prefix: prefix[0].lower(), name)
    plain = name.lower().replace("-", "_")
    if (plain := _OTHER_NAMES.get(plain, plain)) not in SETTINGS:
        cure = f"{suggest(name, SETTINGS)} A session config key has a dot, as have provider.KEY and run.KEY."
        raise ValueError(f"unknown setting '{typed}'", cure)
    return plain


def setting_value(name: str, typed: object) -> SettingValue:
    text = str(typed).strip()
    if not isinstance(typed, str) or not text or not text.isprintable():
        raise ValueError(f"the setting {name} lacks a value", f"Write it like {name}=VALUE, with commas for several.")
    if (kind := SETTINGS.get(name)) is None:
        return text
    if isinstance(kind, Amount):
        return spelling.number_of(kind, text)
    text = _OTHER_SWITCHES.get(text.lower(), text) if kind == SWITCH else text
    return spelling.choose(text, kind, f"value of {name}")


def setting(name: str, typed: object) -> tuple[str, list[SettingValue]]:
    """From a list of values, or a text of them. In that, a value with a comma stands in double quotes."""
    name = setting_name(name)
    if isinstance(typed, str) and typed.isprintable():
        typed = spelling.split_list(typed) if name in SETTINGS else next(csv.reader([typed], skipinitialspace=True))
    return name, [setting_value(name, each) for each in (typed if isinstance(typed, list) and typed else [None])]


def gathered(pairs: Iterable[tuple[str, Sequence[Value]]]) -> dict[str, list[Value]]:
    """A name that is given again gains values."""
    found: dict[str, list[Value]] = {}
    for name, values in pairs:
        found[name] = list(dict.fromkeys([*found.get(name, []), *values]))
    return found


def combinations(values: Mapping[str, Sequence[Value]], what: str) -> list[dict[str, Value]]:
    if (count := math.prod(map(len, values.values()))) > MAX_COMBINATIONS:
        cause = f"the {what} make {count:,} combinations, over the limit of {MAX_COMBINATIONS}"
        raise InputError(cause, "Give fewer values, and narrow them down in a second run.")
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def sweep_of(values: Mapping[str, Sequence[SettingValue]]) -> list[RowSettings]:
    """In one order however they were typed, since the settings are part of a row's key."""
    if "inter_threads" in values and "parallel" not in values.get("execution", ()):
        warn("The setting inter_threads has no effect without execution=parallel.")
    if "spinning" in values and (keys := set(SPINNING_KEYS) & set(values)):
        raise InputError(f"the settings spinning and {min(keys)} set the same thing", "Keep one.")
    names = [*(name for name in SETTINGS if name in values), *sorted(set(values) - set(SETTINGS))]
    found = combinations({name: values[name] for name in names}, "settings")
    if (threads := max(int(each.get("sessions", 1)) * busy_threads(each) for each in found)) > 2 * THREADS.most:
        cause = f"each session has threads of its own, which makes {threads:,}, over the limit of {2 * THREADS.most:,}"
        raise InputError(cause, "Give fewer sessions or threads.")
    return [tuple(each.items()) for each in found]


def rate_of(settings: RowSettings) -> RowSettings:
    """A rate is what a row is asked to do, as a size is. So rows are compared only at one rate."""
    return tuple(each for each in settings if each[0] == "rate")


def without_provider_options(settings: RowSettings) -> RowSettings:
    return tuple((name, value) for name, value in settings if not name.startswith(PROVIDER_PREFIX))


def of_the_session(settings: RowSettings) -> RowSettings:
    """On the CPU provider, and without traffic."""
    return tuple(each for each in without_provider_options(settings) if not describes_traffic(dict([each])))


def sweep_for(provider: str, sweep: list[RowSettings], beside_others: bool) -> list[RowSettings]:
    """Beside other providers, their options are not meant for the CPU's."""
    return (
        list(dict.fromkeys(map(without_provider_options, sweep))) if provider == CPU.name and beside_others else sweep
    )


def shapes(typed: object) -> list[Shape]:
    """Such as 1x128, 1x128,8x128 or 1,8. Only the model can tell whether the last is one shape or two sizes."""
    parts = typed if isinstance(typed, list) else re.split("[,;]", str(typed).strip("[]() "))
    return [spelling.shape(part) for part in parts if str(part).strip()] or [()]


def could_be_one_shape(sizes: Sequence[Shape]) -> bool:
    return len(sizes) > 1 and all(len(each) == 1 for each in sizes)


def show_shape(shape: Iterable[object]) -> str:
    return "x".join(map(str, shape)) or "scalar"
