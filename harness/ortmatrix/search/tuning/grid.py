"""The settings that are worth a try."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ortmatrix.errors import InputError
from ortmatrix.plan.sweeps import MAX_COMBINATIONS, RowSettings, sweep_of
from ortmatrix.targets.settings import OF_REQUESTS, SPINNING_KEYS, SWITCH, SettingValue

Given = Mapping[str, Sequence[SettingValue]]
CALLERS_OF_A_DEVICE = (1, 2, 4, 8)


def defaults(given: Given, physical_cores: int) -> RowSettings:
    """ORT's own session options, under the traffic that the user gave first, and with any other that is fixed."""
    own: dict[str, SettingValue] = {"threads": physical_cores, "arena": "on", "spinning": "on"}
    fixed = {name: values[0] for name, values in given.items() if name in OF_REQUESTS or not values[1:]}
    first = {"callers": 1, "sessions": 1} | fixed | own
    return sweep_of({name: [value] for name, value in first.items() if _is_free(name, given)})[0]


def candidates(given: Given, cores: int, on_cpu: bool) -> list[RowSettings]:
    found = list(dict.fromkeys(each for values in _layouts(given, cores, on_cpu) for each in sweep_of(values)))
    if len(found) > MAX_COMBINATIONS:
        cause = f"there are {len(found):,} settings to try, over the limit of {MAX_COMBINATIONS}"
        raise InputError(cause, "Give fewer values, or fix a setting, as in --set arena=on.")
    return found


def _layouts(given: Given, cores: int, on_cpu: bool) -> Iterator[Given]:
    """One caller, and enough to fill half the cores, all of them, and all twice."""
    doublings = [2**power for power in range(math.ceil(math.log2(cores)))]
    for threads in given.get("threads", [*doublings, cores] if on_cpu else [1]):
        filling = {1, *(max(round(cores * share / int(threads)), 1) for share in (0.5, 1, 2))}
        for callers in given.get(
            "callers", sorted(min(each, 256) for each in filling) if on_cpu else CALLERS_OF_A_DEVICE
        ):
            own: Given = {
                "sessions": sorted({1, min(int(callers), 8)}),
                "arena": SWITCH if on_cpu else ["on"],
                "spinning": SWITCH if threads != 1 else ["on"],  # one thread has no pool
            }
            free = {name: values for name, values in own.items() if _is_free(name, given)}
            yield {**free, **given, "threads": [threads], "callers": [callers]}


def _is_free(name: str, given: Given) -> bool:
    return name != "spinning" or not given.keys() & set(SPINNING_KEYS)
