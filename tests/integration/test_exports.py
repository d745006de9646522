"""The exports in another program, and the pytest gate on real binaries."""

import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from ortmatrix.errors import OrtmatrixError
from ortmatrix.report.exports.formats import export
from ortmatrix.testing import assert_gate, measure
from slower_night import NIGHT, ROW, slower_row
from support import INFERENCE as WHEEL
from support import QUICK


@pytest.fixture
def results(tmp_path):
    return NIGHT.write(tmp_path / "results").parent


def test_pytest_benchmark_compares_two_of_our_files(results, tmp_path):
    replace(NIGHT, number=1).write(results)
    for number in (0, 1):
        (tmp_path / f"{number}.json").write_text(export(results, "pytest-benchmark", f"synthetic-000{number}"))
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "0.json", "1.json", "--csv", "table"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert shown.count(ROW) == 2
    assert pytest.approx(slower_row(results).seconds_per_step) in list(pd.read_csv(tmp_path / "table.csv")["median"])


def test_the_gate_measures_real_binaries(tmp_path):
    selection = ("--workload", "mlp", "--mode", "inference", "--threshold", 7)
    summary = measure("compare", WHEEL, WHEEL, *selection, *QUICK, "--results", tmp_path)
    assert ([row.outputs for row in summary.results], summary.settings.threshold) == ([None, "agree"], 7)
    assert_gate(summary, "differ, bigger, features")
    with pytest.raises(OrtmatrixError, match="exited with 2"):
        measure("compare", WHEEL, "--no-such-option")
