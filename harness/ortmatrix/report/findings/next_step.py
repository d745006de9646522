"""The command that goes on from a comparison."""

from collections.abc import Iterator

from ortmatrix.analysis.result import Result, Summary
from ortmatrix.report.repeat import can_be_reduced, reduce_command, row_options


def _symptom(row: Result) -> str | None:
    if row.steady is False:
        return "differs"
    apart = [name for name, value in row.settings.items() if (row.baseline_settings or {}).get(name) != value]
    if row.axis not in ("binary", "settings") or apart[1:]:
        return None
    if row.cannot_follow or row.has_wrong_outputs:
        return "fails" if row.cannot_follow else "differs"
    # That one setting is slower than another is no fault.
    worse = (
        name
        for name, metric in (("slower", None), ("load", "load"), ("memory", "memory"))
        if row.judged(metric).verdict == "worse"
    )
    return next(worse, None) if row.axis == "binary" else None


def to_reduce(summary: Summary) -> Iterator[str]:
    if not summary.run or summary.run.command[1:2] != ["compare"]:
        return
    typed, named = (
        summary.run.arguments,
        {cell.id: cell.id.rpartition("#")[0] if cell.id[-2:-1] == "#" else cell.id for cell in summary.cells},
    )
    rows = filter(can_be_reduced, summary.results)
    for row, symptom in ((row, symptom) for row in rows if (symptom := _symptom(row))):
        alone, workload = row.steady is False, summary.workload_of(row.workload)
        binaries = [named[each] for each in dict.fromkeys([row.cell] if alone else [str(row.baseline), row.cell])]
        good = row.settings if alone else row.baseline_settings or {}
        if command := reduce_command(
            typed, binaries, symptom, *row_options(typed, row, workload.sizes if workload else {}, good)
        ):
            yield f"For a bug report: `{command}`"
            return
