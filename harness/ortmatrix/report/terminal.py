"""A report as lines of text: all of it, or as much of the brief as fits one screen."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ortmatrix.analysis.result import Summary
from ortmatrix.report.brief import PRESSING, brief, most_lines
from ortmatrix.report.findings import Finding
from ortmatrix.report.sections import Block, Report, Sentences, sections
from ortmatrix.report.tables.table import State, Table, state
from ortmatrix.report.text import STYLES, Page
from ortmatrix.units import plural

OTHER_LINES = 2  # on standard error: how long it will take, and where the rest is. The workloads' notes too.
LONGEST_NAME = 40


def everything(report: Report, page: Page) -> Iterator[str]:
    shown = (blocks for name, blocks in sections(report).items() if name != "gates")  # the conclusion has those
    for block in (block for blocks in shown for block in blocks):
        yield from ("", *(page.sentence(block.title, "bold") if isinstance(block, Sentences) else []))
        yield from _lines(_renamed(block, _short_names(report.summary)) if isinstance(block, Table) else block, page)
    yield ""


def conclusion(summary: Summary, page: Page, whole: bool = False) -> list[str]:
    """It comes last, where it stays on the screen."""
    told = (gate if whole else gate.model_copy(update={"text": gate.short}) for gate in summary.gates)
    gates = (page.sentence(str(gate), STYLES[state(gate.outcome).tone]) for gate in told)
    return [*page.sentence(summary.headline, "bold"), *(line for lines in gates for line in lines)]


def one_screen(summary: Summary, page: Page, other_lines: int = OTHER_LINES) -> list[str]:
    """What leaves room for the conclusion. Each pressing block gets its first item before any gets its second."""
    told = other_lines + sum(len(each.notes) for each in summary.workloads)
    short, room = _short_names(summary), most_lines(summary) - told - page.height(conclusion(summary, page))
    if len({cell.version for cell in summary.cells}) == 1:  # the matrix and the headline have it
        short |= {cell.id: cell.id.removesuffix(f"@{cell.version}") for cell in summary.cells if cell.id not in short}
    ranks, blocks = zip(*((rank, _renamed(block, short)) for rank, block in brief(summary)), strict=True)
    shown = [_lines(_cut(block, int(not rank)), page) for rank, block in zip(ranks, blocks, strict=True)]
    in_order = sorted(range(len(blocks)), key=ranks.__getitem__)
    for at, most in [*((at, 1) for at in in_order if ranks[at] <= PRESSING), *((at, room) for at in in_order)]:
        left = room - sum(map(page.height, shown)) + page.height(shown[at])
        fitting = (_lines(_cut(blocks[at], count), page) for count in range(min(_size(blocks[at]), most), 0, -1))
        shown[at] = next((lines for lines in fitting if page.height(lines) <= left), shown[at])
    return [line for lines in shown for line in lines]


def _size(block: Block) -> int:
    return len(block.rows if isinstance(block, Table) else block.items)


def _lines(block: Block, page: Page) -> list[str]:
    if isinstance(block, Sentences):
        return [line for each in block.items for line in page.finding(*each)]
    return page.table(block)


def _cut(block: Block, count: int) -> Block:
    """No row and no alert is left out in silence."""
    more = _size(block) - count
    if isinstance(block, Sentences):
        counted = [Finding(f"and {more} more", True)] if more > 0 and block.items[-1].is_alert else []
        return block._replace(items=[*block.items[:count], *counted])
    note = f"and {more} more" if count else f"{block.title or 'What changed'}: {plural(more, 'row')}, which -v shows"
    return replace(block, rows=block.rows[:count], notes=[note] if more > 0 else [])


def _short_names(summary: Summary) -> dict[str, str]:
    """For long paths, where that keeps them apart: a wheel without its tags, in its folder alone."""
    long = [cell.id for cell in summary.cells if len(cell.id) > LONGEST_NAME]
    short = {
        name: re.sub(r"^.+?/(?=[^/]+/[^/]+$)", "…/", re.sub(r"-(cp|py)3[^/]*\.whl", "….whl", name)) for name in long
    }
    counts = Counter(short.values())
    return {name: short[name] for name in sorted(long, key=len, reverse=True) if counts[short[name]] == 1}


def _renamed(block: Block, short: Mapping[str, str]) -> Block:
    def renamed(text: str) -> str:
        if isinstance(text, State):
            return text
        # A command must still work.
        parts = re.split(r"(`[^`]+`)", text)
        for long, name in short.items():
            parts[::2] = [part.replace(long, name) for part in parts[::2]]
        return "".join(parts)

    if isinstance(block, Sentences):
        return block._replace(items=[Finding(renamed(each.text), each.is_alert) for each in block.items])
    header, *rows = (list(map(renamed, row)) for row in (block.header, *block.rows))
    return replace(block, title=renamed(block.title), header=header, rows=rows)
