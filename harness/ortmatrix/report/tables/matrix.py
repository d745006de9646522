"""The matrix: flavors down, providers across, and in each cell its size, its features and its throughput."""

from dataclasses import dataclass
from typing import NamedTuple

from ortmatrix.analysis import names
from ortmatrix.analysis.contents.sizes import cuda_of, like_sizes, size_change
from ortmatrix.analysis.contents.uncompiled import uncompiled
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.overall import Overall, overall
from ortmatrix.records import CellRecord
from ortmatrix.report.tables.contents import SIZE_KINDS
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.targets.flavors import FEATURES
from ortmatrix.units import listed, show_bound, show_bytes, show_change, show_duration, show_rate

# Those that tell the flavors apart.
KEY_FEATURES = {"inference": "inference", "training_api": "training API", "gradient_builder": "gradient builder"}


class Throughput(NamedTuple):
    figure: State
    meaning: str


@dataclass(frozen=True)
class Entry:
    cell: CellRecord
    state: State
    size: str
    size_change: str  # against the first of its column
    throughput: list[Throughput]  # in each mode

    @property
    def features(self) -> str:
        present = [name for name, each in self.cell.features.items() if each.present]
        named = [title for name, title in KEY_FEATURES.items() if name in present]
        return f"{len(present)} of {len(FEATURES)} features: {listed(named)}".removesuffix(": ") if present else ""


class Matrix(NamedTuple):
    providers: list[str]
    lines: dict[str, dict[str, Entry]]  # by flavor and provider. A cell with an id of its own has its own line.
    size_is: str


def matrix(summary: Summary) -> Matrix:
    tried = {row.cell for row in summary.results if row.status in ("ok", "failed")}
    # A reference that no cell of its provider ran beside has no part in this run.
    cells = [cell for cell in summary.cells if not (cell.reference and cell.status == "ok" and cell.id not in tried)]
    sizes, lines = like_sizes(cells), dict[str, dict[str, Entry]]()
    kinds = {each.kind for each in sizes.values()}
    for cell in cells:
        shown = change = ""
        if size := sizes.get(cell.id):
            column = (each for each in cells if each.provider == cell.provider and each.id in sizes)
            top = min(column, key=lambda each: (each.reference, not each.named_baseline))
            first = sizes[top.id]
            shown = show_bytes(size.bytes) + (f" ({SIZE_KINDS[size.kind]})" if len(kinds) > 1 else "")
            alike = size is not first and size.kind == first.kind and first.bytes
            change = show_change(size.bytes / first.bytes) + _caveat(cell, top) if alike else ""
        entry = Entry(cell, cell_state(cell, summary.results), shown, change, _throughput(cell, summary))
        standard = cell.id == f"{cell.flavor}-{cell.provider}@{cell.version}"
        lines.setdefault(f"{cell.flavor} {cell.version}" if standard else cell.id, {})[cell.provider] = entry
    providers = list(dict.fromkeys(cell.provider for cell in cells))
    return Matrix(providers, lines, "library size" if kinds == {"library"} else "runtime size")


def _caveat(cell: CellRecord, other: CellRecord) -> str:
    if cuda_of(cell) and cuda_of(other) and cuda_of(cell) != cuda_of(other):
        return ", for other CUDA libraries"
    has_files = all(each.size and each.size.files for each in (cell, other))
    return ", stripped or linked otherwise" if has_files and size_change(cell, other).unlike else ""


def cell_state(cell: CellRecord, results: list[Result]) -> State:
    """One or two words for how far a cell got."""
    statuses = {row.status for row in results if row.cell == cell.id}
    if cell.status != "ok":
        return (
            State("needs a compile" if cell.to_compile else "no binary", "none")
            if cell.status == "skipped"
            else state(cell.status)
        )
    if "failed" in statuses:
        return State("partly failed" if "ok" in statuses else "failed", "bad")
    return State("measured", "good") if "ok" in statuses else State("not timed", "open")


