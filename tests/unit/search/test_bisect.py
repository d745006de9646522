"""What `ortmatrix bisect` says, with a stand-in for each comparison."""

import platform
import shlex

import numpy as np
import pytest

from commits import git
from models import classifier, normal, save
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.errors import CutOff
from ortmatrix.records import CellRecord, Divergence, Variant, WorkloadRecord
from ortmatrix.search import candidates, trials
from ortmatrix.system import machine

RELEASES = ["1.19.2", "1.20.0", "1.20.1", "1.21.0"]
CLEAR = {"outputs": "agree", "time_ratio": 1.0, "interval": (0.99, 1.01)}
FAILS = {"status": "failed", "reason": "error while loading"}
MLP = ("--workload", "mlp", "--mode", "inference")


@pytest.fixture
def rows(monkeypatch):
    """Takes a function from a version or commit, and its baseline's, to the fields of its row."""
    monkeypatch.setattr(candidates, "published_versions", lambda *_: RELEASES)

    def stand_in(fields, guessed=()):
        def run(plan, options):
            names = {cell.id: cell.id.rpartition("=")[2] for cell in plan.cells}
            name, first = plan.workloads[0].name, plan.cells[0].id
            results = []
            for cell in names:
                variant = Variant(cell, name, "inference", "cpu", "python", plan.sweep[0])
                results.append(Result.of(variant, **fields(names[cell], names[first])))
                results[-1].set_baseline(variant._replace(cell=first))
            workload = WorkloadRecord(name=name, model="", model_sha256="", inputs_sha256="", guessed_inputs=guessed)
            cells = [CellRecord(id=cell, flavor="inference", provider="cpu", version=None) for cell in names]
            return Summary(cells=cells, results=results, workloads=[workload], settings=plan.settings)

        monkeypatch.setattr(trials, "run", run)

    return stand_in


def only(*broken, fields=FAILS):
    return lambda name, _: fields if name in broken else CLEAR


def test_latest_is_the_newest_release(cli, rows):
    rows(only("1.21.0"))
    assert cli("bisect", "1.19.2", "latest", *MLP).out.startswith("1.21.0 is the first release that fails on mlp")
    assert "the same release, 1.21.0" in cli("bisect", "onnxruntime@Latest", "1.21.0", status=2).err


@pytest.mark.parametrize(
    ("fields", "symptom", "why"),
    [
        (CLEAR | {"interval": (0.9, 1.2), "budget_to_settle": 30}, None, "is inconclusive. `--budget 30`"),
        (CLEAR | {"outputs": None, "outputs_reason": "all NaN"}, None, "outputs were not compared, as all NaN"),
        (CLEAR | {"outputs": None}, "differs", "outputs were not compared"),
        ({"outputs": "agree"}, None, "the time was not compared"),
        ({"status": "skipped", "reason": "it has no code for this GPU"}, "fails", "no code for this GPU"),
        (FAILS, "slower", "error while loading. `--symptom fails`"),
        (CLEAR, "memory", "the memory was not compared"),
        (CLEAR, "bigger", "the size was not compared"),
    ],
)
def test_what_was_not_seen_is_not_called_fine(cli, rows, fields, symptom, why):
    rows(only("1.21.0", fields=fields))
    out = cli("bisect", "1.19.2", "1.21.0", *MLP, *(["--symptom", symptom] if symptom else []), status=6).out
    assert out.startswith("Could not tell") and why in out and "No symptom" not in out


def test_a_time_on_guessed_inputs_clears_nothing(cli, rows):
    rows(only(), guessed=["rate"])
    assert "--inputs" in cli("bisect", "1.19.2", "1.21.0", *MLP, "--json", status=6).json["unchecked"][0]


def test_an_interval_that_rules_out_a_slowdown_is_no_symptom(cli, rows):
    rows(only("1.21.0", fields=CLEAR | {"interval": (0.8, 1.03)}))
    out = cli("bisect", "1.19.2", "1.21.0", *MLP).out
    assert out.startswith("No symptom") and "at most +3.0%" in out


