"""Stored runs open, whatever has happened to their neighbours, and stay readable in later releases."""

import json
import shutil
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmatrix.analysis.gates import exit_status, judge
from ortmatrix.analysis.summary import summarize
from ortmatrix.plan.matrix.spelling import GATES
from ortmatrix.records import CellRecord
from ortmatrix.report.findings import findings
from ortmatrix.stats.metrics import GATES as METRIC_GATES
from ortmatrix.store.reader import read_header, read_run
from ortmatrix.store.writer import RunWriter
from support import ROOT, read_runs
from synthetic_runs import Night, write_records

# Written by a release of format 1. Never write it again: it is what users have on their disks.
FORMAT_1 = ROOT / "tests" / "stored" / "format-1"
LINES = (FORMAT_1 / "run.jsonl").read_bytes()

CELL_FIELDS = {"id", "flavor", "provider", "version", "status", "reason", "origin", "size", "providers", "features"}
SIZE_FIELDS = {"runtime_bytes", "library_bytes", "package_bytes", "installed_bytes"}
RESULT_FIELDS = {
    *("cell", "workload", "mode", "provider", "driver", "status", "reason", "seconds_per_step", "samples_per_second"),
    *("peak_memory_bytes", "outputs", "losses", "baseline", "baseline_driver", "time_ratio", "interval", "verdict"),
    "operators",
}


