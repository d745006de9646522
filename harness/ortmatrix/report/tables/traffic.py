"""The tables of rows that served requests, and of those that were soaked."""

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.report.tables.speed import NOT_SETTLED, change_cells, show_verdict
from ortmatrix.report.tables.table import State, Table
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.metrics import HELD
from ortmatrix.units import show_bytes, show_change, show_cores, show_rate, show_seconds

_MEMORY = {"leaks": State("leaks", "bad"), "not settled": NOT_SETTLED}


def _names(rows: list[Result]) -> list[list[str]]:
    """Only what tells them apart."""
    tasks, subjects = ({name(row) for row in rows} for name in (names.task, names.subject))
    return [
        [names.task(row) * (len(tasks) > 1), names.short(row) * (len(subjects) > 1 or row.on_software)] for row in rows
    ]


def traffic(summary: Summary, brief: bool = False) -> Table:
    rows = [row for row in summary.results if row.traffic]
    tasks = list(dict.fromkeys(map(names.task, rows)))
    if not summary.compares_binaries:  # the best first, since the last may not fit
        rows.sort(key=lambda row: (tasks.index(names.task(row)), row.rate, row.shown_seconds or float("inf")))
    header = ["workload", "row", "requests/s", "p50", "p99", "cores", "held", "capacity", "driver", "time", "verdict"]
    lines = [[*named, *_served(row, brief)] for named, row in zip(_names(rows), rows, strict=True)]
    notes = [
        "With a rate, latency and time run from when a request was due. Without one, time is that between two answers.",
        "Held is the memory that the sessions keep between requests, and driver the cost of calling, for each.",
    ]
    return Table("" if brief else "Traffic", header, lines, tuple(range(2, 10)), notes).without_empty_columns()


def _served(row: Result, brief: bool) -> list[str]:
    assert row.traffic
    latency = row.latency or Latency()
    verdict = show_verdict(row) if row.is_overloaded or row.is_compared else ""
    return [
        show_rate(row.shown_requests),
        show_seconds(latency.p50),
        show_seconds(latency.p99),
        show_cores(row.traffic.cores_used),
        show_bytes(row.judged(HELD.name).value),
        f"{show_rate(row.traffic.capacity)}/s" if row.rate and not brief else "",
        "" if brief else show_seconds(row.traffic.driver_seconds),
        change_cells(row.judged(None))[0] if row.is_compared else "",
        verdict,
    ]


def soaks(summary: Summary, brief: bool = False) -> Table:
    rows = [row for row in summary.results if row.soak]
    header = ["workload", "row", "soaked", "growth in 1,000", "interval", "memory", "against new"]
    lines = [[*named, *_soaked(row)] for named, row in zip(_names(rows), rows, strict=True)]
    note = "One process served so many requests. Its time at the end is against that of new processes."
    return Table("" if brief else "Soak", header, lines, (2, 3, 4, 6), [note]).without_empty_columns()


def _soaked(row: Result) -> list[str]:
    found = row.soak
    assert found
    return [
        f"{found.requests:,}",
        show_bytes(found.growth),
        " to ".join(map(show_bytes, found.interval or ())),
        _MEMORY.get(found.memory, State(found.memory, "even")),
        State(show_change(found.time_ratio), "bad" if found.slows_down else "none"),
    ]