def test_a_symptom_that_shows_only_once_blames_no_release(cli, rows):
    once = [CLEAR | {"outputs": "differ", "divergence": Divergence(output="y", difference=1, detail="by 1")}]
    rows(lambda name, _: once.pop() if once and name == "1.20.0" else CLEAR)
    found = cli("bisect", "1.19.2", "1.20.0", *MLP, "--json", status=6).json
    assert (found["first_bad"], found["markdown"]) == (None, None) and "measured again" in found["unchecked"][0]


def test_a_search_for_a_fix_names_the_release_that_has_it(cli, rows):
    rows(only("1.19.2", "1.20.0"))
    assert "swap the two" in cli("bisect", "1.19.2", "1.21.0", *MLP, status=1).err
    assert cli("bisect", "1.21.0", "1.19.2", *MLP).out.splitlines()[:2] == [
        "1.20.1 is the first release with the fix.",
        "Before the fix, 1.20.0 fails on mlp inference.",
    ]


def test_a_search_for_a_fix_gives_the_subject_of_the_commit_that_has_it(cli, rows):
    (tree := cli.folder / "acme-fork").mkdir()
    git(tree, "init")
    hashes = []
    for subject in ("Break it", "Go on", "Mend it", "Go further"):
        git(tree, "commit", "--allow-empty", "-m", subject)
        hashes.append(git(tree, "rev-parse", "HEAD"))
    rows(only(hashes[0][:12], hashes[1][:12]))
    options = ["--source", tree, "--matrix", cli.write("acme.yaml", "python: '3.11'"), *MLP, "--json"]
    found = cli("bisect", "HEAD", "HEAD~3", *options).json
    assert (found["fix"], found["last_good"], found["subject"]) == (True, hashes[2], "Mend it")
    assert "--source source --matrix matrix.yaml" in found["markdown"] and "acme" not in found["markdown"]


def test_the_rest_of_a_change_is_sought_only_where_there_is_a_range(cli, rows):
    times = {"1.19.2": 1.0, "1.20.0": 1.0, "1.20.1": 1.2, "1.21.0": 1.6}

    def fields(name, baseline):
        ratio = times[name] / times[baseline]
        return CLEAR | {"time_ratio": ratio, "interval": (ratio * 0.99, ratio * 1.01)}

    rows(fields)
    assert "For the rest, bisect 1.19.2 1.20.1." in cli("bisect", "1.19.2", "1.21.0", *MLP).out


def test_a_search_that_is_cut_off_does_not_advise_an_option_that_it_lacks(cli, rows):
    rows(only("1.21.0", fields=FAILS | {"reason": str(CutOff("the engine stopped")), "resumable": True}))
    err = cli("bisect", "1.19.2", "1.21.0", *MLP, status=1).err
    assert "the engine stopped. The same command" in err and "--resume" not in err


def test_the_block_for_a_bug_report_has_the_platform_and_no_private_path(cli, rows):
    (private := cli.folder / "Acme labs" / "new acme work").mkdir(parents=True)
    model, inputs, library = save(private, classifier(), "acme.onnx"), private / "acme.npz", private / "libacme.so"
    np.savez(inputs, x=normal(4, 8))
    library.touch()
    reason = (
        f"Load model from {model} failed: no '{private}/acme.bin' for libacme.so (/srv/acme/cache), nor acme/w.bin."
    )
    rows(only("1.20.0", fields=FAILS | {"reason": reason}))
    options = ["--model", model, f"--inputs={inputs}", "--custom-ops", library, "--results", private, "--budget", "3"]
    options += ["--set", f"session.optimized_model_filepath={private}/out", "--workload", "acme", "--mode", "inference"]
    found = cli("bisect", "1.19.2", "1.20.0", *options, "--json").json
    block = found["markdown"]
    assert "acme" not in block.lower() and str(cli.folder) not in block
    assert "Load model from model.onnx failed: no 'PATH' for custom-ops-1.so (PATH), nor PATH." in block
    assert block.endswith(
        "bisect 1.19.2 1.20.0 --symptom fails --model model.onnx --inputs inputs.npz --custom-ops custom-ops-1.so "
        "--set session.optimized_model_filepath=PATH --budget 3 --mode inference"
    )
    for fact in (platform.machine(), machine.cpu_name(), "OS Version: ", "Python: 3.11", "Execution Provider: cpu"):
        assert fact in block
    assert str(model) in shlex.split(found["command"])
