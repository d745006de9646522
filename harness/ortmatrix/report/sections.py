"""A report is this one list of sections. The terminal, Markdown and the dashboard each render it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ortmatrix.analysis.batch import Batch
from ortmatrix.analysis.result import Summary
from ortmatrix.report.findings import Finding
from ortmatrix.report.questions import Answer
from ortmatrix.report.tables import contents, examples, kernels, targets, traffic
from ortmatrix.report.tables.matrix import matrix_table
from ortmatrix.report.tables.speed import timings
from ortmatrix.report.tables.table import Table, state
from ortmatrix.report.use_cases import use_case_outcomes


@dataclass(frozen=True)
class Report:
    summary: Summary  # with its headline and its gates
    findings: list[Finding]
    batch: Batch | None = None  # where it is made from stored runs
    changes: list[Finding] = field(default_factory=list)  # since the last run
    answers: dict[str, list[Answer]] = field(default_factory=dict)  # by question


class Sentences(NamedTuple):
    title: str
    items: list[Finding]


Block = Table | Sentences


class Section(NamedTuple):
    name: str  # the dashboard draws it with a template of this name, if there is one
    blocks: Callable[[Report], Iterable[Block]]
    about_binaries: bool = False  # it is left out where one binary's providers, models or settings are compared


def _gates(report: Report) -> Iterator[Table]:
    rows = [[gate.condition, state(gate.outcome), gate.text] for gate in report.summary.gates]
    yield Table("Gates", ["--fail-on", "outcome", "why"], rows)


def _speed(report: Report) -> Iterator[Table]:
    """Machine by machine, since a ratio needs both sides on one."""
    if not report.batch or len(report.batch.machines) == 1:
        yield from timings(report.summary)
        return
    for machine in report.batch.machines:
        own = [row for run, row in report.batch.rows if run.header.machine.name == machine]
        tables = timings(report.summary.model_copy(update={"results": own}))
        yield from (replace(table, title=f"{table.title} on {machine}") for table in tables)


def _features(report: Report) -> Iterator[Table]:
    summary = report.summary
    if summary.only_inspected:
        yield from (*contents.features(summary), contents.evidence(summary))
    elif contents.features_tell(summary):
        jobs = use_case_outcomes(summary.results)
        rows = [[job, cell, state(each.state), each.evidence] for job in jobs for cell, each in jobs[job].items()]
        yield from (*contents.features(summary), Table("Jobs", ["job", "cell", "works", "evidence"], rows))


def _kernels(report: Report) -> Iterator[Table]:
    most = sys.maxsize if report.summary.only_inspected or report.batch else kernels.MOST_NAMED
    yield kernels.providers(report.summary.cells)
    yield kernels.changed_kernels(contents.changed_kernels(report.summary.size_changes), most)


def _size(report: Report) -> Iterator[Table]:
    summary = report.summary
    yield contents.sizes(summary)
    if summary.only_inspected:
        yield from (contents.native_files(summary), kernels.platforms(summary.cells))
    changes = (each for each in summary.size_changes if summary.only_inspected or each.components)
    yield from map(contents.where_the_bytes_went, changes)


def _questions(report: Report) -> Iterator[Sentences]:
    shown = report.batch.label if report.batch else ""
    told = (" ".join([question, *(each.told(shown) for each in parts)]) for question, parts in report.answers.items())
    yield Sentences("Questions", list(map(Finding, told)))


def _shards(report: Report) -> Iterator[Table]:
    if (batch := report.batch) and (batch.newest.shards or len(batch.runs) > 1):
        rows = [
            [run.header.shard or "", state(run.state), run.header.machine.name, run.header.id] for run in batch.runs
        ]
        rows += [[name, state("missing"), "", ""] for name in batch.missing]
        yield Table("Shards", ["shard", "state", "machine", "run"], rows)


SECTIONS = [
    Section("gates", _gates),
    Section("matrix", lambda report: [] if report.summary.only_inspected else [matrix_table(report.summary)], True),
    Section("changes", lambda report: [Sentences("Since the last run", report.changes)]),
    Section("findings", lambda report: [Sentences("Findings", report.findings)]),
    Section("runs-on", lambda report: targets.runs_on(report.summary.cells)),
    Section("model", lambda report: [kernels.model_gaps(report.summary.cells)]),
    Section("speed", _speed),
    Section("traffic", lambda report: [traffic.traffic(report.summary)]),
    Section("soak", lambda report: [traffic.soaks(report.summary)]),
    Section("examples", lambda report: [examples.examples(report.summary)]),
    Section("generation", lambda report: [examples.generation(report.summary)]),
    Section("features", _features, about_binaries=True),
    Section("kernels", _kernels, about_binaries=True),
    Section("size", _size, about_binaries=True),
    Section("questions", _questions, about_binaries=True),
    Section("not-measured", lambda report: [contents.not_measured(report.summary)]),
    Section("shards", _shards),
]


def sections(report: Report) -> dict[str, list[Block]]:
    """Those that have something to show, by name."""
    fitting = (each for each in SECTIONS if report.summary.compares_binaries or not each.about_binaries)
    found = {each.name: [block for block in each.blocks(report) if _has_content(block)] for each in fitting}
    return {name: blocks for name, blocks in found.items() if blocks}


def _has_content(block: Block) -> bool:
    return bool(block.rows if isinstance(block, Table) else block.items)
