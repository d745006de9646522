"""Cells that need a compile get one line."""

import shlex

from ortmatrix.analysis.contents.uncompiled import uncompiled
from ortmatrix.analysis.result import Summary
from ortmatrix.report.tables.contents import not_measured
from ortmatrix.report.tables.matrix import matrix_table


def planned(cli, *options):
    return Summary(cells=cli("plan", "--json", *options).json["cells"])


def test_the_grid_has_only_binaries_and_one_line_compiles_exactly_the_rest(cli):
    summary = planned(cli)
    table = matrix_table(summary)
    assert (table.header, [row[0] for row in table.rows]) == (
        ["", "cpu", "cuda"],
        ["inference 1.19.2", "training 1.19.2"],
    )
    (line,) = table.notes
    assert line.startswith("8 cells need a compile, which takes at least ") and not_measured(summary).rows == []
    selected = planned(cli, *shlex.split(line.split("`")[1])[2:]).cells
    assert {cell.id for cell in selected} == {cell.id for cell in summary.cells if cell.status == "skipped"}


def test_what_cells_share_is_counted_once(cli):
    def seconds(*cells):
        return uncompiled(planned(cli, *(f"--only={cell}" for cell in cells)).cells).seconds

    alone = seconds("inference-rocm"), seconds("training-rocm")
    (cell,) = planned(cli, "--only=inference-rocm").cells
    shared = [each for part, each in cell.to_compile.seconds.items() if "core" in part or "code for gfx" in part]
    assert len(shared) == 4 and seconds("inference-rocm", "training-rocm") == sum(alone) - sum(shared)
