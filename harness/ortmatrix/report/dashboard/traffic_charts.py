"""Latency against rate, and memory through a soak."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result
from ortmatrix.report.dashboard.charts import new_figure, shortened
from ortmatrix.report.dashboard.drawing import COLOURS
from ortmatrix.stats.latency import Latency
from ortmatrix.units import show_bytes, show_rate, show_seconds

MOST_CHARTS, MOST_CURVES = 6, 8
_STYLES = [(COLOURS[colour], marker) for marker in "osD" for colour in ("ink", "good", "bad")]


def figures(rows: list[Result], p99_limit: float | None, label: str) -> Iterator[tuple[str, Callable[[], Figure]]]:
    """Each with its title."""
    rated: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    soaked: dict[str, list[Result]] = defaultdict(list)
    for row in rows:
        if row.traffic and row.rate:
            rated[f"{label}Latency against rate: {names.task(row)}"][names.at_any_rate(row)].append(row)
        if row.soak_samples and row.soak_samples.requests:
            soaked[f"{label}Memory through the soak: {names.task(row)}"].append(row)
    for title, curves in list(rated.items())[:MOST_CHARTS]:
        yield title, partial(_latency, title, dict(list(curves.items())[:MOST_CURVES]), p99_limit)
    for title, some in list(soaked.items())[:MOST_CHARTS]:
        yield title, partial(_memory, title, some[:MOST_CURVES])


def _latency(title: str, curves: dict[str, list[Result]], p99_limit: float | None) -> Figure:
    figure, axes = _with_room_for(title, len(curves) + bool(p99_limit))
    held = [row.latency for rows in curves.values() for row in rows if row.latency]
    name = next((name for name in reversed(Latency.model_fields) if all(getattr(each, name) for each in held)), "p50")
    for (subject, rows), (colour, marker) in zip(curves.items(), cycle(_STYLES), strict=False):
        points = sorted((row.rate, getattr(row.latency, name)) for row in rows if row.latency and row.latency.p50)
        capacity = max(row.traffic.capacity for row in rows if row.traffic)
        said = f"{shortened(subject, 80)}: at most {show_rate(capacity)}/s"
        axes.plot([x for x, _ in points], [y for _, y in points], marker=marker, color=colour, label=said)
        if capacity < 2 * max(row.rate for row in rows):  # a far one would squeeze the curve
            axes.axvline(capacity, color=colour, linestyle=":", linewidth=1)
        for row in (row for row in rows if row.is_overloaded):
            axes.plot(row.rate, 0.96, "x", color=colour, transform=axes.get_xaxis_transform())
    if p99_limit:
        axes.axhline(
            p99_limit, color=COLOURS["soft"], linestyle="--", label=f"the limit of the p99: {show_seconds(p99_limit)}"
        )
    axes.set(xlabel="requests a second; a dotted line is a capacity, and × a rate that was not held", ylabel=name)
    axes.set(xlim=(0, None), ylim=(0, axes.get_ylim()[1] * 1.1))
    return _finished(figure, axes, show_seconds)


def _memory(title: str, rows: list[Result]) -> Figure:
    figure, axes = _with_room_for(title, len(rows))
    for row, (colour, marker) in zip(rows, cycle(_STYLES), strict=False):
        assert row.soak and row.soak_samples
        requests, held = row.soak_samples.requests, row.soak_samples.held_bytes
        said = f"{shortened(names.subject(row), 80)}: {row.soak.memory}"
        axes.plot(requests, held, marker=marker, markevery=[-1], color=colour, label=said)
    axes.set(xlabel="requests", xlim=(0, None), ylim=(0, axes.get_ylim()[1] * 1.1))
    return _finished(figure, axes, show_bytes)


def _with_room_for(title: str, entries: int) -> tuple[Figure, Axes]:
    """The legend has a line for each."""
    figure, axes = new_figure(title, 3.2 + 0.2 * entries, 0.95)
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width, box.height - 0.2 * (entries - 1) / figure.get_figheight()))
    return figure, axes


def _finished(figure: Figure, axes: Axes, show: Callable[[float], str]) -> Figure:
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: show_rate(float(value))))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: show(float(value)) if value else "0"))
    axes.grid(axis="y")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1.01), frameon=False, borderaxespad=0, borderpad=0)
    return figure
