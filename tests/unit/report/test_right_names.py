"""A figure stands under the name of what was measured, and a name stays text."""

import shutil
import warnings
from io import BytesIO

import pytest
from matplotlib.figure import Figure

from ortmatrix.analysis.contents.sizes import size_change
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.operators import likely_cause, operator_changes
from ortmatrix.analysis.summary import summarize
from ortmatrix.records import Feature, OperatorProfile
from ortmatrix.report.dashboard.fonts import make_readable
from ortmatrix.report.exports.markdown import escape
from ortmatrix.report.findings.contents import features
from ortmatrix.store.reader import read_run
from support import ROOT

FORMAT_1 = ROOT / "tests" / "stored" / "format-1"


def pair(**figures):
    key = {"workload": "w", "mode": "inference", "provider": "cpu", "driver": "python", "status": "ok"}
    old, new = Result(cell="old", seconds_per_step=1e-3, **key), Result(cell="new", **key, **figures)
    new.set_baseline(old.variant)
    return [old, new]


def test_a_time_does_not_pass_to_a_model_that_took_its_name(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    changed = read_run(folder).workloads["mlp"].model_copy(update={"model_sha256": "0" * 64})
    with (folder / "run.jsonl").open("a") as file:
        file.write(changed.model_dump_json() + "\n")
    before, after = (
        {row.workload for row in summarize(read_run(each)).results if row.seconds_per_step}
        for each in (FORMAT_1, folder)
    )
    assert "mlp" in before and after == before - {"mlp"}


def test_a_shown_step_is_the_baselines_times_the_ratio_whatever_the_machine_did_meanwhile():
    _, row = Summary(cells=[], results=pair(seconds_per_step=1.1e-3, time_ratio=0.99, verdict="same")).results
    assert (row.shown_seconds, row.seconds_per_step) == (pytest.approx(0.99e-3), 1.1e-3)


def test_sizes_say_what_they_leave_out_and_nothing_of_an_unknown_version():
    cell, baseline = [cell for cell in read_run(FORMAT_1).cells.values() if cell.size][:2]
    cell.version, cell.size.provider_bytes = None, {"rocm": 513_000_000}
    said = size_change(cell, baseline).caveats
    assert "rocm (513" in said and "None" not in said


@pytest.mark.parametrize(("noise", "cause"), [(0.01, "Conv"), (1, None)])
def test_only_a_clear_change_of_the_same_sign_is_named_as_the_cause(noise, cause):
    def profile(**seconds):
        return {op: OperatorProfile(seconds=s, nodes=1, cpu_nodes=1, error_seconds=noise) for op, s in seconds.items()}

    found = likely_cause(operator_changes(profile(Relu=1, Conv=6), profile(Relu=4, Conv=5)), True, 2)
    assert (found and found.op) == cause


def test_backticks_in_an_id_stay_text_beside_a_command():
    assert escape("a`b`c failed: run `nox`", ["a`b`c"]) == r"a\`b\`c failed: run `nox`"


def test_a_png_has_no_boxes_for_characters_that_its_font_lacks():
    figure = Figure()
    figure.subplots().set_yticks([0], ["推理"])
    with warnings.catch_warnings(action="ignore"):
        figure.savefig(BytesIO(), format="svg")
    make_readable(figure)
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each box that it draws
        figure.savefig(BytesIO(), format="png")
    assert figure.axes[0].get_yticklabels()[0].get_text() in ("推理", "TuiLi")


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [(False, True, "lacks prepacking"), (True, False, "prepacking"), (None, True, None), (True, None, None)],
)
def test_an_unknown_feature_is_neither_lost_nor_gained(ours, theirs, said):
    baseline = next(each for each in summarize(read_run(FORMAT_1)).cells if each.size and each.size.files)
    cell = baseline.model_copy(deep=True)
    cell.id = "other"
    for side, present in ((cell, ours), (baseline, theirs)):
        side.features["prepacking"] = Feature(present=present, evidence="")
    words = list(features(Summary(cells=[baseline, cell])))
    assert [said in each for each in words] == ([True] if said else [])
