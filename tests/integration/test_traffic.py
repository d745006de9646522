"""Callers, sessions, rates, quotas, soaks and `tune`, on real binaries. Only large differences are judged."""

import json
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from models import classifier, make_model, node, save, tensor
from ortmatrix import read_results
from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import PrerequisiteError, Skipped
from ortmatrix.launch import supervisors
from ortmatrix.launch.launcher import prepare_launch
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.records import Settings
from ortmatrix.system import engine as docker_engine
from ortmatrix.system.quota import make_cgroup, remove_cgroups_of
from ortmatrix.worker.serve import Requests
from support import INFERENCE, QUICK, containers_of, needs, read_runs, run_in, wait_until
from truths import ageing_wheel, write_attention, write_chain

SLEEPS = "__import__('time').sleep(0.03)"
ARENA_SHRINKS = "run.memory.enable_memory_arena_shrinkage"


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    model, inputs = write_chain(tmp_path_factory.mktemp("chain"))
    return "--model", model, "--inputs", inputs


def altered(cli, each):
    return ageing_wheel(INFERENCE, cli.folder / "altered", each)


def test_callers_and_sessions_are_swept_through_both_drivers_and_reach_every_report(cli, chain):
    options = "--set", "callers=1,2", "--set", "sessions=2", "--driver", "python", "--driver", "c"
    done = cli("compare", INFERENCE, *chain, *options, *QUICK, "--json")
    for row in done.json["results"]:
        assert row["traffic"]["requests_per_second"] == pytest.approx(1 / row["seconds_per_step"], rel=0.5)
        assert 0 < row["traffic"]["cores_used"] < 1.2 * row["settings"]["callers"]
        assert row["steady"] and row["traffic"]["driver_seconds"] < row["latency"]["p50"]
    assert [row["outputs"] for row in done.json["results"] if row["settings"]["callers"] == 2] == ["agree"] * 2
    processes = [each for record in read_runs(cli.folder / "results")[0].sets() for each in record.processes]
    assert all(each.serving.native == (each.driver == "c") and not each.waits for each in processes)
    assert "requests/s" in cli("report", "--format", "text").out
    assert "requests_per_second,cores_used" in cli("report", "--format", "csv").out


def test_short_requests_of_several_callers_go_through_c_unless_python_is_named(cli):
    options = "--model", save(cli.folder, classifier()), "--set", "callers=2", *QUICK, "--json"
    assert cli("compare", INFERENCE, *options).row()["driver"] == "c"
    notes = cli("compare", INFERENCE, *options, "--driver", "python").row()["notes"]
    assert any("Python's lock" in note for note in notes)


def test_a_rate_that_cannot_be_held_has_no_latency_fails_the_gate_and_is_drawn(cli, chain):
    options = "--set", "rate=10,60", "--budget", "3", "--fail-on", "slower", "--json"
    done = cli("compare", INFERENCE, altered(cli, SLEEPS), *chain, *options, status=5)
    calm, slow, busy, overloaded = sorted(done.json["results"], key=lambda row: row["settings"]["rate"])
    assert slow["latency"]["p50"] > 0.03 and calm["traffic"]["requests_per_second"] == 10
    assert calm["traffic"]["cores_used"] < 0.3 and not busy["traffic"]["overloaded"]
    assert (overloaded["latency"], overloaded["seconds_per_step"], overloaded["metrics"]["tail"]["value"]) == (
        None,
    ) * 3
    assert overloaded["traffic"]["requests_per_second"] < 34 and "cannot hold 60 requests" in done.json["headline"]
    for record in read_runs(cli.folder / "results")[0].sets():
        assert len({(each.serving.count, each.serving.seconds) for each in record.processes}) == 1  # the same arrivals
    frame = read_results(cli.folder / "results")
    assert (frame["overloaded"].sum(), frame["cores_used"].dtype.kind, frame["capacity"].dtype.kind) == (1, "f", "f")
    tracked = json.loads(cli("report", "--format", "github-action-benchmark").out)
    fast, behind = sorted(each["value"] for each in tracked if each["name"].endswith("rate=60/capacity"))
    assert behind > 30 > fast  # ms for a request
    assert sum("capacity" in each for each in json.loads(cli("report", "--format", "bmf").out).values()) == 4
    for format in ("text", "md", "comment", "csv", "html"):
        cli("report", "--format", format)
    assert "Latency against rate" in (cli.folder / "results" / "index.html").read_text()


def test_two_rows_that_both_fall_behind_pass_no_gate(cli, chain):
    options = "--set", "rate=100000", "--threshold", "500", "--fail-on", "slower,tail", *QUICK, "--json"
    done = cli("compare", INFERENCE, INFERENCE, *chain, *options, status=6)
    assert all("cannot hold" in gate["text"] for gate in done.json["gates"])


