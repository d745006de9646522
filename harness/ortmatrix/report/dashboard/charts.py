"""The figures. Margins are worked out here, because matplotlib's own layout would draw each one twice more."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ortmatrix.analysis.findings import describe_row
from ortmatrix.analysis.history import Point, Series
from ortmatrix.analysis.summary import Result
from ortmatrix.analysis.units import show_bytes, show_change, show_seconds
from ortmatrix.records import CellRecord
from ortmatrix.report.dashboard.drawing import COLOURS

WIDTH, LINE_HEIGHT, CHARACTER_WIDTH = 9.0, 0.26, 0.068  # inches
LONGEST_LABEL, MOST_RATIOS, MOST_MARKERS, MOST_NAMED_BREAKS = 64, 24, 60, 4
_MARKS = {"slower": (">", "bad"), "faster": ("<", "good"), "same": ("o", "ink"), "inconclusive": ("D", "soft")}


def _figure(title: str, height: float, left: float) -> tuple[Figure, Axes]:
    figure, top, bottom, right = Figure((WIDTH, height)), 0.45, 0.5, 0.3
    axes = figure.add_axes((left / WIDTH, bottom / height, 1 - (left + right) / WIDTH, 1 - (top + bottom) / height))
    figure.text(0.1 / WIDTH, 1 - 0.25 / height, _shortened(title, 110), weight="bold")
    return figure, axes


def _shortened(text: str, most: int = LONGEST_LABEL) -> str:
    return text if len(text) <= most else f"{text[: most // 3]}…{text[-(2 * most // 3) :]}"


def _labelled_lines(title: str, labels: list[str]) -> tuple[Figure, Axes]:
    labels = [_shortened(label) for label in labels]
    figure, axes = _figure(title, 1.0 + LINE_HEIGHT * len(labels), 0.3 + CHARACTER_WIDTH * max(map(len, labels)))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x")
    return figure, axes


def sizes(title: str, cells: list[CellRecord]) -> Figure:
    """Like beside like, each kind to its own scale: beside a GPU library, a CPU runtime would be a sliver."""
    kinds = _sizes_by_kind(cells)
    lines = [(kind, cell, size) for kind, sized in kinds.items() for cell, size in sized.items()]
    figure, axes = _labelled_lines(title, [cell for _, cell, _ in lines])
    lengths = [size / max(*kinds[kind].values(), 1) for kind, _, size in lines]
    shades = [COLOURS[("good", "soft")[list(kinds).index(kind) % 2]] for kind, _, _ in lines]
    bars = axes.barh(range(len(lines)), lengths, 0.62, color=shades)
    axes.bar_label(bars, [f"{show_bytes(size)}, {kind}" for kind, _, size in lines], padding=4)
    axes.set(xlim=(0, 1.55), xticks=[], xlabel="Each group is drawn to its own scale" * (len(kinds) > 1))
    axes.spines["bottom"].set_visible(False)
    return figure


def _sizes_by_kind(cells: list[CellRecord]) -> dict[str, dict[str, int]]:
    """Where a build has only a library, the others' libraries are shown beside it."""
    sized = [
        (cell, cell.size, sum(f.bytes for f in cell.size.files if f.role == "module" and f.loaded))
        for cell in cells
        if cell.size
    ]
    with_bare_library = {cell.provider for cell, _, module in sized if not module}
    kinds: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for cell, size, module in sized:
        kinds[cell.provider, "Python module" if module else "library"][cell.id] = size.runtime_bytes
        if module and size.library_bytes and cell.provider in with_bare_library:
            kinds[cell.provider, "library"][cell.id] = size.runtime_bytes - module + size.library_bytes
    return {kind if on == "cpu" else f"{kind} and {on}": each for (on, kind), each in sorted(kinds.items())}


def ratios(title: str, rows: list[Result], threshold: float) -> Figure:
    kept = sorted(rows, key=lambda row: -abs(math.log(row.time_ratio or 1)))[:MOST_RATIOS]
    shown = [row for row in rows if any(row is each for each in kept)]
    title += f" (the {len(shown)} largest of {len(rows)})" * (len(shown) < len(rows))
    figure, axes = _labelled_lines(title, [f"{row.cell}, {describe_row(row)}" for row in shown])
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
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:+g}%")
    axes.set_xlabel(f"← faster   ·   shaded: within {threshold:g}%   ·   slower →")
    return figure


def _days(points: list[Point]) -> np.ndarray:
    return np.array([point.run.started.timestamp() / 86400 for point in points])  # as matplotlib counts dates


def history(title: str, series: Series) -> Figure:
    figure, axes = _figure(title, 2.3, 0.95)
    marker = "o" if len(series.points) <= MOST_MARKERS else ""
    days, values = [], []
    for _, group in groupby(series.points, key=lambda point: point.conditions):
        points = list(group)
        days += [*_days(points), math.nan]  # which breaks the line
        values += [*(point.value for point in points), math.nan]
    alone = [at for at in range(len(values) - 1) if math.isnan(values[at - 1]) and math.isnan(values[at + 1])]
    dots = {"marker": "o", "markersize": 3, "markevery": None if marker else alone}
    axes.plot(days, values, color=COLOURS["soft"], linewidth=0.8, **dots)  # type: ignore[arg-type]
    for stretch in (stretch for line in series.lines for stretch in line):
        ends = _days([stretch.points[0], stretch.points[-1]])
        axes.plot(ends, [stretch.value] * 2, color=COLOURS["good"], linewidth=2)
    for step in series.steps:
        place, colour = (_days([step.first_after])[0], step.after.value), COLOURS["bad" if step.ratio > 1 else "good"]
        axes.plot(*place, "^" if step.ratio > 1 else "v", color=colour, markersize=8)
        label = show_change(step.ratio)
        axes.annotate(label, place, (-8, 0), textcoords="offset points", color=colour, ha="right", weight="bold")
    if len(breaks := series.breaks) <= MOST_NAMED_BREAKS:
        for point, what in breaks:
            day = _days([point])[0]
            axes.axvline(day, color=COLOURS["soft"], linestyle=":", linewidth=1)
            axes.text(day, 1.01, f"new {what}", transform=axes.get_xaxis_transform(), ha="right", fontsize=8)
    # At least 5% either way, so that noise looks like noise.
    low, high = np.nanmin(values), np.nanmax(values)
    margin = max((high - low) * 0.15, 0.05 * low - (high - low) / 2)
    axes.set_ylim(low - margin, high + margin)
    labels = {"ratio": "{:.2f}×".format, "seconds": show_seconds, "bytes": show_bytes}[series.key.unit]
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: labels(value)))
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.grid(axis="y")
    return figure
