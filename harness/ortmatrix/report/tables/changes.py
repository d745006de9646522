"""The rows of the short report."""

from dataclasses import replace

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.sweeps import sweeps
from ortmatrix.report.tables.speed import change_cells, show_verdict
from ortmatrix.report.tables.table import Table, state
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import SECONDS, show_bound, show_rate, show_seconds

MOST_ROWS_IN_ORDER = 12
BESIDE_A_STEP = ("load", "peak")


def shows_every_row(summary: Summary) -> bool:
    """In a sweep the ranking is the answer, and without a baseline the times are."""
    return bool(sweeps(summary)) or not any(row.is_compared for row in summary.results)


def step_changed(row: Result) -> bool:
    return row.verdict != "same" and not (row.verdict == "inconclusive" and show_bound(row.interval))


def rows_to_show(summary: Summary) -> list[Table]:
    if shows_every_row(summary):  # those that served have a table of their own
        return [_every_row(summary).without_empty_columns()]
    against: dict[str, list[Result]] = {}
    for row in (row for row in summary.results if row.is_compared):
        against.setdefault(names.baseline(row), []).append(row)
    tables = [_changed_rows(rows) for rows in against.values()]
    return tables if tables[1:] else [replace(tables[0], title="")]  # the headline names the baseline


def _every_row(summary: Summary) -> Table:
    """The best of each workload first, since the last may not fit."""
    timed, places = (
        [row for row in summary.results if row.seconds_per_step and not row.traffic],
        dict[str, list[Result]](),
    )
    for row in sorted(timed, key=lambda row: (row.has_wrong_outputs, row.shown_seconds)):
        places.setdefault(names.task(row), []).append(row)
    tasks, alone = list(dict.fromkeys(map(names.task, timed))), not any(row.is_compared for row in timed)
    ranked = [row for task in tasks for row in places[task]]
    if len(ranked) > MOST_ROWS_IN_ORDER:
        ranked.sort(key=lambda row: places[names.task(row)].index(row))
    rows = [
        [
            names.task(row) if tasks[1:] or alone else "",  # else the headline has it
            names.short(row) if len({*map(names.subject, timed)}) > 1 or row.on_software else "",
            show_seconds(row.shown_seconds),
            show_rate(row.shown_rate),
            *(change_cells(row.judged(None)) if row.is_compared else ["", ""]),
            *(METRICS[name].unit.show(row.judged(name).shown) if alone else "" for name in BESIDE_A_STEP),
            "" if alone else show_verdict(row),
        ]
        for row in ranked
    ]
    header = [
        "workload",
        "row",
        "step",
        "samples/s",
        "time",
        "interval",
        *(METRICS[name].title for name in BESIDE_A_STEP),
    ]
    return Table("", [*header, "verdict"], rows, tuple(range(2, len(header))))


def _changed_rows(compared: list[Result]) -> Table:
    found: list[tuple[Result, str | None]] = [(row, None) for row in compared if step_changed(row) and not row.traffic]
    found.sort(key=lambda each: (not each[0].has_wrong_outputs, each[0].verdict != "slower"))
    found += [(row, name) for row in compared for name in row.changed_metrics("worse")]
    found += [(row, name) for row in compared for name in row.changed_metrics("better")]
    several_sides = len({*map(names.side, compared)}) > 1
    rows = []
    for row, name in found:
        each, unit = row.judged(name), METRICS[name].unit if name else SECONDS
        side = names.side(row) if several_sides or row.on_software else ""
        rows.append(
            [
                side,
                names.task(row),
                METRICS[name].title if name else "step",
                unit.show(each.shown),
                *change_cells(each),
                state(each.verdict) if name else show_verdict(row),
            ]
        )
    title = f"{'Against' if several_sides else f'{names.side(compared[0])} against'} {names.baseline(compared[0])}"
    header = ["cell", "workload", "what", "now", "change", "interval", "verdict"]
    return Table(title, header, rows, (3, 4, 5)).without_empty_columns()
