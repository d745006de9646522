"""The tables of rows that went through examples, or generated text."""

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.report.tables.speed import NOT_SETTLED, show_metric_verdict
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.stats.metrics import FIRST_TOKEN, TOKEN_RATE, Metric
from ortmatrix.units import is_informative, show_change, show_cosine, show_points, show_share


def _names(rows: list[Result]) -> list[list[str]]:
    """Only what tells them apart."""
    workloads, sides = ({name(row) for row in rows} for name in (lambda row: row.workload, names.row_name))
    return [
        [row.workload * (len(workloads) > 1), names.row_name(row) * (len(sides) > 1 or row.on_software)] for row in rows
    ]


def examples(summary: Summary, brief: bool = False) -> Table:
    """A short report has it only for what its headline cannot hold."""
    rows = [
        row
        for row in summary.results
        if row.examples and not row.generation and (row.examples.count > 1 or row.accuracy)
    ]
    if brief:
        news = [row for row in rows if row.accuracy or (row.examples and row.examples.differing)]
        compared = [row for row in news if row.has_baseline]
        rows = compared if compared[1:] or any(row.accuracy and row.axis == "model" for row in compared) else []
    header = [
        "workload",
        "cell",
        "examples",
        "timed",
        "differ",
        "worst",
        "best class",
        "least cosine",
        "accuracy",
        "points",
        "verdict",
    ]
    notes = ["Best class is the share that is the baseline's. Points are the interval of the change in accuracy."]
    lines = [[*named, *_of_examples(row), *_of_accuracy(row)] for named, row in zip(_names(rows), rows, strict=True)]
    return Table("" if brief else "Examples", header, lines, (2, 3, 4, 6, 7, 8, 9), notes).without_empty_columns()


def _of_examples(row: Result) -> list[str]:
    found = row.examples
    assert found
    return [
        f"{found.count:,}",
        f"{found.timed:,}" if found.timed not in (None, found.count) else "",
        "" if found.differing is None else State(f"{found.differing:,}", "bad" if row.has_wrong_outputs else "none"),
        found.worst or "",
        "" if found.top1_agreement is None else show_share(found.top1_agreement),
        "" if found.least_cosine is None else show_cosine(found.least_cosine),
    ]


def _of_accuracy(row: Result) -> list[str]:
    if not (found := row.accuracy):
        return [""] * 3
    verdict = NOT_SETTLED if found.verdict == "inconclusive" else state(found.verdict)
    return [show_share(found.value), " to ".join(map(show_points, found.interval or ())), verdict]


def generation(summary: Summary) -> Table:
    rows = [row for row in summary.results if row.generation and row.seconds_per_step]
    lines = [
        [*named, *_judged(row, FIRST_TOKEN), *_judged(row, TOKEN_RATE), *_of_texts(row)]
        for named, row in zip(_names(rows), rows, strict=True)
    ]
    header = ["workload", "cell", "first token", "change", "tokens", "change", "same text", "parts at"]
    notes = ["Both sides are timed on the baseline's tokens. The rate is that of the tokens after the first."]
    return Table("Generation", header, lines, (2, 4, 6, 7), notes).without_empty_columns()


def _judged(row: Result, metric: Metric) -> list[str]:
    found = row.judged(metric.name)
    if not row.has_baseline:
        return [metric.unit.show(found.shown), ""]
    verdict, known = show_metric_verdict(found), found.interval and is_informative(found.interval)
    return [
        metric.unit.show(found.shown),
        State(f"{show_change(found.ratio)} {verdict}" if known else verdict, verdict.tone),
    ]


def _of_texts(row: Result) -> list[str]:
    found = row.generation
    assert found
    first = found.first_differing_token
    return [
        "" if found.same_text is None else show_share(found.same_text),
        "" if first is None else f"token {first + 1}",
    ]
