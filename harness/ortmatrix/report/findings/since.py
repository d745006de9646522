"""What has changed from one run to the next."""

from collections.abc import Iterator

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.sizes import size_change
from ortmatrix.analysis.history.series import names_across_versions
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.records import CellRecord, Variant
from ortmatrix.report.findings import Finding
from ortmatrix.stats.estimate import quotient, verdict_on
from ortmatrix.units import listed, show_bytes, show_change


def shares_a_row(earlier: Summary, later: Summary) -> bool:
    return bool(_rows(earlier).keys() & _rows(later).keys())


def _rows(summary: Summary) -> dict[Variant, Result]:
    lasting = names_across_versions(summary)
    return {row.variant._replace(cell=lasting.get(row.cell, "")): row for row in summary.results}


def changes_since(earlier: Summary, later: Summary) -> Iterator[Finding]:
    old_names, new_names = names_across_versions(earlier), names_across_versions(later)
    before = {old_names[cell.id]: cell for cell in earlier.cells}
    if added := [cell.id for cell in later.cells if new_names[cell.id] not in before]:
        yield Finding(f"New: {listed(added)}.")
    if gone := [cell.id for name, cell in before.items() if name not in new_names.values()]:
        yield Finding(f"Not in this run: {listed(gone)}.")
    pairs = [(before[new_names[cell.id]], cell) for cell in later.cells if new_names[cell.id] in before]
    if rebuilt := [new.id for old, new in pairs if old.sha256 and new.sha256 and old.sha256 != new.sha256]:
        yield Finding(f"Another binary: {listed(rebuilt)}.")
    for old, new in pairs:
        yield from _of_cell(old, new, later.settings.threshold)
    rows = _rows(earlier)
    working = {new.id for old, new in pairs if old.status == new.status == "ok"}
    for row in (row for row in later.results if row.cell in working):
        if was := rows.get(row.variant._replace(cell=new_names[row.cell])):
            yield from _of_row(was, row, old_names.get(str(was.baseline)) == new_names.get(str(row.baseline)))


def _of_cell(old: CellRecord, new: CellRecord, threshold: float) -> Iterator[Finding]:
    if old.status != new.status:
        yield Finding(f"{new.id} went from {old.status} to {new.status}.", old.status == "ok" or new.status == "failed")
    both = {
        name: (old.features[name].present, each.present) for name, each in new.features.items() if name in old.features
    }
    for verb, has in (("gained", True), ("lost", False)):
        if features := [name for name, pair in both.items() if pair == (not has, has)]:
            yield Finding(f"{new.id} has {verb} {listed(features)}.", not has)
    if old.size and old.size.files and new.size and new.size.files:
        size = size_change(new, old)
        if abs(size.ratio - 1) > threshold / 100 and not size.unlike:
            sizes = f"{show_bytes(size.baseline_bytes)} to {show_bytes(size.bytes)} ({show_change(size.ratio)})"
            yield Finding(f"The {size.basis} of {new.id} went from {sizes}.", size.ratio > 1)


def _of_row(old: Result, new: Result, same_baseline: bool) -> Iterator[Finding]:
    """Seconds also show what the machine did, so times are told by their ratios."""
    row = f"{names.subject(new)} on {names.task(new)}"
    if old.status != new.status:
        yield Finding(f"{row} went from {old.status} to {new.status}.", old.status == "ok" or new.status == "failed")
    elif {old.outputs, new.outputs} == {"agree", "differ"}:
        yield Finding(f"The outputs of {row} now {new.outputs}.", new.outputs == "differ")
    elif same_baseline and old.is_compared and new.is_compared and old.interval and new.interval:
        verdict = verdict_on(quotient(new.interval, old.interval), new.threshold)
        if verdict in ("slower", "faster"):
            times = f"{show_change(old.time_ratio)} to {show_change(new.time_ratio)}"
            yield Finding(f"The time of {row} went from {times} against {names.baseline(new)}.", verdict == "slower")
