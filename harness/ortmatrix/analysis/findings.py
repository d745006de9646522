"""A few plain sentences that say what a run found, the most pressing first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Literal

from ortmatrix.analysis.graph_changes import graph_differences
from ortmatrix.analysis.sizes import SizeChange, cuda_of, size_changes
from ortmatrix.analysis.statistics import Verdict
from ortmatrix.analysis.summary import UNFINISHED, Result, Summary
from ortmatrix.analysis.units import listed, plural, show_bytes, show_change, show_interval, show_seconds
from ortmatrix.records import CPU_CHECK, CellRecord
from ortmatrix.upstream import split_providers


@dataclass(frozen=True)
class Finding:
    level: Literal["alert", "info"]
    text: str


@dataclass(frozen=True)
class Overall:
    """One cell against one baseline, over all workloads and modes."""

    cell: str
    baseline: str
    rows: list[Result]  # those whose outputs do not differ
    differing: int

    @property
    def unchecked(self) -> int:
        return sum(row.outputs is None for row in self.rows)

    @property
    def ratio(self) -> float | None:
        return geometric_mean([row.time_ratio or math.nan for row in self.rows]) if self.rows else None


def overall(results: list[Result]) -> list[Overall]:
    pairs: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for row in results:
        if row.compares_cells:
            pairs[row.cell, str(row.baseline)].append(row)
    agreeing = {pair: [row for row in rows if row.outputs != "differ"] for pair, rows in pairs.items()}
    return [Overall(*pair, agreeing[pair], len(rows) - len(agreeing[pair])) for pair, rows in pairs.items()]


def mismatches(cell: CellRecord) -> list[str]:
    """The features that are not as the flavor promises."""
    known = {name: each for name, each in cell.features.items() if None not in (each.present, each.expected)}
    return [name for name, feature in known.items() if feature.present != feature.expected]


def missing_providers(cell: CellRecord) -> list[str]:
    return [name for name in split_providers(cell.provider) if cell.providers and name not in cell.providers]


def findings(summary: Summary, against_first: bool = False) -> list[Finding]:
    changes = size_changes(summary.cells, against_first)
    alerts = [*_failures(summary), *_broken_promises(summary), *_differences(summary), *_verdicts(summary, "slower")]
    facts = [
        *_verdicts(summary, "faster"),
        *_speed(summary),
        *map(_size, changes),
        *_features(changes),
        *_checks_on_the_cpu(summary),
        *_gaps(summary),
    ]
    return [Finding("alert", text) for text in alerts] + [Finding("info", text) for text in facts]


def describe_row(row: Result) -> str:
    extras = [row.provider] * (row.provider not in (*row.cell.replace("@", "-").split("-"), "cpu"))
    extras += [f"{row.driver} driver"] * (row.driver != "python")
    return f"{row.workload} {row.mode}" + (f" ({', '.join(extras)})" if extras else "")


def _failures(summary: Summary) -> Iterator[str]:
    failed = {cell.id: cell for cell in summary.cells if cell.status == "failed"}
    yield from (f"{cell.id} failed: {cell.reason}" for cell in failed.values())
    rows: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for row in summary.results:
        if row.status == "failed" and row.cell not in failed:
            rows[row.cell, row.reason].append(describe_row(row))
    yield from (f"{cell} failed on {listed(names)}: {reason}" for (cell, reason), names in rows.items())
    if unfinished := sum(row.reason == UNFINISHED for row in summary.results):
        yield f"The run stopped with {plural(unfinished, 'row')} still to measure; --resume finishes it."
    if summary.damaged_lines:
        yield f"Passed over {plural(summary.damaged_lines, 'torn or damaged line')}, so cells or rows may be missing."


def _broken_promises(summary: Summary) -> Iterator[str]:
    for cell in summary.cells:
        if names := mismatches(cell):
            parts = [f"{'has' if cell.features[name].present else 'lacks'} {name}" for name in names]
            yield f"{cell.id} is not what the {cell.flavor} flavor promises: it {listed(parts, 10)}."
        if lacking := missing_providers(cell):
            yield f"{cell.id} lacks the {listed(lacking)} provider."
        if cell.stated_version:
            yield f"{cell.id} is listed as version {cell.stated_version}, but the binary is {cell.version}."


def _differences(summary: Summary) -> Iterator[str]:
    for row in summary.results:
        if found := row.divergence:
            text = f"{row.cell} and {row.baseline} differ on {describe_row(row)}: '{found.output}', {found.detail}."
            if found.first_node:
                text += f" They first part at the {found.first_op} node '{found.first_node}'."
            if found.without_optimizations:
                still = "still differ" if found.without_optimizations == "differ" else "agree"
                text += f" With graph optimizations off they {still}."
            yield text


def _verdicts(summary: Summary, verdict: Verdict) -> Iterator[str]:
    for row in summary.with_verdict(verdict):
        figures = f"time {show_change(row.time_ratio)} ({show_interval(row.interval)})"
        yield f"{row.cell} is {verdict} than {row.baseline} on {describe_row(row)}: {figures}.{_cause(row)}"


def _cause(row: Result) -> str:
    if not row.operators:
        return ""
    top, graph = row.operators[0], graph_differences(row.operators, row.provider != "cpu")
    text = f" The largest change is in {top.op}, {show_seconds(top.added_seconds, signed=True)} a step."
    return text + (f" Its optimized graph {listed(graph)}." if graph else "")


def _size(change: SizeChange) -> str:
    cell, baseline = change.cell, change.baseline
    if cell.sha256 == baseline.sha256:
        return f"{cell.id} and {baseline.id} are the same binary."
    direction = "larger" if change.added > 0 else "smaller"
    text = f"The {change.basis} of {cell.id} is {_percent(change.ratio)} {direction} than that of {baseline.id}"
    text += f" ({show_bytes(change.bytes)} against {show_bytes(change.baseline_bytes)})"
    if not change.added:
        text = f"The {change.basis} of {cell.id} is as large as that of {baseline.id} ({show_bytes(change.bytes)})"
    ours, theirs = (each.size.package_bytes if each.size else None for each in (cell, baseline))
    if ours and theirs and (ours - theirs) * change.added < 0:
        text += f", although its package is {_percent(ours / theirs)} {'smaller' if change.added > 0 else 'larger'}"
    return f"{text}.{f' Note that {listed(change.caveats)}.' if change.caveats else ''}"


def _percent(ratio: float) -> str:
    return f"{abs(ratio - 1):.{0 if abs(ratio - 1) >= 0.1 else 1}%}"


def _features(changes: list[SizeChange]) -> Iterator[str]:
    groups: dict[str, list[SizeChange]] = defaultdict(list)
    for change in changes:
        ours, theirs = ({n for n, f in cell.features.items() if f.present} for cell in (change.cell, change.baseline))
        gains, losses = (
            [name for name in change.cell.features if name in names] for names in (ours - theirs, theirs - ours)
        )
        gains += [f"the {name} provider" for name in change.cell.providers if name not in change.baseline.providers]
        parts = [f"{verb} {listed(names, 12)}" for verb, names in (("adds", gains), ("lacks", losses)) if names]
        if parts:
            groups[", and ".join(parts)].append(change)
    for text, (first, *others) in groups.items():
        also = (
            f" So {'does' if len(others) == 1 else 'do'} {listed([each.cell.id for each in others])}." if others else ""
        )
        yield f"Beside {first.baseline.id}, {first.cell.id} {text}.{also}"


def _speed(summary: Summary) -> Iterator[str]:
    cells = {cell.id: cell for cell in summary.cells}
    for each in overall(summary.results):
        verdicts = Counter(row.verdict for row in each.rows)
        if len(each.rows) > 1:
            counts = [f"{count} {verdict}" for verdict, count in verdicts.most_common()]
            counts += [f"{each.differing} left out for differing outputs"] * bool(each.differing)
            change = show_change(each.ratio)
            yield f"Overall, the time of {each.cell} is {change} against {each.baseline} ({listed(counts)})."
        elif verdicts["same"]:
            row = each.rows[0]
            yield f"{each.cell} is as fast as {each.baseline} on {describe_row(row)} ({show_interval(row.interval)})."
        cuda = [cuda_of(cells[name]) for name in (each.cell, each.baseline) if name in cells]
        if all(cuda) and len(set(cuda)) > 1:
            yield f"{each.cell} ran on {cuda[0]} and {each.baseline} on {cuda[1]}, so their times differ for that too."
    for row in summary.results:
        if row.is_compared and not row.compares_cells and row.verdict:
            figures = f"time {show_change(row.time_ratio)} ({show_interval(row.interval)})"
            yield f"On {row.cell}, {row.workload} {row.mode}, {row.driver} against {row.baseline_driver}: {figures}."
    if budgets := [row.budget_to_settle for row in summary.results if row.budget_to_settle]:
        yield f"{plural(len(budgets), 'comparison')} stayed inconclusive; --budget {max(budgets):g} should settle that."


def _checks_on_the_cpu(summary: Summary) -> Iterator[str]:
    checked = [row for row in summary.results if CPU_CHECK in row.checks]
    for mode, answers in (("inference", "outputs"), ("training", "losses")):
        rows = [row for row in checked if row.mode == mode]
        doubtful = {row.cell for row in rows if row.outputs_on_cpu != "agree"}
        if agreeing := [name for name in dict.fromkeys(row.cell for row in rows) if name not in doubtful]:
            yield f"On the CPU provider, {listed(agreeing, 3)} gave a CPU cell's {answers}."


def _gaps(summary: Summary) -> Iterator[str]:
    if skipped := [cell for cell in summary.cells if cell.status == "skipped" and not cell.to_compile]:
        yield f"{len(skipped)} of {plural(len(summary.cells), 'cell')} had no binary here, so nothing is known of them."
    timed = {row.cell for row in summary.results if row.status in ("ok", "failed") or row.reason == UNFINISHED}
    reasons: dict[str | None, list[str]] = defaultdict(list)
    for cell in summary.cells:
        rows = [row for row in summary.results if row.cell == cell.id]
        if cell.status == "ok" and rows and cell.id not in timed:
            reasons[next((row for row in rows if row.status == "skipped"), rows[0]).reason].append(cell.id)
    yield from (f"No times for {listed(names)}: {str(reason).rstrip('.')}." for reason, names in reasons.items())
