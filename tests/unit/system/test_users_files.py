"""A write destroys no file of the user's, and follows no link to somewhere else."""

import os

import pytest
import typer.main

from ortmatrix.cli import HOW_TO_GO_ON
from ortmatrix.cli.app import app
from ortmatrix.compiling.bundle import export_build
from ortmatrix.errors import InputError, Skipped
from ortmatrix.pipeline.shipping import LIBRARY, deliver
from ortmatrix.report.dashboard.site import open_site
from ortmatrix.store.merge import merge
from ortmatrix.store.reader import read_headers
from ortmatrix.system.private_paths import without_private_paths
from support import ROOT

STORED = ROOT / "tests" / "stored"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def new(tmp_path):
    (tmp_path / "new").write_text("new")
    return dict.fromkeys([LIBRARY, "include/api.h", "model.ort"], tmp_path / "new")


@pytest.fixture
def out(tmp_path):
    """With a chain of links, as a release has it."""
    (out := tmp_path / "out").mkdir()
    (out / f"{LIBRARY}.1.21.0").write_text("old")
    (out / f"{LIBRARY}.1").symlink_to(f"{LIBRARY}.1.21.0")
    (out / LIBRARY).symlink_to(f"{LIBRARY}.1")
    return out


def test_a_shipment_replaces_a_chain_of_links_and_then_an_earlier_shipment(new, out):
    deliver(new, "1.21.0", "", out)
    assert [(out / f"{LIBRARY}{end}").read_text() for end in ("", ".1", ".1.21.0")] == ["new"] * 3
    new[LIBRARY].write_text("newer")
    deliver(new, "1.22.0", "", out)
    assert set(os.listdir(out)) == {LIBRARY, f"{LIBRARY}.1", f"{LIBRARY}.1.22.0", "include", "model.ort", "matrix.yaml"}
    assert (out / f"{LIBRARY}.1").read_text() == (out / "model.ort").read_text() == "newer"


def test_a_shipment_takes_away_only_the_archive_that_an_earlier_one_wrote(new, out):
    static = {"libonnxruntime.pc": new[LIBRARY]}
    deliver(static, "1.21.0", "link: static", out)
    deliver(new, "1.21.0", "", out)
    assert not (out / "libonnxruntime.pc").exists()
    (out / "libonnxruntime.pc").write_text("mine")
    deliver(new, "1.21.0", "", out)
    with pytest.raises(InputError, match="which it did not write"):
        deliver(static, "1.21.0", "link: static", out)
    assert (out / "libonnxruntime.pc").read_text() == "mine"


def test_a_shipment_that_breaks_off_leaves_the_old_one(new, out):
    before = contents(out)
    with pytest.raises(FileNotFoundError):
        deliver(new | {"last.ort": out / "missing"}, "1.21.0", "", out)
    assert contents(out) == before


@pytest.mark.parametrize("name", ["matrix.yaml", "model.ort", "include"])
def test_a_shipment_replaces_no_file_of_the_users(new, out, name):
    (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match=name):
        deliver(new, "1.21.0", "", out)
    assert contents(out) == before


def test_a_shipment_does_not_go_through_a_linked_folder(new, out, tmp_path):
    (tmp_path / "headers").mkdir()
    (out / "include").symlink_to(tmp_path / "headers")
    with pytest.raises(InputError, match="include is a link"):
        deliver(new, "1.21.0", "", out)
    assert not os.listdir(tmp_path / "headers") and (out / LIBRARY).read_text() == "old"


def draw(out):
    with open_site(out) as site:
        site.write("history.html", "history")
        site.write_first_page("<title>Overview · ortmatrix</title>")


@pytest.mark.parametrize("write", [draw, lambda out: export_build("cell", None, Skipped("no compiler"), out)])
def test_a_link_in_the_place_of_a_written_file_is_not_followed(tmp_path, write):
    (out := tmp_path / "out").mkdir()
    write(out)
    (mine := tmp_path / "mine").write_text("<title>a copy of ortmatrix</title>")
    written = contents(out)
    for name in (name for name in written if not name.endswith(".lock")):
        (out / name).unlink()
        (out / name).symlink_to(mine)
    write(out)
    assert mine.read_text() == "<title>a copy of ortmatrix</title>" and contents(out) == written


@pytest.mark.parametrize("name", ["index.html", "dashboard/history.html"])
def test_the_dashboard_does_not_replace_the_users_own_site(cli, name):
    (cli.folder / "dashboard").mkdir()
    cli.write(name, "mine")
    assert "which ortmatrix did not write" in cli("report", "--results", STORED, "--out", ".", status=2).err
    assert contents(cli.folder) == {name: "mine"}


def test_a_report_goes_through_the_link_that_the_user_names(cli):
    (cli.folder / "link.csv").symlink_to(real := cli.write("real.csv", "old"))
    cli("report", "--results", STORED, "--format", "csv", "--out", "link.csv")
    assert (cli.folder / "link.csv").is_symlink() and "cell" in real.read_text()


def test_a_merge_does_not_go_through_a_link_with_the_runs_name(tmp_path):
    ((_, header),) = read_headers(STORED)
    for name in ("results", "mine"):
        (tmp_path / name).mkdir()
    (tmp_path / "results" / header.id).symlink_to(tmp_path / "mine")
    assert merge([STORED], tmp_path / "results").added == [header.id] and not os.listdir(tmp_path / "mine")


def test_only_whole_folders_are_taken_out_of_a_log(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("ORTMATRIX_CACHE", "/home/me/cache")
    monkeypatch.chdir(tmp_path)
    log = f"cc -I/home/me/a '/home/me/cache/b' file:///home/me {tmp_path}/c /home/meg /mnt/home/me in /home/me."
    assert without_private_paths(log) == "cc -I~/a '$ORTMATRIX_CACHE/b' file://~ ./c /home/meg /mnt/home/me in ~."


def test_an_interruption_advises_resume_for_the_commands_that_have_it():
    commands = typer.main.get_command(app).commands
    have_it = {name for name, command in commands.items() if any("--resume" in each.opts for each in command.params)}
    assert {name for name, way in HOW_TO_GO_ON.items() if "--resume" in way} == have_it
    assert set(HOW_TO_GO_ON) <= set(commands)
