"""The figures. Margins are worked out here, because matplotlib's own layout would draw each one twice more."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from anyascii import anyascii
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.sizes import loaded_sizes
from ortmatrix.analysis.history.series import Point, Series
from ortmatrix.analysis.result import Result
from ortmatrix.records import CellRecord
from ortmatrix.report.dashboard.drawing import COLOURS
from ortmatrix.report.tables.contents import SIZE_KINDS
from ortmatrix.units import UNITS, listed, show_bytes, show_change

WIDTH, LINE_HEIGHT, CHARACTER_WIDTH = 8.0, 0.26, 0.072  # inches
LONGEST_LABEL, MOST_RATIOS, MOST_MARKERS, MOST_NAMED_BREAKS = 72, 24, 60, 4
FAR_APART = 1.5
_MARKS = {"slower": (">", "bad"), "faster": ("<", "good"), "same": ("o", "ink"), "inconclusive": ("D", "soft")}
_SIZE_MARKS = {SIZE_KINDS["module"]: ("o", "good"), SIZE_KINDS["library"]: ("s", "soft")}


def new_figure(title: str, height: float, left: float) -> tuple[Figure, Axes]:
    figure, top, bottom, right = Figure((WIDTH, height)), 0.65, 0.5, 0.3
    axes = figure.add_axes((left / WIDTH, bottom / height, 1 - (left + right) / WIDTH, 1 - (top + bottom) / height))
    figure.text(0.1 / WIDTH, 1 - 0.25 / height, shortened(title, 100), weight="bold")
    return figure, axes


def shortened(text: str, most: int = LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most // 3]}…{text[-(2 * most // 3) :]}"


def _labelled_lines(title: str, labels: list[str]) -> tuple[Figure, Axes]:
    labels = [shortened(label) for label in labels]
    widest = max(len(anyascii(label)) for label in labels)  # as the PNG may have to spell it
    figure, axes = new_figure(title, 1.2 + LINE_HEIGHT * len(labels), 0.3 + CHARACTER_WIDTH * widest)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x")
    return figure, axes


class _Bar(NamedTuple):
    provider: str
    kind: str
    cell: str
    bytes: int


def legend(axes: Axes, entries: dict[str, tuple[str, str]]) -> None:
    """Under the title. Each entry has a format of matplotlib's, and a colour."""
    handles = [
        axes.plot([], [], style, color=COLOURS[colour], label=name)[0] for name, (style, colour) in entries.items()
    ]
    place = 0.1 / WIDTH, 1 - 0.32 / axes.figure.bbox.height * axes.figure.dpi
    axes.figure.legend(
        handles=handles,
        loc="upper left",
        bbox_to_anchor=place,
        ncols=len(handles),
        frameon=False,
        borderaxespad=0,
        borderpad=0,
    )


def sizes(title: str, cells: list[CellRecord]) -> Figure:
    """On a logarithmic scale: beside a GPU library, a CPU runtime would be a sliver."""
    bars = sorted(_bars(cells), key=lambda bar: (bar.provider, bar.kind))
    figure, axes = _labelled_lines(title, [bar.cell for bar in bars])
    marks = {kind: mark for kind, mark in _SIZE_MARKS.items() if any(bar.kind == kind for bar in bars)}
    values = [max(bar.bytes, 1) for bar in bars]
    for at, (bar, value) in enumerate(zip(bars, values, strict=True)):
        axes.plot(value, at, marks[bar.kind][0], color=COLOURS[marks[bar.kind][1]])
        axes.annotate(show_bytes(value), (value, at), (7, 0), textcoords="offset points", va="center")
    axes.set(xscale="log", xlim=(min(values) / 1.6, max(values) * 2.2), xlabel="size, on a logarithmic scale")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value / 1e6:g} MB"))
    axes.minorticks_off()
    legend(axes, marks)
    return figure


def _bars(cells: list[CellRecord]) -> Iterator[_Bar]:
    """Like beside like: where a build has only a library, the others' libraries are shown too."""
    sized = [(cell, loaded_sizes(cell)) for cell in cells if cell.size]
    with_bare_library = {cell.provider for cell, found in sized if "module" not in found}
    for cell, found in sized:
        for size in found.values() if cell.provider in with_bare_library else [found["module"]]:
            yield _Bar(cell.provider, SIZE_KINDS[size.kind], cell.id, size.bytes)


