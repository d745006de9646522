"""Each cell's time and size from night to night, and where their levels change."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ortmatrix.analysis.batch import Run
from ortmatrix.analysis.contents.sizes import loaded_sizes
from ortmatrix.analysis.history.change_points import find_levels
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.records import CellRecord, RunRecord
from ortmatrix.stats.metrics import METRICS, PEAK
from ortmatrix.units import BYTES

CONFIRMING_NIGHTS = 3


class SeriesKey(NamedTuple):
    machine: str
    synthetic: bool
    workload: str  # this, the mode and the driver are empty for a size
    mode: str
    cell: str
    provider: str
    driver: str
    unit: str  # a Unit's name, or "ratio" to the reference
    software: str = ""  # the device, where that is a software one
    settings: str = ""  # those that set it apart from an ordinary run, or from the run's other rows
    metric: str = ""  # empty for the step and for a size

    @property
    def is_a_size(self) -> bool:
        return not self.workload


class Conditions(NamedTuple):
    """Nights are compared only where all of these are equal."""

    model: str | None = None
    inputs: str | None = None
    settings: tuple[object, ...] | None = None
    reference: str | None = None
    hardware: tuple[str, ...] | None = None
    runtime: str | None = None  # a Python module, or a bare library


class Commit(NamedTuple):
    repository: str
    hash: str


class Point(NamedTuple):
    run: RunRecord
    value: float
    error: float  # relative
    cell: str
    binary: str | None
    conditions: Conditions
    commit: Commit | None = None
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Stretch:
    """Comparable nights at one level."""

    points: list[Point]
    value: float


@dataclass(frozen=True)
class ChangePoint:
    key: SeriesKey
    before: Stretch
    after: Stretch
    undone: bool  # the line has come back since

    @property
    def ratio(self) -> float:
        return self.after.value / self.before.value

    @property
    def last_before(self) -> Point:
        return self.before.points[-1]

    @property
    def first_after(self) -> Point:
        return self.after.points[0]

    @property
    def state(self) -> str:
        confirmed = self.key.is_a_size or len(self.after.points) >= CONFIRMING_NIGHTS
        return "undone" if self.undone else "lasting" if confirmed else "unconfirmed"

    @property
    def word(self) -> str:
        words = (
            ("better", "worse")
            if self.key.metric
            else (("faster", "slower"), ("smaller", "bigger"))[self.key.is_a_size]
        )
        return words[self.is_worse]

    @property
    def is_worse(self) -> bool:
        return (METRICS[self.key.metric].as_cost(self.ratio) if self.key.metric else self.ratio) > 1


@dataclass
class Series:
    key: SeriesKey
    points: list[Point] = field(default_factory=list)

    @property
    def breaks(self) -> list[tuple[Point, list[str]]]:
        """The first night after each break in the line, and what changed."""
        found = []
        for earlier, later in pairwise(self.points):
            if earlier.conditions != later.conditions:
                values = zip(Conditions._fields, earlier.conditions, later.conditions, strict=True)
                found.append((later, [name for name, old, new in values if old != new]))
        return found

    @cached_property
    def lines(self) -> list[list[Stretch]]:
        """One for each set of conditions, so that a pool's runners may take turns."""
        comparable: dict[Conditions, list[Point]] = defaultdict(list)
        for point in self.points:
            comparable[point.conditions].append(point)
        lines = []
        for points in comparable.values():
            error = None if self.key.is_a_size else median(point.error for point in points)
            levels = find_levels([point.value for point in points], self._threshold, error)
            lines.append([Stretch(points[level.start : level.end], level.value) for level in levels])
        return lines

    @cached_property
    def changes(self) -> list[ChangePoint]:
        changes = []
        for line in self.lines:
            for before, after in pairwise(line):
                left = math.log(line[-1].value / before.value) * (1 if after.value > before.value else -1)
                changes.append(ChangePoint(self.key, before, after, undone=left <= math.log1p(self._threshold)))
        return changes

    @property
    def _threshold(self) -> float:
        settings = self.points[-1].run.settings
        if not self.key.metric:
            return settings.threshold / 100
        return METRICS[self.key.metric].threshold_at(self.points[-1].value, self.points[-1].peak_bytes, settings) / 100


