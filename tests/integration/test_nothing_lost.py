"""The cache, written files and cores, under faults."""

import json
import os
import resource
import subprocess
import sys
from contextlib import ExitStack

import pytest

from ortmatrix.errors import PrerequisiteError
from ortmatrix.system.cache import cached
from ortmatrix.system.cores import claim_cores
from support import INFERENCE, QUICK, ROOT

STORED = ("--results", ROOT / "tests" / "stored")
FILES = {"a": b"first", "inner/b": b"second"}


def make(folder):
    (folder / "inner").mkdir()
    for name, data in FILES.items():
        (folder / name).write_bytes(data)


@pytest.mark.parametrize("name", [*FILES, ".ortmatrix-contents", ".ortmatrix-entry"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:2])])
def test_a_damaged_entry_is_made_again_and_a_sound_one_is_not(tmp_path, name, damage):
    damage(cached("things", str(tmp_path), "a thing", make) / name)
    folder = cached("things", str(tmp_path), "a thing", make)
    assert {name: (folder / name).read_bytes() for name in FILES} == FILES
    assert cached("things", str(tmp_path), "a thing", lambda _: pytest.fail("it was made a third time")) == folder


def test_a_cache_that_cannot_be_written_names_its_variable(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(PrerequisiteError, match=r"cannot write to the cache.*ORTMATRIX_CACHE"):
        cached("things", "key", "a thing", make)


def test_a_report_that_does_not_fit_leaves_the_old_one(tmp_path):
    (tmp_path / "report.md").write_text("the old one")
    command = ["report", "--results", ROOT / "tests" / "stored", "--format", "md", "--out", "report.md"]
    done = subprocess.run(
        [sys.executable, "-B", "-m", "ortmatrix", *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert done.returncode and "too large" in done.stderr and "Traceback" not in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.md": "the old one"}


@pytest.mark.parametrize(
    "command", [("report", *STORED, "--format", "bmf"), ("plan", "--json"), ("init",), ("--help",)]
)
def test_output_that_cannot_be_written_is_a_failure(cli, command):
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output: No space left" in cli(*command, stdout=full, status=1).err


def test_a_closed_output_is_a_failure_and_a_closed_pipe_is_not(cli):
    assert "cannot write to standard output" in cli("--version", preexec_fn=lambda: os.close(1), status=1).err
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert cli("--version", stdout=pipe).err == ""


def test_a_report_to_standard_output_by_name_keeps_what_was_there(cli):
    with cli.write("log", "earlier\n").open("a") as log:
        cli("report", *STORED, "--format", "csv", "--out", "/dev/stdout", stdout=log)
    first, header, *rows = (cli.folder / "log").read_text().splitlines()
    assert first == "earlier" and "cell" in header and rows


def test_names_in_any_script_work_in_the_c_locale(cli, inference_wheel):
    cli.env |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    (cli.folder / "größe.so").symlink_to(inference_wheel.library)
    cells = [{"id": "基线", "binary": INFERENCE}, {"binary": "größe.so"}]
    cli.write("mätrix.yaml", json.dumps({"flavors": [], "include": cells, "workloads": "mlp", "modes": "inference"}))
    done = cli("run", "--matrix", "mätrix.yaml", "--results", "résultats", *QUICK, "--json")
    assert {row["cell"] for row in done.rows(status="ok")} == {"基线", "größe.so"}
    assert "größe.so" in (cli.folder / "résultats" / "index.html").read_text()


def test_two_runs_get_different_cores_or_know_that_they_do_not():
    cores = [9001, 9002]  # none that a real run could hold
    with ExitStack() as first, ExitStack() as second, ExitStack() as third:
        claims = [claim_cores(cores, 1, stack) for stack in (first, second, third)]
    assert claims == [([9001], True), ([9002], True), ([9001], False)]
    with ExitStack() as later:
        assert claim_cores(cores, 2, later) == (cores, True)
