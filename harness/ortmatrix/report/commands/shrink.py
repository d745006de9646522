"""The report of `ortmatrix shrink`."""

from ortmatrix.analysis.contents.small_builds import SLOWER_AT_MOST, SmallBuild, smallest_right
from ortmatrix.plan.small_builds import FULL
from ortmatrix.report.tables.table import Table, state
from ortmatrix.units import MISSING, listed, show_bytes, show_change, show_duration, show_times


def shrink_headline(builds: list[SmallBuild]) -> str:
    full, chosen = builds[0], smallest_right(builds)
    if chosen is None:
        return f"No build is shown to be right, as the {FULL} one did not run: {_outcome(full).rstrip('.')}."
    if chosen is full:
        return (
            f"No smaller build is shown to be right, so {FULL} is chosen: {show_bytes(full.bytes)} with its libraries."
        )
    text = f"{chosen.cell.id} is the smallest build with the {FULL} one's answers: {_price(chosen, full)}"
    if (faster := smallest_right(builds, SLOWER_AT_MOST)) and faster is not chosen:
        text += f"; for speed take {faster.cell.id}: {_price(faster, full)}"
    return f"{text}."


def _price(build: SmallBuild, full: SmallBuild) -> str:
    size = f"{show_bytes(build.bytes)} with its libraries"
    if build is full:
        return size
    smaller = show_times((build.bytes or 1) / (full.bytes or 1), "larger", "smaller")
    return f"{size}, {smaller}, {f'time {show_change(build.time_ratio)}' if build.time_ratio else 'not timed'}"


def _outcome(build: SmallBuild) -> str:
    if stopped := build.stopped_by:
        return state(stopped.status, f"{stopped.status}: {stopped.reason}")
    if build.lost_targets:
        return state("fail", f"not right on {listed(build.lost_targets)}")
    if build.cell.id == FULL:
        return "baseline"
    return state(
        "agree"
        if build.is_right
        else "differ"
        if any(row.outputs == "differ" for row in build.rows)
        else "not compared"
    )


def builds_table(builds: list[SmallBuild]) -> Table:
    rows = [
        [
            build.cell.id,
            *map(show_bytes, (size.library_bytes, size.dependency_bytes, build.bytes) if size else (None, None, None)),
            show_bytes(build.bytes - above.bytes, signed=True) if above and above.bytes and build.bytes else "",
            show_change(build.time_ratio) if above else "",
            show_duration(compiled.seconds) if compiled and compiled.seconds else MISSING,
            _outcome(build),
        ]
        for above, build in zip([None, *builds], builds, strict=False)
        for size, compiled in [(build.cell.size, build.cell.build)]
    ]
    header = ["build", "library", "its libraries", "together", "this step", "time", "compiled in", "answers"]
    note = f"Each step is against the line above, and each time against {FULL}. The system's libraries do not count."
    return Table("What each step saves and costs", header, rows, (1, 2, 3, 4, 5, 6), [note])
