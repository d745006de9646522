"""The report as Markdown, for a job summary or a pull request."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from ortmatrix.analysis.batch import Batch
from ortmatrix.report import markup
from ortmatrix.report.gates import gate_table
from ortmatrix.report.headline import concluded
from ortmatrix.report.survey import Answer, Survey
from ortmatrix.report.tables.contents import all_tables, glance
from ortmatrix.report.tables.speed import timings
from ortmatrix.report.tables.table import Table
from ortmatrix.report.use_cases import use_case_outcomes

# An underscore inside a word is no markup, and names stay readable if it is left alone.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_PLAIN_CODE = re.compile(r"[^<>|\\`]+")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def escape(text: str, verbatim: Iterable[str] = ()) -> str:
    """One line that shows as typed. Only a command in backticks stays markup."""
    pieces = []
    for piece, code in markup.pieces(text, verbatim):
        plain = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", f"`{piece}`" if code else piece)
        stays = code and _PLAIN_CODE.fullmatch(piece)
        pieces.append(plain if stays else _MARKUP.sub(r"\\\g<0>", plain).translate(_ENTITIES))
    return re.sub(r"^(\d*)([#+.)-]+(?= ))", r"\1\\\2", "".join(pieces).strip())  # which would open a heading or a list


def markdown(survey: Survey) -> str:
    return "\n\n".join(_blocks(survey)) + "\n"


def _blocks(survey: Survey) -> Iterator[str]:
    batch = survey.batch
    text = partial(escape, verbatim=markup.users_names(batch.summary))
    yield "# ONNX Runtime builds compared"
    if batch.synthetic:
        yield "**Synthetic data: generated for testing. Nothing was measured.**"
    yield f"**{text(survey.headline)}**"
    yield text(f"From {batch.label}, {batch.newest.started:%Y-%m-%d %H:%M %Z}.")
    yield from _table(gate_table(concluded(batch.summary)), text)
    matrix = glance(batch.summary)
    if batch.summary.compares_binaries:
        yield from _table(matrix, text) if matrix.rows else map(text, matrix.notes)
    if found := survey.findings():
        yield "## Findings"
        yield "\n".join(f"- {'**Alert:** ' if each.level == 'alert' else ''}{text(each.text)}" for each in found)
    if survey.questions_apply:
        yield "## Questions"
        yield "\n".join(
            f"{number}. {escape(question)} {' '.join(_answer(each, batch, text) for each in answers)}"
            for number, (question, answers) in enumerate(survey.answers.items(), start=1)
        )
    for table in _tables(batch):
        yield from _table(table, text)


def _answer(answer: Answer, batch: Batch, escape: Callable[[str], str]) -> str:
    text = f"**{escape(answer.short)}.**"
    if answer.reply and answer.source != batch.label:
        text += f" From {escape(answer.source)}."
    if answer.reply and answer.reply.lacking:
        text += f" Not measured: {answer.reply.lacking}."
    return text if answer.is_whole else f"{text} Run `{answer.part.command}`."


def _tables(batch: Batch) -> Iterator[Table]:
    if batch.newest.shards or len(batch.runs) > 1:
        rows = [[run.header.shard or "", run.state, run.header.machine.name, run.header.id] for run in batch.runs]
        rows += [[name, "missing", "", ""] for name in batch.missing]
        yield Table("Shards", ["shard", "state", "machine", "run"], rows)
    # Times are shown machine by machine, since a ratio needs both sides on one.
    mixed = timings(batch.summary) if len(batch.machines) > 1 else []
    yield from (table for table in all_tables(batch.summary) if table not in mixed)
    for machine in batch.machines if mixed else ():
        own = [row for run, row in batch.rows if run.header.machine.name == machine]
        summary = batch.summary.model_copy(update={"results": own})
        yield from (replace(table, title=f"{table.title} on {machine}") for table in timings(summary))
    outcomes = use_case_outcomes(batch.summary.results)
    rows = [[job, cell, each.state, each.evidence] for job, cells in outcomes.items() for cell, each in cells.items()]
    yield Table("Jobs", ["job", "cell", "works", "evidence"], rows)


def _table(table: Table, escape: Callable[[str], str]) -> Iterator[str]:
    if table.rows:
        rule = ["---:" if at in table.numeric else "---" for at in range(len(table.header))]
        lines = [list(map(escape, table.header)), rule, *(list(map(escape, row)) for row in table.rows)]
        yield f"## {escape(table.title)}"
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
        yield from map(escape, table.notes)
