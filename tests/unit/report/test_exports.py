"""`report` in each one-file format, the batch that it shows, and the pytest gate."""

import io
import json
from dataclasses import replace

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from ortmatrix.analysis.batch import read_batch
from ortmatrix.errors import InputError
from ortmatrix.records import CellRecord, Machine, RunsOn
from ortmatrix.report.exports.formats import export
from ortmatrix.report.exports.markdown import escape
from ortmatrix.testing import assert_gate, stored
from slower_night import INFERENCE, NIGHT, ROW, TRAINING, slower_row
from synthetic_runs import write_records


@pytest.fixture
def results(tmp_path):
    return NIGHT.write(tmp_path / "results").parent


def shard(number, name, machine, **fields):
    place = Machine(name=machine, cpu="synthetic", cores=2, memory_bytes=1)
    header = {"batch": "night", "shard": name, "shards": ["a", "b", "c", "d"], "machine": place}
    return replace(NIGHT, number=number, header=header, **fields)


def test_csv_has_the_summarys_fields_and_figures(cli, results):
    frame = pd.read_csv(io.StringIO(cli("report", "--format", "csv").out)).set_index(["cell", "mode"])
    line, row = frame.loc[TRAINING, "inference"], slower_row(results)
    assert (line.verdict, line.baseline, line.outputs, line.synthetic) == ("slower", INFERENCE, "agree", True)
    assert [line.seconds_per_step, line.time_ratio] == pytest.approx([row.seconds_per_step, row.time_ratio])
    assert json.loads(line.interval) == pytest.approx([line.interval_low, line.interval_high])
    assert frame.loc[INFERENCE, "training"].status == "unsupported"
    assert line.runtime_bytes > frame.loc[INFERENCE, "inference"].runtime_bytes


@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2", "@x", "\t=1", '=a,"b"\r\n=c'])
def test_csv_keeps_a_formula_as_text(tmp_path, name):
    replace(NIGHT, reference=name).write(tmp_path)
    frame = pd.read_csv(io.StringIO(export(tmp_path, "csv")), dtype=str)
    assert len(frame) == 6 and frame.cell[2] == "'" + name.replace("\r", " ")