def holds(now, then):
    """Everything that was there still is. New fields may join."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then, rel=1e-6) if isinstance(then, float) else then)


def test_a_run_of_format_1_opens_whole_with_the_same_summary():
    summary = json.loads(summarize(read_run(FORMAT_1)).as_json())
    then = json.loads((FORMAT_1 / "summary.json").read_text())
    # A run stores samples and no ratios, so these are today's estimates.
    for new, old in zip(summary["results"], then["results"], strict=True):
        assert not old["interval"] or old["interval"][0] <= new["time_ratio"] <= old["interval"][1]
        within = 0.05 if old["verdict"] == "slower" else 0.025
        for name in ("time_ratio", "reference_ratio"):
            assert (new[name] or 0) == pytest.approx(old.pop(name) or 0, rel=within)
        for name in ("interval", "noise", "budget_to_settle"):
            assert bool(new[name]) == bool(old.pop(name))
    assert holds(summary, then)
    assert summary["format"] == 1
    assert set(summary["cells"][0]) >= CELL_FIELDS and set(summary["cells"][1]["size"]) >= SIZE_FIELDS
    assert all(set(row) >= RESULT_FIELDS for row in summary["results"])


def test_a_suggested_budget_exceeds_the_time_that_was_really_spent(tmp_path):
    records = [json.loads(line) for line in LINES.splitlines()]
    for record in records:
        record |= {"seconds": 900} if record["kind"] == "comparison" else {}
    (tmp_path / "run.jsonl").write_text("\n".join(json.dumps(each, separators=(",", ":")) for each in records))
    assert min(row.budget_to_settle for row in summarize(read_run(tmp_path)).results if row.budget_to_settle) > 300


def test_exit_statuses_and_which_wins():
    summary = summarize(read_run(FORMAT_1))

    def status(*conditions):
        return exit_status(summary.model_copy(update={"gates": judge(summary, conditions)}))

    unseen = "unchecked", "accuracy", "runs-on", *set(METRIC_GATES) - {"slower"}
    assert [status(gate) for gate in GATES if gate not in unseen] == [5] * 6
    assert [each.text.partition(":")[0] for each in judge(summary, ["slower", "differ", "features"])] == [
        "onnxruntime==1.21.0 on lrn inference",
        "onnxruntime==1.21.0 on pool inference",
        "trains lacks torch_interop",  # the 1.18.0 training wheel really does
    ]
    assert (status(), status("cpu")) == (0, 6)  # that release stored no CPU time
    for row in summary.results:
        row.status = "skipped"
    assert (status(), status("skipped")) == (3, 5)
    summary.cells[0].status = "failed"
    assert status("skipped") == 1


@pytest.mark.parametrize("kind", ["workload", "comparison"])
def test_a_damaged_line_is_a_finding_and_never_a_wrong_figure(tmp_path, kind):
    (tmp_path / "run.jsonl").write_bytes(LINES.replace(b'{"kind":"%s"' % kind.encode(), b"{", 1))
    summary, whole = summarize(read_run(tmp_path)), summarize(read_run(FORMAT_1))
    assert any("1 torn or damaged line" in each.text for each in findings(summary))
    assert not any("--resume" in each.text for each in findings(summary))
    rates = [
        (ours.samples_per_second, theirs.samples_per_second)
        for ours, theirs in zip(summary.results, whole.results, strict=True)
    ]
    assert {ours for ours, theirs in rates if ours != theirs} == {None}


@given(st.integers(LINES.index(b"\n"), len(LINES)))
def test_a_run_cut_off_anywhere_keeps_every_finished_comparison(tmp_path_factory, length):
    folder = tmp_path_factory.mktemp("run")
    (folder / "run.jsonl").write_bytes(LINES[:length])
    whole = [json.loads(line) for line in LINES[: length + 1].split(b"\n")[:-1]]
    finished = [row["cell"] for record in whole if record["kind"] == "comparison" for row in record["rows"]]
    timed = [row for row in summarize(read_run(folder)).results if row.status == "ok"]
    assert sorted(row.cell for row in timed) == sorted(finished)
    assert all(row in summarize(read_run(FORMAT_1)).results for row in timed)


@given(st.integers(LINES.index(b"\n") + 1, len(LINES) - 1), st.binary(min_size=1, max_size=30))
def test_damage_anywhere_after_the_first_line_is_passed_over(tmp_path_factory, at, noise):
    folder = tmp_path_factory.mktemp("run")
    (folder / "run.jsonl").write_bytes(LINES[:at] + noise + LINES[at + len(noise) :])
    assert any(row.status == "ok" for row in summarize(read_run(folder)).results)


@given(st.lists(st.text(min_size=1).filter(lambda text: "://" not in text), unique=True, max_size=5))
def test_any_text_is_read_back_as_written_and_logs_stay_in_their_folder(tmp_path_factory, names):
    with closing(RunWriter.create(tmp_path_factory.mktemp("results"), read_header(FORMAT_1))) as writer:
        for name in (*names, "../../up"):
            writer.append(
                CellRecord(id=name, flavor=None, provider="cpu", version=None, log=writer.save_log(name, name))
            )
    cells = read_run(writer.folder).cells
    assert list(cells) == [*names, "../../up"]
    assert {(writer.folder / cell.log).resolve() for cell in cells.values()} == set((writer.folder / "logs").iterdir())


def test_damaged_and_newer_runs_are_reported_and_the_others_open(cli):
    results = cli.folder / "results"
    for name, content in {
        "torn": LINES[:-9],
        "damaged": b"\0" * 99,
        "newer": LINES.replace(b'"format":1', b'"format":2'),
    }.items():
        (results / name).mkdir(parents=True)
        (results / name / "run.jsonl").write_bytes(content)
    assert [run.folder.name for run in read_runs(results)] == ["torn"]
    done = cli("report", "--format", "csv")
    assert "onnxruntime==1.21.0" in done.out
    for words in (
        "torn or damaged",
        "its first line is not a run",
        "has format 2, and this ortmatrix reads up to format 1",
    ):
        assert words in done.err
    shutil.rmtree(results / "torn")
    assert "format 2" in cli("report", status=2).err


def test_a_row_that_is_cut_off_in_its_extra_time_keeps_every_set(tmp_path):
    *start, closing, end = Night(0, workloads=("mlp",), modes=("inference",), sets=6).lines()
    whole = write_records(tmp_path / "whole", [*start[:-3], closing, *start[-3:], closing, end])
    cut_off = write_records(tmp_path / "cut-off", [*start[:-3], closing, *start[-3:]])
    one, other = (summarize(read_run(folder)).results for folder in (whole, cut_off))
    assert one == other and {len(row.set_seconds) for row in other} == {6}