def test_answers_that_go_wrong_only_among_several_callers_are_not_steady(cli, chain):
    racy = altered(cli, "outputs[0] += __import__('threading').current_thread().name != 'MainThread'")
    done = cli("compare", racy, *chain, "--set", "callers=1,2", "--fail-on", "differ", *QUICK, "--json", status=5)
    assert [row["steady"] for row in done.json["results"]] == [True, False]


@pytest.mark.parametrize("driver", ["python", "c"])
def test_a_run_option_reaches_each_run(cli, driver):
    shapes = "--shape", "batch=1", "--shape", "length=3000", "--driver", driver
    options = "--model", write_attention(cli.folder, 8), *shapes, "--set", f"{ARENA_SHRINKS}=unset,cpu:0"
    kept, shrunk = cli("compare", INFERENCE, *options, *QUICK, "--json").json["results"]
    assert kept["metrics"]["held"]["value"] > 3e7 > 3 * shrunk["metrics"]["held"]["value"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("callers=10000", "from 1 to 256"),
        ("callers=1.5", "whole number"),
        ("sessions=0", "from 1 to 64"),
        ("rate=0", "requests a second"),
        ("rate=nan", "requests a second"),
        ("cpus=0.001", "from 0.05"),
        ("memory.enable_memory_arena_shrinkage=cpu:0", f"Write {ARENA_SHRINKS}"),
        ("run.session.disable_prepacking=1", "Leave out 'run.'"),
    ],
)
def test_absurd_traffic_is_refused(cli, setting, said):
    assert said in cli("compare", INFERENCE, "--set", setting, status=2).err


def test_training_has_no_requests(cli):
    options = "--workload", "mlp", "--mode", "training", "--set", "callers=2", "--json"
    assert "no requests" in cli("compare", "onnxruntime-training-cpu==1.19.2", *options, status=3).row()["reason"]


def cgroups_of(cli):
    return [link.readlink() for link in Path(cli.env["ORTMATRIX_CACHE"]).glob("scratch/*/*.cgroup") if link.exists()]


@pytest.fixture
def own_cache(cli, tmp_path):
    try:
        make_cgroup(1, tmp_path)
    except OSError:
        needs(False, "a cgroup of its own")
    finally:
        remove_cgroups_of(tmp_path)
    cli.env["ORTMATRIX_CACHE"] = str(tmp_path / "cache")


def test_a_quota_is_real(cli, chain):
    row = cli("compare", INFERENCE, *chain, "--set", "cpus=200m", *QUICK, "--json").row()
    assert row["settings"]["cpus"] == 0.2 and 0.1 < row["traffic"]["cores_used"] < 0.26
    assert row["latency"]["p99"] > 0.05  # the rest of a period


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_soak_leaves_no_process_and_no_cgroup(cli, chain, own_cache, inference_wheel, how):
    arguments = "compare", inference_wheel.library, *chain, "--set", "cpus=1", "--set", "callers=2", *QUICK
    with cli.start(*arguments, "--soak", "1h") as process:
        (cgroup,) = wait_until(lambda: cgroups_of(cli), "it has a cgroup")
        pids = wait_until(lambda: (cgroup / "cgroup.procs").read_text().split()[1:], "it has a worker")
        process.send_signal(how)
        process.communicate()
    wait_until(lambda: not any(psutil.pid_exists(int(pid)) for pid in pids), "the workers have ended")
    if how == signal.SIGKILL:  # the next command tidies up
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text(), "the supervisor has ended")
        cli("inspect", inference_wheel.library)
    assert not cgroup.exists()


def refuse(error):
    def refused(*arguments):
        raise error

    return refused


def test_without_a_cgroup_the_quota_is_a_containers(cli, engine, monkeypatch):
    monkeypatch.setattr(supervisors, "make_cgroup", refuse(PermissionError()))
    launch = replace(prepare_launch(obtain(INFERENCE, "3.11"), "python"), cpus=0.7)
    with workspace(Settings()) as launcher, launcher.spawned(launch) as worker:
        assert worker.ask(Requests.hello, **launch.hello)["version"] == "1.19.2"
        (container,) = engine.containers.list(filters={"label": f"ortmatrix.owner={launcher.scratch.name}"})
        assert (container.attrs["HostConfig"]["CpuQuota"], container.attrs["HostConfig"]["CpuPeriod"]) == (
            70000,
            100000,
        )
    assert not containers_of(engine, cli)


def test_with_neither_the_row_is_skipped_with_the_cure(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisors, "make_cgroup", refuse(PermissionError()))
    monkeypatch.setattr(docker_engine, "empty_image", refuse(PrerequisiteError("it does not answer", "Start Docker.")))
    with pytest.raises(Skipped, match=r"needs a cgroup.*Start Docker.*CPUQuota=50%"):
        supervisors.within_quota(tmp_path, "cpu", 0.5)


