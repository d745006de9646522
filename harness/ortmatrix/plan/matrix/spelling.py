"""Names and numbers as people type them, in a matrix or after an option."""

import difflib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from ortmatrix.errors import suggest
from ortmatrix.stats import metrics
from ortmatrix.targets import drivers
from ortmatrix.targets.platforms import IMAGES_GLIBC, SYSROOTS
from ortmatrix.targets.providers import PROVIDERS, SUFFIX, short_name
from ortmatrix.targets.settings import Amount
from ortmatrix.targets.systems import ALL, TARGETS

MODES = list(drivers.MODES)
DRIVERS = drivers.DRIVER_CHOICES
GATES = ["slower", "differ", "bigger", "features", "skipped", "inconclusive", "unchecked", "runs-on", metrics.ACCURACY]
GATES += [each for each in metrics.GATES if each not in GATES]
SYMPTOMS = ["fails", "differs", "slower", "load", "memory", "bigger"]
SMALL_WORKLOADS, FULL_SIZE_WORKLOADS = ["mlp", "cnn", "transformer"], ["resnet50", "bert", "decoder"]
BUILT_IN_WORKLOADS = [*SMALL_WORKLOADS, *FULL_SIZE_WORKLOADS]
MOST_NEW_TOKENS = 4096

_SYNONYMS = {
    "c#": "csharp",
    "migraphx+rocm": "rocm+migraphx",
    "trainingapi": "trainingapis",
    "differs": "differ",
    "p99": "tail",
    "generation": "generate",
    **dict.fromkeys(("aarch64", "arm64", "linuxarm64"), "linuxaarch64"),
    **dict.fromkeys(("x8664", "amd64", "linuxamd64", "linuxx64"), "linuxx8664"),
}


@dataclass(frozen=True)
class Span:
    """Sizes from the one to the other, both included."""

    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"


def _bare(name: str) -> str:
    bare = re.sub(r"[\s_-]|executionprovider", "", name.lower())
    return _SYNONYMS.get(bare, bare)


def choose(typed: object, choices: Iterable[str], what: str) -> str:
    """The choice that was meant, whatever its case, and with '_' for '-'."""
    names = list(choices)
    match = next((name for name in names if _bare(name) == _bare(str(typed))), None)
    if match is None:
        raise ValueError(f"unknown {what} '{typed}'", suggest(str(typed), names))
    return match


def provider(typed: object) -> str:
    """One name, or several joined by +. A name without an entry stands if it does not look like a slip."""
    names = [short_name(part) for part in str(typed).split("+")]
    for name in (name for name in names if name not in PROVIDERS):
        if name == "gpu":
            gpus = [each.name for each in PROVIDERS.values() if each.hardware.needs]
            raise ValueError(f"'{typed}' does not say which provider", f"The GPU providers are: {', '.join(gpus)}.")
        slip = difflib.get_close_matches(name, PROVIDERS, cutoff=0.7) and not str(typed).endswith(SUFFIX)
        if slip or not re.fullmatch("[a-z][a-z0-9]*", name):
            raise ValueError(f"unknown provider '{typed}'", suggest(name, PROVIDERS))
    joined = "+".join(dict.fromkeys(names))
    return _SYNONYMS.get(joined, joined)


def split_list(typed: str) -> list[str]:
    return [part.strip() for part in re.split("[,;]", typed) if part.strip()]


def version(typed: object) -> str:
    found = re.fullmatch(r"(?:v|==)?(\d{1,4}\.\d{1,4}(?:\.\d{1,4})?)", str(typed).strip(), re.I)
    if not found:
        raise ValueError(f"'{typed}' is not a version", "Write it like 1.19.2.")
    return found[1]


def gpu_architecture(typed: object) -> str:
    text = str(typed).strip()
    if not re.fullmatch(r"(sm_)?\d{1,2}\.?\d[af]?(-real|-virtual)?|all|all-major|gfx\d[\w:+-]*", text, re.I):
        raise ValueError(f"'{typed}' is not a GPU architecture", "Write it like 80 for NVIDIA, or gfx90a for AMD.")
    return text


