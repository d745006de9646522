"""The short report fits one screen, and the long one has the rest."""

import re
from dataclasses import replace
from io import StringIO

import pytest
from rich.console import Console

from ortmatrix.report.headline import concluded
from ortmatrix.report.tables.table import Table
from ortmatrix.report.terminal import OTHER_LINES, conclusion, one_screen
from ortmatrix.report.text import Page
from ortmatrix.testing import stored
from support import ROOT
from synthetic_runs import TWELVE_CELLS, Night

PAGE = Page(Console(file=StringIO(), width=100))
OLD, NEW = "inference-cpu@1.21.0", "inference-cpu@1.22.0"
PAIR = Night(0, cells=(OLD, NEW), modes=("inference",), reference=None)


def screen(folder, *gates):
    summary = stored(folder)
    summary.settings.awaited = list(gates)
    summary = concluded(summary)
    return one_screen(summary, PAGE) + conclusion(summary, PAGE)


def test_what_did_not_change_is_one_line_and_the_gate_comes_last(tmp_path):
    first, *_, headline, gate = screen(replace(PAIR, sets=30).write(tmp_path), "slower")
    assert first.startswith("- As fast: mlp (") and "cnn (" in first and "transformer (" in first
    assert headline.endswith("same.") and gate.startswith("--fail-on slower: pass")


def test_what_changed_gets_a_row(tmp_path):
    lines = screen(replace(PAIR, slower={NEW: 1.3}).write(tmp_path))
    rows = [line.split() for line in lines if line.endswith("  slower")]
    assert [row[0] for row in rows] == ["mlp", "cnn", "transformer"]
    assert all(25 < float(row[5].removesuffix("%")) < 35 for row in rows)


@pytest.mark.parametrize(("cells", "most"), [(PAIR.cells, 15), (TWELVE_CELLS, 30)])
def test_where_everything_changed_the_rest_is_counted(tmp_path, cells, most):
    changed = dict.fromkeys(cells[1:], 1.5)
    night = Night(0, cells=cells, reference=None, slower=changed, heavier=changed, sets=4)
    lines = screen(night.write(tmp_path), "slower", "memory")
    assert PAGE.height(lines) + OTHER_LINES <= most
    assert any(line.endswith("  slower") for line in lines)
    assert any(re.fullmatch(r"and \d+ more", line) for line in lines) == (len(cells) > 2)
    assert "--fail-on slower: fail" in " ".join(lines)


def test_a_table_that_does_not_fit_is_named(tmp_path):
    night = Night(0, cells=TWELVE_CELLS[:3], reference=None, slower={TWELVE_CELLS[1]: 1.5}, sets=4)
    text = " ".join(screen(night.write(tmp_path), "slower", "differ", "load", "memory", "peak", "cpu"))
    assert "Against inference-cpu" in text and "training-apis-cpu against training-cpu" in text


def test_the_reference_run_fits():
    assert PAGE.height(screen(ROOT / "results" / "reference")) + OTHER_LINES <= 30


def test_a_crowded_table_breaks_no_name_and_no_number():
    row = ["transformer inference", "inference-cpu@1.19.2", *["-10.2 MB to +14.8 MB"] * 6]
    lines = PAGE.table(Table("Metrics", ["workload", "cell", *"abcdef"], [row], tuple(range(2, 8))))
    assert " ".join(lines).count(row[2]) == 6 and row[1] in lines[2] and max(map(len, lines)) <= 100


def test_a_sentence_breaks_no_command_and_passes_on_no_escape_code():
    lines = PAGE.sentence("word " * 19 + "1.5 ms `ortmatrix run --build` \x1b[2J")
    assert lines[1] == "1.5 ms `ortmatrix run --build` ?[2J"


def test_the_text_report_has_every_row(cli):
    Night(0, sets=3).write(cli.folder / "results")
    text = cli("report", "--format", "text").out
    assert all(cell in text for cell in TWELVE_CELLS) and "synthetic" in text and "prepacking" in text
    assert max(map(len, text.splitlines())) <= 100 and not any(each in text for each in ("…", "\x1b"))


def test_help_shows_the_common_options_first(cli):
    text = cli("compare", "--help").out
    order = ["--model", "--fail-on", "What is measured:", "--set", "Storing:", "--resume"]
    assert sorted(order, key=text.index) == order
    assert "..." not in cli("--help").out.partition("Commands:")[2]