@pytest.mark.parametrize(
    "text",
    ["<img src=x>", "a|b", "![x](y)", "*a* _b_ __c__ d_e", "# h", "1. x", "- x", "`<b>`", "a\\", "&amp;", "~~x~~"],
)
def test_markdown_shows_text_as_it_was_typed(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for document in (escape(text), f"| {escape(text)} |\n| --- |"):
        tokens = parser.parse(document)
        (inline,) = [token for token in tokens if token.type == "inline"]
        assert tokens[0].type in ("paragraph_open", "table_open")
        assert [(child.type, child.content) for child in inline.children] == [("text", text)]


def test_markdown_has_the_grid_the_findings_and_the_questions(cli, results):
    cli("report", "--format", "md", "--out", "new/summary.md")
    text = (cli.folder / "new" / "summary.md").read_text()
    assert "Synthetic data" in text and "| training 1.21.0 | 18.0 MB, 0.7" in text
    assert f"**Alert:** {TRAINING} is slower than {INFERENCE}" in text
    assert "cell with a binary. Run `ortmatrix run --build" in text


def test_bmf_counts_in_benchers_units(results):
    exported, row = json.loads(export(results, "bmf")), slower_row(results)
    metrics = [metric for measures in exported.values() for metric in measures.values()]
    assert all(each.get("lower_value", 0) <= each["value"] <= each.get("upper_value", 1e99) for each in metrics)
    assert exported[ROW]["latency"]["value"] == pytest.approx(row.seconds_per_step * 1e9)
    assert exported[ROW]["time-ratio"]["value"] == row.time_ratio


def test_bmf_v1_has_the_same_figures_in_a_list_for_each_benchmark(cli, results):
    exported = cli("report", "--format", "bmf-v1").json
    assert exported == {name: [{"measures": each}] for name, each in json.loads(export(results, "bmf")).items()}
    figures = [
        each for (entry,) in exported.values() for metric in entry["measures"].values() for each in metric.values()
    ]
    assert ROW in exported and {type(each) for each in figures} <= {int, float}


def test_github_action_benchmark_gets_a_list_of_named_values(results):
    entries = json.loads(export(results, "github-action-benchmark"))
    assert all(
        {"name", "unit", "value"} <= set(each) <= {"name", "unit", "value", "range", "extra"} for each in entries
    )
    by_name = {each["name"]: each for each in entries}
    assert len(by_name) == len(entries)
    assert by_name[ROW]["value"] == pytest.approx(slower_row(results).seconds_per_step * 1e3)


def test_a_run_without_times_still_exports_its_sizes(results, caplog):
    replace(NIGHT, number=1, workloads=()).write(results)
    for format in ("csv", "bmf", "github-action-benchmark", "pytest-benchmark"):
        text = export(results, format)
        assert TRAINING in text and "15000000" in text and "mlp" not in text
    assert "Nothing was timed" in caplog.text


def test_a_batch_keeps_the_worst_that_any_shard_found_on_a_target(tmp_path):
    for number, (name, outcome) in enumerate([("a", "differs"), ("b", "runs")], 1):
        run, found = shard(number, name, "left"), {"nehalem": RunsOn(outcome=outcome, how="emulated", reason=name)}
        lines = [it.model_copy(update={"runs_on": found}) if isinstance(it, CellRecord) else it for it in run.lines()]
        write_records(tmp_path / run.id, lines)
    assert {cell.runs_on["nehalem"].outcome for cell in read_batch(tmp_path).summary.cells} == {"differs"}


def test_a_batch_shows_each_shard_once_and_names_the_missing(tmp_path):
    NIGHT.write(tmp_path)
    shard(1, "a", "left", bigger={TRAINING: 3}).write(tmp_path)
    shard(2, "b", "right").write(tmp_path)
    shard(3, "a", "left").write(tmp_path)
    stopped = shard(4, "c", "left", workloads=("cnn",))
    write_records(tmp_path / stopped.id, list(stopped.lines())[:8])
    batch = read_batch(tmp_path)
    states = [(run.header.id[-1], run.header.shard, run.state) for run in batch.runs]
    assert (states, batch.missing) == (
        [("2", "b", "finished"), ("3", "a", "finished"), ("4", "c", "unfinished")],
        ["d"],
    )
    assert len(batch.cells) == 3
    assert {f"{ROW}/left", f"{ROW}/right"} < set(json.loads(export(tmp_path, "bmf")))
    text = export(tmp_path, "md")
    assert "| d | missing |" in text and "Shard c is unfinished" in text and "## Speed on right" in text
    assert [run.header.shard for run in read_batch(tmp_path, "synthetic-0001").runs] == ["a"]
    assert read_batch(tmp_path, "night").missing == ["d"]


def test_what_cannot_be_reported_exits_2_with_the_cure(cli):
    assert "ortmatrix run" in cli("report", status=2).err
    assert not (cli.folder / "results").exists()
    file = NIGHT.write(cli.folder / "results") / "run.jsonl"
    assert "Did you mean 'synthetic-0000'" in cli("report", "--format", "md", "--run", "synthetic-1", status=2).err
    assert "Did you mean 'csv'" in cli("report", "--format", "cvs", status=2).err
    assert "is a folder" in cli("report", "--format", "md", "--out", "results", status=2).err
    file.write_text(file.read_text().replace('"format":1', '"format":99'))
    assert "format 99" in cli("report", "--format", "md", status=2).err


def test_the_gate_fails_on_what_it_is_asked_to(results):
    with pytest.raises(AssertionError, match=f"slower: fail: {TRAINING} on mlp inference"):
        assert_gate(stored(results), "slower")
    assert_gate(stored(results), ["differ", "features"])
    with pytest.raises(InputError, match="Did you mean 'slower'"):
        assert_gate(stored(results), "slow")


@pytest.mark.parametrize(
    ("night", "why"), [(replace(NIGHT, workloads=()), "nothing was measured"), (shard(0, "a", "x"), "shard is missing")]
)
def test_the_gate_never_passes_for_want_of_evidence(tmp_path, night, why):
    with pytest.raises(AssertionError, match=why):
        assert_gate(stored(night.write(tmp_path)), "differ", allow_unchecked=True)


def test_an_older_run_does_not_pass_for_a_damaged_one(tmp_path):
    NIGHT.write(tmp_path)
    (replace(NIGHT, number=1).write(tmp_path) / "run.jsonl").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        stored(tmp_path)
