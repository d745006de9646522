"""What happens when a compiler refuses a file."""

import json
from pathlib import Path

import pytest

from support import QUICK

pytestmark = pytest.mark.engine


def write_matrix(cli, source, kernel):
    """The first cell does not have the fault unless the source has it for all."""
    (source / "core" / "kernel.h").write_text(kernel)
    build = {"source": {"path": "source"}, "dependencies": "system"}
    cli.write("matrix.yaml", json.dumps({"flavors": ["inference", "training-ops"], "providers": "cpu", "build": build}))


def test_where_only_clang_fails_all_cells_get_gxx(cli, small_source):
    with (small_source / "tools" / "ci_build" / "build.py").open("r+") as script:
        text = script.read()
        script.seek(0)
        script.write(
            f'import os, sys\nos.environ["CXXFLAGS"] = "-DOPS" * ("--enable_training_ops" in sys.argv)\n{text}'
        )
    write_matrix(cli, small_source, "#if defined(__clang__) && defined(OPS)\n#error only for g++\n#endif\n")
    done = cli("build", "--json")
    assert [cell["build"]["compiler"] for cell in done.json["cells"]] == ["gcc", "gcc"]
    assert "core/kernel.h:2:2: error: only for g++. Going on with g++" in done.err
    assert all("compiler identification is GNU" in Path(cell["log"]).read_text() for cell in done.json["cells"][:1])
    later = cli("run", "--workload", "mlp", "--mode", "inference", *QUICK, "--no-dashboard", "--json").json["cells"]
    assert [cell["sha256"] for cell in later] == [cell["sha256"] for cell in done.json["cells"]]


def test_a_fault_that_all_cells_share_is_the_first_file_that_the_next_one_tries(cli, small_source):
    write_matrix(cli, small_source, "#error for every compiler\n")
    done = cli("build", "--json", status=1)
    assert all("error: for every compiler" in cell["reason"] for cell in done.json["cells"])
    assert ["first.cc.o" in Path(cell["log"]).read_text() for cell in done.json["cells"]] == [True, False]
    assert "Going on with g++" not in done.err