def test_a_soak_finds_the_strings_that_a_release_leaks_and_clears_its_successor(cli):
    model = make_model([node("Shape", ["x"], ["y"])], [tensor("x", [20], "O")], [tensor("y", [1], "int64")])
    np.savez(cli.folder / "texts.npz", x=np.array([f"text number {each}" for each in range(20)]))
    options = "--model", save(cli.folder, model), "--inputs", "texts.npz", *QUICK, "--soak", "2", "--fail-on", "growth"
    done = cli("compare", INFERENCE, "1.21.0", *options, "--json")  # the leak is the baseline's
    leaky, mended = done.json["results"]
    assert [row["metrics"]["growth"]["verdict"] for row in (leaky, mended)] == ["worse", "same"]
    assert 1e6 < leaky["metrics"]["growth"]["interval"][0] < leaky["metrics"]["growth"]["value"] < 3e6
    assert "leaks" in done.json["headline"] and done.json["gates"][0]["outcome"] == "pass"
    assert "fail: " in cli("compare", INFERENCE, *options, status=5).out
    for format in ("text", "csv", "bmf", "github-action-benchmark", "html"):
        cli("report", "--format", format)
    assert "Memory through the soak" in (cli.folder / "results" / "index.html").read_text()


def test_a_soak_finds_steps_that_slow_down_and_answers_that_drift(cli, chain):
    aged = altered(cli, "calls > 300 and (__import__('time').sleep(0.01), outputs[0].__iadd__(1))")
    options = *QUICK, "--fail-on", "slower,differ", "--json"
    done = cli("compare", aged, *chain, "--soak", "3", *options, status=5)
    assert [gate["outcome"] for gate in done.json["gates"]] == ["fail", "fail"]
    assert done.row()["soak"]["time_ratio"] > 2 and done.row()["steady"] is False


def test_a_leak_in_python_is_not_hidden_by_the_c_driver_and_a_crash_names_the_soak(cli):
    options = "--model", save(cli.folder, classifier()), *QUICK, "--soak", "2", "--fail-on", "growth"
    leaky = altered(cli, "kept.append(bytearray(1000))")
    for more in ("--set=callers=2", "--driver=c,python"):
        assert "it leaks" in cli("compare", leaky, *options, more, status=5).out
    dying = ageing_wheel(INFERENCE, cli.folder / "dying", "calls > 20000 and __import__('os').abort()")
    assert "in its soak, after" in cli("compare", dying, *options, status=1).out


def test_training_and_the_c_driver_are_soaked_too_and_no_soak_passes_no_gate(cli):
    options = "--workload", "mlp", *QUICK, "--fail-on", "growth", "--json"
    done = cli("compare", "onnxruntime-training-cpu==1.19.2", "--driver", "c", "--soak", "1", *options, status=None)
    assert [row["soak"]["memory"] != "leaks" for row in done.json["results"]] == [True, True]
    assert "add --soak" in cli("compare", INFERENCE, *options, status=6).json["gates"][0]["text"]


def test_tune_keeps_the_limits_leaves_out_wrong_outputs_and_prints_python_that_runs(cli, chain, inference_wheel):
    each = f"outputs[0] += not self._sess_options.enable_cpu_mem_arena; {SLEEPS.replace('0.03', '0.004')}"
    given = "--set", "threads=1", "--set", "callers=1,8", "--set", "sessions=1", "--budget", "1"
    done = cli("tune", altered(cli, each), *chain, *given, "--memory", "1G", "--p99", "2s", "--json")
    tuned = done.json["tuned"]
    assert (tuned["settings"]["callers"], tuned["settings"]["arena"]) == (8, "on") and tuned["gain"] > 1.3
    assert tuned["p99"] < 2 and tuned["peak_bytes"] < 1e9
    assert {each["arena"] for each in done.json["wrong_settings"]} == {"off"}
    run_in(inference_wheel, f"exec({tuned['python']!r}); assert session.get_inputs()", cli.folder)
    cli("report", "--run", done.json["curve_run"])
    assert "the limit of the p99: 2.00 s" in (cli.folder / "results" / "index.html").read_text()


def test_tune_says_when_nothing_meets_the_limits(cli, chain):
    given = "--set", "threads=1", "--set", "callers=1", "--set", "arena=on", "--budget", "0.5"
    done = cli("tune", INFERENCE, *chain, *given, "--memory", "5MB", "--json", status=5)
    assert done.json["tuned"] is None and "peaks at" in done.json["headline"]
    assert "has no unit" in cli("tune", INFERENCE, *chain, "--p99", "100", status=2).err