class History:
    """Keeps a few numbers of each run, never its samples."""

    def __init__(self) -> None:
        self._points: dict[SeriesKey, list[Point]] = defaultdict(list)
        self._conditions: dict[Conditions, Conditions] = {}  # a year has few, so the points share them

    def add(self, run: Run) -> None:
        names = names_across_versions(run.summary)
        for key, point in (*_times(run), *_sizes(run)):
            shared = self._conditions.setdefault(point.conditions, point.conditions)
            self._points[key._replace(cell=names[key.cell])].append(point._replace(conditions=shared))

    @property
    def series(self) -> list[Series]:
        """Without the metrics."""
        return [each for each in self.all_series if not each.key.metric]

    @cached_property
    def all_series(self) -> list[Series]:
        """Read this once every run has been added."""
        lines: dict[SeriesKey, list[Point]] = defaultdict(list)
        for key, points in self._points.items():
            ids = {point.cell for point in points}  # a line of one version keeps that version's id
            lines[key._replace(cell=ids.pop()) if len(ids) == 1 else key] += points
        return [Series(key, sorted(lines[key], key=lambda point: point.run.started)) for key in sorted(lines)]

    @cached_property
    def changes(self) -> list[ChangePoint]:
        """The largest first, and those that were undone last. A metric that only follows its step is left out."""

        def event(change: ChangePoint) -> tuple[object, ...]:
            return change.key._replace(metric=""), change.first_after.run.id, change.ratio > 1

        own = {event(change) for each in self.series for change in each.changes}
        changes = [
            change
            for each in self.all_series
            for change in each.changes
            if not (change.key.metric and METRICS[change.key.metric].follows_step and event(change) in own)
        ]
        return sorted(changes, key=lambda change: (change.undone, -abs(math.log(change.ratio))))


def names_across_versions(summary: Summary) -> dict[str, str]:
    """A cell that a run has in one version goes by its id without it, so that its line survives an upgrade."""
    stems = {cell.id: cell.id.removesuffix(f"@{cell.version}") for cell in summary.cells}
    versions = Counter(stems.values())
    return {name: stem if versions[stem] == 1 else name for name, stem in stems.items()}


def _commit(cell: CellRecord) -> Commit | None:
    build = cell.build if cell.origin == "built" else None
    return Commit(build.repository, build.commit) if build and build.repository and build.commit else None


def _times(run: Run) -> Iterator[tuple[SeriesKey, Point]]:
    header, machine = run.header, run.header.machine
    cells = {cell.id: cell for cell in run.summary.cells}
    workloads = {workload.name: workload for workload in run.summary.workloads}
    for row in run.summary.results:
        cell, workload = cells.get(row.cell), workloads.get(row.workload)
        if not (cell and workload and row.set_seconds) or cell.reference or row.has_wrong_outputs:
            continue
        conditions = Conditions(
            workload.model_sha256,
            workload.inputs_sha256,
            (row.variant.settings, header.settings.tf32),
            reference=(cells[row.reference].sha256 or row.reference) if row.reference else None,
            hardware=None if row.reference else (machine.cpu, f"{machine.cpu_quota or machine.cores}", *machine.gpus),
        )
        where = (machine.name, header.synthetic, row.workload, row.mode, row.cell, row.provider, row.driver)
        # A baseline's noise is that of its time, which says nothing about its ratio to the reference.
        noise = 0.0 if row.reference and not row.is_compared else row.noise or 0.0
        value, error = row.reference_ratio or row.seconds_per_step or 0, noise / math.sqrt(len(row.set_seconds))
        software = row.device.name if row.device and row.on_software else ""
        key = SeriesKey(*where, "ratio" if row.reference else "seconds", software, " ".join(row.lasting_settings))
        point = Point(header, value, error, cell.id, cell.sha256, conditions, _commit(cell), row.peak_memory_bytes)
        if not row.is_overloaded and (row.reference_ratio or not row.reference):  # else its capacity shows the change
            yield key, point
        yield from _metrics(row, key, point)


def _metrics(row: Result, key: SeriesKey, point: Point) -> Iterator[tuple[SeriesKey, Point]]:
    for name, each in row.metrics.items():
        metric = METRICS[name]
        # Memory does not depend on the runner's speed, so it needs no reference.
        relative = key.unit == "ratio" and metric.unit.name != BYTES.name
        absolute = row.own_peak_bytes if metric is PEAK else each.value
        if value := each.reference_ratio if relative else absolute and max(absolute, metric.unit.resolution):
            own = key._replace(unit="ratio" if relative else metric.unit.name, metric=name)
            yield own, point._replace(value=value, error=each.error)


def _sizes(run: Run) -> Iterator[tuple[SeriesKey, Point]]:
    header = run.header
    for cell in run.summary.cells:
        if cell.size and cell.size.runtime_bytes and not cell.reference:
            key = SeriesKey(header.machine.name, header.synthetic, "", "", cell.id, cell.provider, "", "bytes")
            conditions = Conditions(runtime=next(iter(loaded_sizes(cell))))
            yield key, Point(header, cell.size.runtime_bytes, 0.0, cell.id, cell.sha256, conditions, _commit(cell))
