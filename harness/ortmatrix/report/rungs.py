"""The report of `ortmatrix shrink`."""

from ortmatrix.analysis.rungs import SLOWER_AT_MOST, Rung, smallest_right
from ortmatrix.plan.rungs import FULL
from ortmatrix.report.table import Table
from ortmatrix.report.units import MISSING, show_bytes, show_change, show_duration, show_times


def rungs_headline(rungs: list[Rung]) -> str:
    full, chosen = rungs[0], smallest_right(rungs)
    if chosen is None:
        return f"No build is shown to be right, as the {FULL} one did not run: {_outcome(full).rstrip('.')}."
    if chosen is full:
        return (
            f"No smaller build is shown to be right, so {FULL} is chosen: {show_bytes(full.bytes)} with its libraries."
        )
    text = f"{chosen.cell.id} is the smallest build with the {FULL} one's answers: {_price(chosen, full)}"
    if (faster := smallest_right(rungs, SLOWER_AT_MOST)) and faster is not chosen:
        text += f"; for speed take {faster.cell.id}: {_price(faster, full)}"
    return f"{text}."


def _price(rung: Rung, full: Rung) -> str:
    size = f"{show_bytes(rung.bytes)} with its libraries"
    if rung is full:
        return size
    smaller = show_times((rung.bytes or 1) / (full.bytes or 1), "larger", "smaller")
    return f"{size}, {smaller}, {f'time {show_change(rung.time_ratio)}' if rung.time_ratio else 'not timed'}"


def _outcome(rung: Rung) -> str:
    if stopped := rung.stopped_by:
        return f"{stopped.status}: {stopped.reason}"
    if rung.cell.id == FULL:
        return "baseline"
    return (
        "agree" if rung.is_right else "differ" if any(row.outputs == "differ" for row in rung.rows) else "not compared"
    )


def rungs_table(rungs: list[Rung]) -> Table:
    rows = [
        [
            rung.cell.id,
            *map(show_bytes, (size.library_bytes, size.dependency_bytes, rung.bytes) if size else (None, None, None)),
            show_bytes(rung.bytes - above.bytes, signed=True) if above and above.bytes and rung.bytes else "",
            show_change(rung.time_ratio) if above else "",
            show_duration(build.seconds) if build and build.seconds else MISSING,
            _outcome(rung),
        ]
        for above, rung in zip([None, *rungs], rungs, strict=False)
        for size, build in [(rung.cell.size, rung.cell.build)]
    ]
    header = ["build", "library", "its libraries", "together", "this step", "time", "compiled in", "answers"]
    note = f"Each step is against the line above, and each time against {FULL}. glibc and libstdc++ are not counted."
    return Table("What each step saves and costs", header, rows, (1, 2, 3, 4, 5, 6), [note])
