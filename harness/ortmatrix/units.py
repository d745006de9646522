"""Figures as people read them."""

import math
from collections.abc import Callable
from typing import NamedTuple

MISSING = "–"
WIDEST_BOUND = 0.05
SYMBOL = r"(?:[kMG]?B|[mµ]?s|min|h|times)\b"  # what stays on one line with its number


def show_bytes(size: float | None, signed: bool = False) -> str:
    if size is None:
        return MISSING
    scale, unit = next((pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if abs(size) >= pair[0]), (1, "B"))
    return f"{size / scale:{'+' if signed else ''}.{int(scale > 1) + int(scale > 1e6)}f} {unit}"


def show_seconds(seconds: float | None, signed: bool = False) -> str:
    if seconds is None:
        return MISSING
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms")) if abs(seconds) >= pair[0]), (1e-6, "µs"))
    value = seconds / scale
    return f"{value:{'+' if signed else ''}.{int(abs(value) < 10) + int(abs(value) < 100)}f} {unit}"


class Unit(NamedTuple):
    name: str
    show: Callable[[float | None], str]
    more: str
    less: str
    resolution: float  # the smallest value, and the smallest change

    def show_times(self, ratio: float) -> str:
        return show_times(ratio, self.more, self.less)


SECONDS = Unit("seconds", show_seconds, "slower", "faster", 1e-9)
BYTES = Unit("bytes", show_bytes, "larger", "smaller", 5e5)  # the kernel's count of a process's memory is no finer


def show_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def show_rate(per_second: float | None) -> str:
    return MISSING if per_second is None else f"{per_second:,.0f}" if per_second >= 100 else f"{per_second:.3g}"


RATE = Unit("per second", lambda rate: MISSING if rate is None else f"{show_rate(rate)}/s", "faster", "slower", 1e-9)
UNITS = {each.name: each for each in (SECONDS, BYTES, RATE)}


def show_cores(cores: float) -> str:
    return f"{cores:.{int(cores < 100) + int(cores < 10)}f}"


def show_cosine(cosine: float) -> str:
    """Rounded down, so that only equal directions read as 1."""
    return f"{math.floor(cosine * 1e4 + 1e-6) / 1e4:g}"


def show_points(share: float) -> str:
    """A difference between two shares, in percentage points."""
    return f"{share * 100:+z.1f}"


def show_share(share: float) -> str:
    """Only the whole reads as 100%."""
    return f"{min(share, 0.999) if share < 1 else 1:.1%}".replace(".0%", "%")


def show_change(ratio: float | None) -> str:
    """A ratio as a change: +3.1%, or 2.40× once percentages stop being easy to read."""
    return MISSING if ratio is None else f"{ratio:.2f}×" if ratio >= 2 else f"{ratio - 1:+z.1%}"


def show_interval(interval: tuple[float, float] | None) -> str:
    if interval is None or not is_informative(interval):
        return MISSING if interval is None else "too wide to tell"
    low, high = interval
    return f"{low:.2f}× to {high:.2f}×" if high >= 2 else f"{show_change(low)} to {show_change(high)}"


def is_informative(interval: tuple[float, float]) -> bool:
    return interval[0] >= 0.5 or interval[1] <= 2


def show_ratio(ratio: float | None, interval: tuple[float, float] | None) -> str:
    return f"{show_change(ratio)} ({show_interval(interval)})"


def show_times(ratio: float, more: str, less: str) -> str:
    """Such as 3.1% slower, or 2.3 times faster."""
    if 0.5 < ratio < 2:
        return f"{abs(ratio - 1):.{0 if abs(ratio - 1) >= 0.1 else 1}%} {more if ratio > 1 else less}"
    factor = max(ratio, 1 / ratio)
    return f"{factor:.{int(factor < 10)}f} times {more if ratio > 1 else less}"


def show_known(interval: tuple[float, float]) -> str:
    """What stands between the two sides' names, such as: is between 1.0% faster and 3.0% slower than."""
    if not is_informative(interval):
        return "cannot yet be told from"
    low, high = (show_times(each, "slower", "faster") for each in interval)
    if interval[1] <= 1:
        low, high = high.removesuffix(" faster"), low
    return f"is between {low.removesuffix(' slower')} and {high} than"


def show_bound(interval: tuple[float, float] | None) -> str | None:
    """Such as: within 3%. None where that would say little."""
    reach = max(interval[1] - 1, 1 - interval[0]) if interval else 1
    return f"within {math.ceil(reach * 100)}%" if reach <= WIDEST_BOUND else None


def effort_line(effort: tuple[int, float]) -> str:
    rows, seconds = effort
    if not rows:
        return "No row to time."
    return f"{plural(rows, 'row')} to time, in about {show_duration(max(seconds, 1))} or less."


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str], most: int = 6) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
