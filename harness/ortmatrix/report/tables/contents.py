"""A summary as tables of plain text, for the terminal and for Markdown."""

from collections import defaultdict

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.kernels import KernelChange, kernel_changes
from ortmatrix.analysis.contents.sizes import SizeChange, largest_parts, like_sizes, loaded_sizes
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.records import CellRecord, Feature
from ortmatrix.report.tables import kernels as kernel_tables
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.report.use_cases import use_case_outcomes
from ortmatrix.targets.flavors import FEATURES
from ortmatrix.units import (
    MISSING,
    listed,
    show_bytes,
    show_change,
)

MOST_CELL_COLUMNS = 6
SIZE_KINDS = {"module": "Python module", "library": "library"}


def sizes(summary: Summary) -> Table:
    """A Python module and a library never share a column."""
    changed = {change.cell.id: change for change in summary.size_changes}
    loaded = {cell.id: loaded_sizes(cell) for cell in summary.cells}
    mixed = len({"module" in each for each in loaded.values() if each}) > 1
    rows = []
    for cell in summary.cells:
        if size := cell.size:
            change = changed.get(cell.id)
            against = show_change(change.ratio) + (f" ({_basis(change)})" if mixed else "") if change else ""
            by_kind = [each.bytes if (each := loaded[cell.id].get(kind)) else None for kind in SIZE_KINDS]
            figures = by_kind if mixed else [size.runtime_bytes]
            others = [*([] if mixed else [size.library_bytes]), size.installed_bytes, size.package_bytes]
            rows.append([cell.id, *map(show_bytes, figures), against, *map(show_bytes, others)])
    header = ["runtime, in Python", "runtime, as a library", "change"] if mixed else ["runtime", "change", "library"]
    note = "Runtime is what one process loads. A package is compressed and may hold two runtimes, so its size misleads."
    return Table("Size", ["cell", *header, "installed", "package"], rows, (1, 2, 3, 4, 5), [note])


def binaries(summary: Summary) -> Table:
    sizes = like_sizes(summary.cells)
    rows = [
        [
            cell.id,
            " ".join(filter(None, [cell.flavor, cell.version])),
            show_bytes(sizes[cell.id].bytes),
            show_bytes(cell.size.package_bytes),
            (cell.platform and cell.platform.glibc) or MISSING,
            (cell.platform and cell.platform.oldest_system) or MISSING,
            ", ".join(cell.all_providers if cell.platform and cell.platform.oldest_system else cell.usable_providers),
            listed(cell.gpu_architectures or [], 4),
        ]
        for cell in summary.cells
        if cell.size
    ]
    loaded = "library" if {each.kind for each in sizes.values()} == {"library"} else "runtime"
    header = ["cell", "build", loaded, "package", "glibc", "at least", "providers", "GPU code"]
    return Table("", header, rows, (2, 3)).without_empty_columns()


def _basis(change: SizeChange) -> str:
    modules = ["module" in loaded_sizes(each) for each in (change.cell, change.baseline)]
    if change.basis == "library" or not any(modules):
        return "library"
    return "Python" if all(modules) else "module and library"


def native_files(summary: Summary) -> Table:
    rows = [
        [
            cell.id if index == 0 else "",
            file.name,
            f"{file.bytes:,}",
            "yes" if file.loaded else "",
            "yes" if file.stripped else State("NO", "bad"),
        ]
        for cell in summary.cells
        for index, file in enumerate(cell.size.files if cell.size else [])
    ]
    return Table("Native files", ["cell", "file", "bytes", "loaded", "stripped"], rows, (2,))


def splits(change: SizeChange) -> dict[str, dict[str, int]]:
    """The ways in which a difference in size can be told, by what each counts."""
    split = change.cell.size_split
    by_name = (
        {"operator": split.by_operator, "symbol": split.by_symbol}
        if split and split.baseline == change.baseline.id
        else {}
    )
    found = {"component": change.components, **by_name, "section": largest_parts(change.sections)}
    return {kind: parts for kind, parts in found.items() if parts}


