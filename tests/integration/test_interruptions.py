"""The harness is killed at 50 seeded moments. CI runs three of them, and `nox -s thorough` the rest."""

import json
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from ortmatrix.analysis.summary import summarize
from ortmatrix.system.cache import cache_root
from support import INFERENCE, containers_of, read_runs, wait_until

pytestmark = pytest.mark.engine
RUN = ("run", "--build", "--budget", "0.2", "--json", "-v")
SIGNALS = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
# What is printed when a phase begins, or before, and for about how many seconds it lasts.
PHASES = {
    "downloading": ("Downloading onnxruntime", 1.0),
    "installing": ("Installing", 1.0),
    "building": ("Compiling", 1.5),
    "measuring": ("Compiling", 4.0),
    "writing": ("Samples and logs", 0.5),
}
IN_CI = {6, 12, 23}


def moments():
    for seed in range(50):
        phase, sent = list(PHASES)[seed % 5], SIGNALS[seed % 3]
        delay = random.Random(seed).uniform(0, PHASES[phase][1])
        yield pytest.param(
            phase, sent, delay, id=f"{seed}-{phase}-{sent.name}", marks=() if seed in IN_CI else pytest.mark.slow
        )


def survivors(cache):
    """Workers, supervisors and tools all work in the cache or name it."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(str(cache) in text for text in (process.cwd(), *process.cmdline())):
                found.append(process)
    return found


def timed_rows(results):
    return [row for run in read_runs(results) for row in summarize(run).results if row.status == "ok"]


@pytest.mark.parametrize(("phase", "sent", "delay"), list(moments()))
def test_a_killed_run_loses_nothing_leaves_nothing_and_resumes(cli, stand_in_source, engine, phase, sent, delay):
    cache, results = cli.folder / "cache", cli.folder / "results"
    cli.env |= {"ORTMATRIX_CACHE": str(cache), "UV_CACHE_DIR": str(cache_root() / "uv-of-tests")}
    build = {"source": {"path": "source"}, "dependencies": "system", "flags": ["--take_seconds", "1"]}
    cells = [{"id": "wheel", "binary": INFERENCE}, {"id": "built", "flavor": "inference", "build": build}]
    matrix = {"flavors": [], "include": cells, "workloads": ["mlp", "cnn"], "modes": "inference", "drivers": "c"}
    cli.write("matrix.yaml", json.dumps(matrix))

    with (cli.folder / "out").open("w") as out, cli.start(*RUN, stdout=out) as process:
        assert any(PHASES[phase][0] in line for line in process.stderr)
        if phase == "measuring":
            wait_until(lambda: any(run.plan for run in read_runs(results)), "the rows are planned")
        time.sleep(delay)
        finished = timed_rows(results)
        process.send_signal(sent)
        assert "Traceback" not in process.stderr.read()
    ended = [run.finished for run in read_runs(results)] == [True]
    assert process.returncode == (-sent if sent == signal.SIGKILL else 130) or (
        ended and process.returncode in (0, -sent)
    )
    if sent != signal.SIGKILL:
        assert containers_of(engine, cli) == []
    wait_until(lambda: not survivors(cache), "every process has gone", seconds=20)
    assert all(row in timed_rows(results) for row in finished)

    done = cli(*RUN, "--resume")
    assert [row["status"] for row in done.rows()] == ["ok"] * 4
    runs = list(read_runs(results))
    assert len(runs) == 1 + ended and all(row in timed_rows(results) for row in finished)
    assert set(Counter(row.variant for each in runs[-1].comparisons for row in each.rows).values()) == {1}
    wait_until(lambda: not containers_of(engine, cli), "every container has gone", seconds=20)
    assert list(cache.glob("*/*.partial-*")) == list(cache.glob("scratch/*/")) == []
    shutil.rmtree(cache)