def _throughput(cell: CellRecord, summary: Summary) -> list[Throughput]:
    timed = [row for row in summary.results if row.cell == cell.id and row.seconds_per_step]
    found: list[Throughput] = []
    for mode in dict.fromkeys(row.mode for row in timed):
        rows = [row for row in timed if row.mode == mode]
        pairs, first = overall([row for row in rows if row.axis == "binary"]), rows[0]
        column = {row.baseline for row in summary.own_rows if (row.mode, row.provider) == (mode, first.provider)}
        above = {each.id for each in summary.cells if each.provider == cell.provider}
        found += [_of_pair(pair, column - {None} == {pair.first.baseline} <= above) for pair in pairs[:2]]
        if not pairs:
            rate = f"{show_rate(first.shown_rate)} samples/s on {_place(first, first.workload)}"
            compared = any(row.baseline == cell.id != row.cell for row in summary.results if row.mode == mode)
            found.append(Throughput(State("baseline" if compared else "measured", "none"), f"{mode}: {rate}"))
    return found


def _of_pair(pair: Overall, against_its_column: bool) -> Throughput:
    """The baseline of a whole column says so itself."""
    where = _place(pair.first, pair.first.mode)
    if pair.differing or not pair.ratio:
        return Throughput(State("outputs differ", "bad"), f"in {where}")
    word = pair.verdict if pair.verdict != "inconclusive" else show_bound(pair.interval) or "not settled"
    for other in (each for each in ("slower", "faster") if each != word):
        if rows := [row.workload for row in pair.rows if row.verdict == other]:
            word += f", but {other} on {listed(rows, 2)}"
    against = "" if against_its_column else f", against {names.baseline(pair.first)}"
    verdict = "same" if pair.verdict == "inconclusive" and show_bound(pair.interval) else pair.verdict
    return Throughput(state(verdict, f"{1 / pair.ratio:.2f}×"), f"{where}: {word}{against}")


def _place(row: Result, what: str) -> str:
    if row.device and row.on_software:
        return f"{what} on {names.software_label(row.device.name)}"
    return what + "".join(f" with {each}" for each in row.distinct_settings[:1])


def to_compile(summary: Summary) -> list[str]:
    """One sentence for all the cells that need a compile, or none."""
    found = uncompiled(summary.cells)
    if not found:
        return []
    one = len(found.cells) == 1
    cost = f"{'at least' if found.at_least else 'about'} {show_duration(found.seconds)}"
    cells = f"{found.cells[0].id} needs" if one else f"{len(found.cells)} cells need"
    return [f"{cells} a compile, which takes {cost} on this machine: `{found.command}`"]


def matrix_table(summary: Summary) -> Table:
    """Without the cells that need a compile, which get one line."""

    def text(entry: Entry) -> State:
        on_hardware = not any(row.on_software for row in summary.results if row.cell == entry.cell.id)
        shown = (
            entry.throughput[0].figure
            if entry.throughput and entry.state.tone == "good" and on_hardware
            else entry.state
        )
        untimed = entry.size and shown.tone == "open" and shown is entry.state  # a finding says why
        return State(
            entry.size if untimed else ", ".join(filter(None, [entry.size, shown])),
            "even" if shown.tone == "none" or untimed else shown.tone,
        )

    found = matrix(summary)
    lines = {
        name: {key: each for key, each in line.items() if not each.cell.to_compile}
        for name, line in found.lines.items()
    }
    providers = [name for name in found.providers if any(name in line for line in lines.values())]
    rows = [
        [name, *(text(line[each]) if each in line else "" for each in providers)]
        for name, line in lines.items()
        if line
    ]
    title = f"Matrix ({found.size_is}, throughput against the baseline)"
    return Table(title, ["", *providers], rows or [["No cell has a binary."]], notes=to_compile(summary))