def where_the_bytes_went(change: SizeChange) -> Table:
    rows = []
    for kind, parts in splits(change).items():
        rows += [[kind if index == 0 else "", name, f"{size:+,}"] for index, (name, size) in enumerate(parts.items())]
        rows += [["", "total", f"{change.added:+,}"]]
    title = f"Where the bytes went: the {change.basis} of {change.cell.id} against {change.baseline.id}"
    return Table(title, ["by", "part", "bytes"], rows, (2,))


def show_feature(feature: Feature) -> State:
    if feature.present is None:
        return kernel_tables.UNKNOWN
    if feature.expected not in (None, feature.present):
        return State("UNEXPECTED" if feature.present else "MISSING", "bad")
    return state("yes" if feature.present else "no")


def features_tell(summary: Summary) -> bool:
    """Not of binaries that are all alike, and as promised."""
    probed = [cell for cell in summary.cells if cell.features]
    kinds = {(*(each.present for each in cell.features.values()), *cell.usable_providers) for cell in probed}
    alike = len(probed) > 1 and len(kinds) == 1 and not any(cell.broken_promises for cell in probed)
    return bool(probed) and (not alike or bool(use_case_outcomes(summary.results)))


def features(summary: Summary) -> list[Table]:
    probed = [cell for cell in summary.cells if cell.features]
    tables = []
    for start in range(0, len(probed), MOST_CELL_COLUMNS):
        cells = probed[start : start + MOST_CELL_COLUMNS]
        rows = [[name, *(show_feature(cell.features[name]) for cell in cells)] for name in FEATURES]
        for job, outcomes in use_case_outcomes(summary.results).items():
            rows.append([job, *(state(outcomes[cell.id].state) if cell.id in outcomes else MISSING for cell in cells)])
        rows.append(["providers", *(", ".join(cell.usable_providers) for cell in cells)])
        tables.append(Table("Features, as probed", ["", *(cell.id for cell in cells)], rows))
    return tables


def evidence(summary: Summary) -> Table:
    rows = []
    for name in FEATURES:
        cells: dict[tuple[str, str], list[str]] = defaultdict(list)
        for cell in summary.cells:
            if feature := cell.features.get(name):
                cells[show_feature(feature), feature.evidence].append(cell.id)
        for index, ((shown, text), ids) in enumerate(cells.items()):
            rows.append([name if index == 0 else "", "all" if len(cells) == 1 else ", ".join(ids), shown, text])
    return Table("Evidence", ["feature", "cell", "present", "evidence"], rows)


def not_measured(summary: Summary) -> Table:
    rows = [
        [cell.id, state(cell.status), _with_log(cell)]
        for cell in summary.cells
        if cell.status != "ok" and not cell.to_compile
    ]
    working = {cell.id for cell in summary.cells if cell.status == "ok"}
    grouped: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for row in summary.results:
        if row.status != "ok" and row.cell in working:
            grouped[names.subject(row), row.status, _with_log(row)].append(row)
    for (cell, status, reason), group in grouped.items():
        modes = list(dict.fromkeys(row.mode for row in group))
        whole = len(group) == sum(names.subject(row) == cell and row.mode in modes for row in summary.results)
        checks = dict.fromkeys(
            f" {how[0].upper()}{how[1:]}, {said}." for row in group for how, said in row.checks.items()
        )
        reason = f"{reason.rstrip('.')}.{''.join(checks)}" if checks else reason
        rows.append(
            [f"{cell}: {listed(modes if whole else [names.task(row) for row in group])}", state(status), reason]
        )
    return Table("Not measured", ["what", "status", "why"], rows)


def _with_log(outcome: CellRecord | Result) -> str:
    log = f" (log: {outcome.log})" if outcome.log and outcome.status == "failed" else ""
    return f"{outcome.reason}{log}"


def changed_kernels(changes: list[SizeChange]) -> list[KernelChange]:
    """Between the same pairs as the sizes."""
    return [each for change in changes for each in kernel_changes(change.cell, change.baseline) if each.differs]
