"""A few lines of Markdown for a pull request, with every table folded below them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ortmatrix.report import markup
from ortmatrix.report.brief import brief
from ortmatrix.report.exports.markdown import block_lines, escape
from ortmatrix.report.findings import Finding, gaps
from ortmatrix.report.sections import Block, Sentences, sections
from ortmatrix.report.survey import Survey

MOST_ITEMS = 10  # of a table or a list, above the fold
MOST_CHARACTERS = 30_000  # GitHub takes 65,536, and a comment may hold two of these
_SIGNS = {"pass": "✅", "fail": "❌", "unchecked": "⚠️"}


def comment(survey: Survey) -> str:
    report, summary = survey.report, survey.report.summary
    verbatim = markup.users_names(summary)

    def text(words: str) -> str:
        """In a comment, @name would notify somebody. Code is left alone, as it notifies nobody."""
        return re.sub(
            r"(?<!\\)`[^`]+`|(?<!\w)@",
            lambda found: "@&#8288;" if found[0] == "@" else found[0],
            escape(words, verbatim),
        )

    def lines(blocks: list[Block]) -> Iterator[str]:
        return (line for block in blocks for line in block_lines(block, text, heading="####"))

    gates = "\n".join(f"- {_SIGNS[gate.outcome]} {text(str(gate))}" for gate in summary.gates)
    shards = Sentences("", [Finding(each, True) for each in gaps.of_shards(survey.batch)])
    synthetic = "**Synthetic data: nothing was measured.**" * survey.batch.synthetic
    above = [
        synthetic,
        f"**{text(summary.headline)}**",
        gates,
        *lines([shards, *(_cut(each) for _, each in brief(summary))]),
    ]
    below = "\n\n".join(
        lines([each for name, blocks in sections(report).items() if name != "gates" for each in blocks])
    )
    if len(below) > MOST_CHARACTERS:
        below = below[:MOST_CHARACTERS].rpartition("\n")[0] + "\n\n`ortmatrix report --format md` has the rest."
    return "\n\n".join(filter(None, [*above, "<details><summary>Every table</summary>", below, "</details>"])) + "\n"


def _cut(block: Block) -> Block:
    if isinstance(block, Sentences):
        return block._replace(items=block.items[:MOST_ITEMS])
    more = len(block.rows[MOST_ITEMS:])
    return replace(block, rows=block.rows[:MOST_ITEMS], notes=[f"And {more} more."] if more else [])
