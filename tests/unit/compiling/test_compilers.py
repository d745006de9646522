"""Cells that are compared get one compiler."""

import pytest


@pytest.mark.parametrize(("baseline", "compiler"), [("", "clang-19"), ("baseline: inference-cpu", "gcc")])
def test_a_cpu_cell_that_is_the_baseline_of_a_vendors_gets_its_compiler(cli, baseline, compiler):
    cli.write("matrix.yaml", f"flavors: inference\nproviders: [cpu, cuda]\n{baseline}")
    assert [cell["build"]["compiler"] for cell in cli("plan", "--build", "--json").json["cells"]] == [compiler, "gcc"]
