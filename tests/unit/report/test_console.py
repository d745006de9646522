"""Tables as a terminal shows them."""

from ortmatrix.cli.console import PIPED_WIDTH, show_table
from ortmatrix.report.tables.table import Table


def test_a_crowded_table_keeps_a_cells_name_in_one_piece(capsys):
    row = ["transformer inference", "inference-cpu@1.19.2", *["+14.8% ±0.8% same"] * 6]
    show_table(Table("Metrics", ["workload", "cell", *"abcdef"], [row], tuple(range(2, 8))))
    shown = capsys.readouterr().out
    assert "inference-cpu@1.19.2" in shown and shown.count("same") == 6
    assert max(map(len, shown.splitlines())) <= PIPED_WIDTH
