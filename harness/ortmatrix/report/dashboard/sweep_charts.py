"""A sweep as a curve, or as a heat map where several things vary."""

import math
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd
from anyascii import anyascii
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.sweeps import sweeps
from ortmatrix.plan.workloads import sizes_suffix
from ortmatrix.report.dashboard.charts import CHARACTER_WIDTH, legend, new_figure, shortened
from ortmatrix.report.dashboard.drawing import COLOURS
from ortmatrix.units import show_rate, show_seconds

MOST_CHARTS, MOST_COLUMNS = 6, 8


@dataclass(frozen=True)
class Point:
    place: dict[str, str]  # its value of each setting and size
    row: Result
    seconds: float
    batch: float
    rank: str  # "best" or "tied" among the rows that it took turns with

    @property
    def rate(self) -> float:
        return self.batch / self.seconds


def swept(summary: Summary, rows: list[Result]) -> dict[str, list[Point]]:
    """By title: the rows of one model, binary and mode, where their settings or sizes vary."""
    found = sweeps(summary.model_copy(update={"results": rows}))
    ranks = {row.variant: "tied" for each in found for row in each.ties} | {each.best.variant: "best" for each in found}
    charts = defaultdict(list)
    for row in (row for row in rows if not row.rate):  # those have their own
        if (workload := summary.workload_of(row.workload)) and (seconds := row.shown_seconds):
            task = names.task(row).replace(sizes_suffix(workload.sizes), "")
            place = {name: str(value) for name, value in row.settings.items()} | workload.sizes
            point = Point(place, row, seconds, workload.batch, ranks.get(row.variant, ""))
            charts[f"{task}, {names.without_settings(row)}"].append(point)
    return dict([(title, points) for title, points in charts.items() if points[1:]][:MOST_CHARTS])


def sweep(title: str, points: list[Point], every: list[Point]) -> Figure:
    """Charts of one workload and mode share their scale."""
    rates = [each.rate for each in every if any(names.task(each.row) == names.task(point.row) for point in points)]
    places = pd.DataFrame([point.place for point in points])
    varied = places.loc[:, places.nunique() > 1]
    return (
        _curve(title, points, max(rates), *varied) if varied.shape[1] == 1 else _heat_map(title, points, rates, varied)
    )


def _curve(title: str, points: list[Point], highest: float, name: str) -> Figure:
    figure, axes = new_figure(title, 3.2, 0.95)
    numbers = all(point.place[name].isdecimal() for point in points)
    points = sorted(points, key=lambda point: int(point.place[name])) if numbers else points
    rates = [point.rate for point in points]
    axes.plot(rates, "-" if numbers else ":", color=COLOURS["soft"], linewidth=1)
    for at, point in enumerate(points):
        colour = COLOURS["bad" if point.row.has_wrong_outputs else "good" if point.rank else "ink"]
        ends = [point.rate * (point.row.time_ratio or 1) / end for end in point.row.interval or ()]
        axes.plot([at] * len(ends), ends, color=colour, linewidth=1.6)
        axes.plot(
            at,
            point.rate,
            "*" if point.rank == "best" else "o",
            color=colour,
            markersize=11 if point.rank == "best" else 6,
        )
        axes.annotate(_label(point), (at, point.rate), (8, -12), textcoords="offset points", color=colour)
    axes.set_xticks(range(len(points)), [shortened(point.place[name], 100 // len(points) + 3) for point in points])
    axes.set(xlim=(-0.4, len(points) - 0.4), ylim=(0, highest * 1.2), xlabel=name, ylabel="samples a second")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: show_rate(float(value))))
    axes.grid(axis="y")
    marks = {"fastest": ("*", "good"), "cannot be told from it": ("o", "good"), "slower": ("o", "ink")}
    marks = marks if any(point.rank for point in points) else {"measured": ("o", "ink")}
    legend(
        axes, marks | ({"outputs differ": ("o", "bad")} if any(point.row.has_wrong_outputs for point in points) else {})
    )
    return figure


def _label(point: Point) -> str:
    return "outputs differ" if point.row.has_wrong_outputs else show_seconds(point.seconds)


def _heat_map(title: str, points: list[Point], rates: list[float], varied: pd.DataFrame) -> Figure:
    across = max(varied, key=lambda name: (varied[name].nunique() <= MOST_COLUMNS, varied[name].nunique()))
    down = varied.drop(columns=across).apply(lambda each: " ".join(each.index + "=" + each), axis="columns")
    (xs, columns), (ys, lines) = pd.factorize(varied[across]), pd.factorize(down)
    labels = [shortened(line, 60) for line in lines]
    left = 0.3 + CHARACTER_WIDTH * max(len(anyascii(label)) for label in labels)
    figure, axes = new_figure(title, 1.2 + 0.42 * len(lines), left)
    slowest, fastest = math.log(min(rates)), math.log(max(rates))
    for point, x, y in zip(points, xs, ys, strict=True):
        # A spread of less than a quarter stays pale, so that noise does not look like a finding.
        shade = 0.05 + 0.4 * (math.log(point.rate) - slowest) / max(fastest - slowest, 0.25)
        box = (x - 0.48, y - 0.45), 0.96, 0.9
        axes.add_patch(
            Rectangle(*box, color=COLOURS["bad" if point.row.has_wrong_outputs else "good"], alpha=shade, linewidth=0)
        )
        if point.rank:
            style = "-" if point.rank == "best" else ":"
            axes.add_patch(Rectangle(*box, fill=False, edgecolor=COLOURS["ink"], linestyle=style, linewidth=1.3))
        axes.text(x, y, f"{_label(point)}\n{show_rate(point.rate)}/s", ha="center", va="center", fontsize=8)
    axes.set_xticks(range(len(columns)), [shortened(each, 20) for each in columns])
    axes.set_yticks(range(len(lines)), labels)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(lines) - 0.5, -0.5))
    axes.set_xlabel(f"{across}; each box has the time of a step, and samples a second")
    ranks = (
        {"fastest": ("-", "ink"), "cannot be told from it": (":", "ink")} if any(point.rank for point in points) else {}
    )
    legend(axes, {"darker: more samples a second": ("s", "good")} | ranks)
    axes.spines[:].set_visible(False)
    return figure
