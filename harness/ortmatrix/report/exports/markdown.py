"""The report as Markdown, for a job summary."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ortmatrix.report import markup
from ortmatrix.report.sections import Block, sections
from ortmatrix.report.survey import Survey
from ortmatrix.report.tables.table import Table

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
    yield f"**{text(survey.report.summary.headline)}**"
    yield text(f"From {batch.label}, {batch.newest.started:%Y-%m-%d %H:%M %Z}.")
    for block in (block for blocks in sections(survey.report).values() for block in blocks):
        yield from block_lines(block, text)


def block_lines(block: Block, text: Callable[[str], str], heading: str = "##") -> Iterator[str]:
    if block.rows if isinstance(block, Table) else block.items:
        yield from [f"{heading} {text(block.title)}"] if block.title else []
        if isinstance(block, Table):
            yield from _table(block, text)
        else:
            yield "\n".join(f"- {'**Alert:** ' if each.is_alert else ''}{text(each.text)}" for each in block.items)


def _table(table: Table, escape: Callable[[str], str]) -> Iterator[str]:
    rule = ["---:" if at in table.numeric else "---" for at in range(len(table.header))]
    lines = [list(map(escape, table.header)), rule, *(list(map(escape, row)) for row in table.rows)]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield from map(escape, table.notes)
