"""`ortmatrix.read_results`."""

import re
import shutil
from dataclasses import replace
from io import StringIO

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import ortmatrix
from ortmatrix.errors import InputError
from support import ROOT
from synthetic_runs import Night

NIGHT = Night(0, cells=("inference-cpu@1.21.0", "training-cpu@1.21.0"), workloads=("mlp",), sets=3)


def test_it_has_the_csvs_columns_and_figures_with_their_types(cli):
    for number in (1, 0):
        replace(NIGHT, number=number).write(cli.folder / "results")
    frame = ortmatrix.read_results(cli.folder / "results")
    newest = pd.read_csv(StringIO(cli("report", "--format", "csv").out))

    assert list(frame.columns) == list(newest.columns)
    assert list(frame.run) == ["synthetic-0000"] * 6 + ["synthetic-0001"] * 6
    assert frame.time_ratio[6:].tolist() == pytest.approx(newest.time_ratio.tolist(), nan_ok=True)
    types = frame.dtypes[["started", "runtime_bytes", "has_prepacking", "p50", "verdict"]].astype(str)
    assert types.tolist() == ["datetime64[us, UTC]", "Int64", "boolean", "float64", "string"]
    assert frame.interval[1] == [frame.interval_low[1], frame.interval_high[1]]


def test_a_second_reading_is_the_first_until_a_run_changes(tmp_path):
    folder = NIGHT.write(tmp_path)
    first = ortmatrix.read_results(tmp_path)
    pd.testing.assert_frame_equal(ortmatrix.read_results(str(tmp_path)), first)

    shutil.rmtree(folder)
    replace(NIGHT, slower={"training-cpu@1.21.0": 2}).write(tmp_path)

    assert ortmatrix.read_results(tmp_path).time_ratio[1] == pytest.approx(2 * first.time_ratio[1], rel=1e-3)


def test_a_run_of_format_1_is_read_and_an_empty_folder_is_refused(tmp_path):
    assert ortmatrix.read_results(ROOT / "tests" / "stored" / "format-1").seconds_per_step.count() > 0
    with pytest.raises(InputError, match="holds no run"):
        ortmatrix.read_results(tmp_path)


def test_the_recipe_plots_a_history(tmp_path, monkeypatch):
    for number in range(3):
        replace(NIGHT, number=number).write(tmp_path / "results")
    monkeypatch.chdir(tmp_path)
    (recipe,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "recipes.md").read_text(), re.S)

    exec(recipe)

    assert [len(line.get_ydata()) for line in plt.gca().get_lines()] == [3, 3, 3]
    plt.close()