def number_of(kind: Amount, typed: str) -> int | float:
    """Cores may be written as Kubernetes has them, such as 500m, and a rate as 30/s."""
    whole = isinstance(kind.least, int)
    units: dict[str, float] = {"": 1, "m": 0.001} if kind.noun == "cores" else {"": 1, "/s": 1, "k": 1000}
    with suppress(ValueError):
        number = int(typed) if whole else round(amount(typed, units, ""), 6)
        if kind.least <= number <= kind.most:
            return int(number) if number == int(number) else number
    cure = f"Give a {'whole ' * whole}number from {kind.least} to {kind.most}."
    raise ValueError(f"'{typed}' is not a number of {kind.noun}", cure)


def token_count(typed: object) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := str(typed).strip()) or not 2 <= int(text) <= MOST_NEW_TOKENS:
        raise ValueError(
            f"'{typed}' is not a number of new tokens", f"Give a whole number from 2 to {MOST_NEW_TOKENS}."
        )
    return int(text)


def python_version(typed: object) -> str:
    found = re.fullmatch(r"(?:python|py|cp)?\s*3\.?(\d{1,2})(?:\.\d+)?", str(typed).strip(), re.I)
    if not found:
        raise ValueError(f"'{typed}' is not a Python version", "Write it like 3.11.")
    return f"3.{found[1]}"


def glibc(typed: object) -> str:
    text = str(typed).strip().lower()
    if text != IMAGES_GLIBC and not (re.fullmatch(r"2\.\d\d", text) and int(text[2:]) >= SYSROOTS[0]):
        cure = f"Write a version from 2.{SYSROOTS[0]}, or `{IMAGES_GLIBC}` for the image's own."
        raise ValueError(f"'{typed}' is not a glibc that can be built for", cure)
    return text


def targets(typed: Iterable[str]) -> list[str]:
    """Systems and processors."""
    every = [choose(each, [*TARGETS, ALL], "system or processor") for each in typed]
    return TARGETS if ALL in every else list(dict.fromkeys(every))


def shape(typed: object) -> tuple[int | Span, ...]:
    text = "x".join(map(str, typed)) if isinstance(typed, list | tuple) else str(typed)
    bare = re.sub(r"\s*(\.{2,3}|…)\s*", "..", text.strip("[]() ").removesuffix("scalar"))
    sizes = [size for size in re.split(r"[xX×*,\s]+", bare) if size]
    if not all(re.fullmatch(r"[0-9]{1,10}(\.\.[0-9]{1,10})?", size) for size in sizes):
        raise ValueError(
            f"'{text}' is not a shape", "Write whole numbers joined by x, like 1x128, or a range: 1x5..256."
        )
    return tuple(map(_size, sizes))


def _size(typed: str) -> int | Span:
    low, high = int(typed.partition("..")[0]), int(typed.rpartition("..")[2])
    if low > high:
        raise ValueError(f"the range {typed} runs backwards", f"Write {high}..{low}.")
    return low if low == high else Span(low, high)


def amount(typed: str, units: dict[str, float], example: str) -> float:
    """A number with an optional unit, and a decimal point or comma."""
    found = re.fullmatch(r"\+?(\d+(?:[.,]\d*)?|[.,]\d+)(e[+-]?\d\d?)?\s*(\D*)", typed.strip().lower())
    if not found or found[3] not in units or re.fullmatch(r"[1-9]\d*,\d{3}", found[1]):
        raise ValueError(f"'{typed}' is not understood", f"Write it like {example}.")
    return float(found[1].replace(",", ".") + (found[2] or "")) * units[found[3]]


def seconds(typed: str) -> float:
    units = {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 0.001, "m": 60, "min": 60, "h": 3600}
    return amount(typed, units | dict.fromkeys(("us", "µs", "μs"), 1e-6), "8, 2.5s or 2m")


def latency(typed: str) -> float:
    if (found := seconds(typed)) >= 1 and typed.strip()[-1].isdigit():
        raise ValueError(f"'{typed}' has no unit", f"Write {found:g}ms or {found:g}s.")
    return found


def percent(typed: str) -> float:
    return amount(typed, {"": 1, "%": 1}, "2 or 0.5%")


def tolerance(typed: str) -> float:
    return amount(typed, {"": 1, "%": 0.01}, "0.001 or 1e-3")


def byte_size(typed: str) -> float:
    units = {"m": 1e6, "mb": 1e6, "mi": 2**20, "mib": 2**20, "g": 1e9, "gb": 1e9, "gi": 2**30, "gib": 2**30}
    return amount(typed, units, "500MB or 8GB")