def ratios(title: str, rows: list[Result], threshold: float) -> Figure:
    kept = sorted(rows, key=lambda row: -abs(math.log(row.time_ratio or 1)))[:MOST_RATIOS]
    shown = [row for row in rows if any(row is each for each in kept)]
    title += f" (the {len(shown)} largest of {len(rows)})" if len(shown) < len(rows) else ""
    figure, axes = _labelled_lines(title, [f"{names.short(row)}, {names.task(row)}" for row in shown])
    percents = [100 * ((row.time_ratio or 1) - 1) for row in shown]
    intervals = [[100 * (end - 1) for end in row.interval or ()] for row in shown]
    for at, (row, percent, interval) in enumerate(zip(shown, percents, intervals, strict=True)):
        marker, colour = _MARKS[str(row.verdict)]
        axes.plot(interval, [at, at], color=COLOURS[colour], linewidth=1.6)
        axes.plot(percent, at, marker, color=COLOURS[colour], markersize=6)
    axes.axvspan(-threshold, threshold, color=COLOURS["band"], zorder=0)
    axes.axvline(0, color=COLOURS["soft"], linewidth=0.8, zorder=1)
    # One hopeless interval must not squeeze the rest.
    reach, ends = 2 * max(map(abs, percents)) + 20, [end for pair in intervals for end in pair]
    low, high = max(min(*ends, -threshold), -reach), min(max(*ends, threshold), reach)
    axes.set_xlim(low - (high - low) * 0.05 - 0.1, high + (high - low) * 0.05 + 0.1)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:+g}%")
    axes.set_xlabel(f"change in the time of a step; shaded: within {threshold:g}%")
    marks = {
        "no verdict" if name == "inconclusive" else name: mark
        for name, mark in _MARKS.items()
        if any(row.verdict == name for row in shown)
    }
    legend(axes, marks | {"95% interval": ("-", "soft")})
    return figure


def _days(points: list[Point]) -> np.ndarray:
    return np.array([point.run.started.timestamp() / 86400 for point in points])  # as matplotlib counts dates


def _shared_limits(series: Series, beside: list[Series]) -> tuple[float, float]:
    """One scale for the page's charts of a kind. Where their levels lie far apart, a percent is as high in each."""
    kind = series.key.unit, series.key.metric
    lines = [[point.value for point in each.points] for each in beside if (each.key.unit, each.key.metric) == kind]
    low, high = min(map(min, lines)), max(map(max, lines))
    span = high / max(low, 1e-12)
    if span > FAR_APART:
        low, high = (pick(point.value for point in series.points) for pick in (min, max))
        span = max(max(line) / max(min(line), 1e-12) for line in lines)
    reach = max(span**0.65, 1.05)  # at least 5% either way, so that noise looks like noise
    middle = math.sqrt(low * high)
    return (middle / reach, middle * reach) if middle else (0, 1.15 * high or 1)


def history(title: str, series: Series, beside: list[Series]) -> Figure:
    figure, axes = new_figure(title, 2.5, 0.95)
    days, values = [], []
    for _, group in groupby(series.points, key=lambda point: point.conditions):
        points = list(group)
        days += [*_days(points), math.nan]  # which breaks the line
        values += [*(point.value for point in points), math.nan]
    alone = [at for at in range(len(values) - 1) if math.isnan(values[at - 1]) and math.isnan(values[at + 1])]
    dotted = alone if len(series.points) > MOST_MARKERS else None
    axes.plot(days, values, "o-", color=COLOURS["soft"], linewidth=0.8, markersize=3, markevery=dotted)
    for stretch in (stretch for line in series.lines for stretch in line):
        ends = _days([stretch.points[0], stretch.points[-1]])
        axes.plot(ends, [stretch.value] * 2, color=COLOURS["good"], linewidth=2)
    for change in series.changes:
        place, colour = (
            (_days([change.first_after])[0], change.after.value),
            COLOURS["bad" if change.is_worse else "good"],
        )
        axes.plot(*place, "^" if change.ratio > 1 else "v", color=colour, markersize=8)
        label = show_change(change.ratio)
        axes.annotate(label, place, (-8, 0), textcoords="offset points", color=colour, ha="right", weight="bold")
    if len(breaks := series.breaks) <= MOST_NAMED_BREAKS:
        for point, what in breaks:
            day = _days([point])[0]
            axes.axvline(day, color=COLOURS["soft"], linestyle=":", linewidth=1)
            axes.text(day, 1.01, f"new {listed(what)}", transform=axes.get_xaxis_transform(), ha="right", fontsize=8)
    axes.set_ylim(*_shared_limits(series, beside))
    labels = "{:.2f}×".format if series.key.unit == "ratio" else UNITS[series.key.unit].show
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: labels(float(value))))
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.grid(axis="y")
    marks = {
        ("worse" if each.is_worse else "better"): ("^" if each.ratio > 1 else "v", "bad" if each.is_worse else "good")
        for each in series.changes
    }
    legend(axes, {"each run": (".-", "soft"), "level": ("-", "good")} | marks)
    return figure
