"""`ortmatrix slurm` on a real Slurm of one node, which these tests start on loopback."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import INFERENCE, QUICK, needs

MATRIX = (
    f"{{flavors: inference, providers: [cpu, cuda], workloads: [mlp, cnn], modes: inference, reference: {INFERENCE}}}"
)
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
KillWait=5
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.2)
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def slurm():
    """Calls one of Slurm's commands."""
    daemons = {
        name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in ("munged", "slurmctld", "slurmd")
    }
    needs(all(daemons.values()) and shutil.which("sbatch") and os.geteuid() == 0, "Slurm, and root to start it")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for the sockets
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(ports=free_ports(2), user=getpass.getuser(), folder=folder)
        )
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        folder.chmod(0o755)
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(name, *arguments):
            # Slurm listens on the address of its host's name, so it gets a host name of its own.
            as_localhost = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
            daemon = stack.enter_context(subprocess.Popen([*as_localhost, daemons[name], *arguments]))
            stack.callback(daemon.terminate)

        def call(*command):
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_for(lambda: call("sinfo", "--noheader", "--format=%T") == "idle")
        yield call
        call("scancel", "--partition=main")
        wait_for(lambda: not call("squeue", "--noheader"))


def outcomes(finished):
    return {job["shard"]: (job["state"], job["outcome"]) for job in finished["jobs"]}


def test_shards_run_as_jobs_and_a_refused_one_stops_nothing(cli, slurm):
    cli.write("matrix.yaml", MATRIX)

    finished = cli("slurm", *QUICK, "--json", "--sbatch", "time=10", status=1).json  # this cluster has no GPU

    assert outcomes(finished) == {
        "cpu-mlp": ("COMPLETED", "measured"),
        "cpu-cnn": ("COMPLETED", "measured"),
        "nvidia-mlp": ("REFUSED", "failed"),
        "nvidia-cnn": ("REFUSED", "failed"),
    }
    assert "TimeLimit=00:10:00" in slurm("scontrol", "show", "job", finished["jobs"][0]["id"])
    assert "gres" in finished["jobs"][2]["refusal"].lower()
    run, row = finished["shards"]["cpu-cnn"]["run"], finished["shards"]["cpu-cnn"]["results"][0]
    assert (run["machine"]["name"], run["batch"], len(run["shards"])) == ("slurm-cpu", finished["batch"], 4)
    assert row["workload"] == "cnn" and row["reference_ratio"] > 0
    assert "nvidia-mlp" in (cli.folder / "results" / "index.html").read_text()
    assert not list(cli.folder.rglob("*_submitted.pkl"))


def test_a_killed_job_shows_as_failed_and_resume_repeats_only_that(cli, slurm):
    cli.write("matrix.yaml", MATRIX)
    command = ("slurm", *QUICK, "--json", "--provider=cpu", "--batch=tonight")

    with cli.start(*command, "--sbatch=hold") as process:
        jobs = wait_for(
            lambda: len(ids := slurm("squeue", "--noheader", "--format=%i", "--sort=i").split()) == 2 and ids
        )
        slurm("scancel", jobs[0])
        slurm("scontrol", "release", jobs[1])
        out, _ = process.communicate()

    assert process.returncode == 1
    assert outcomes(json.loads(out)) == {"cpu-mlp": ("CANCELLED", "failed"), "cpu-cnn": ("COMPLETED", "measured")}
    resumed = cli(*command, "--resume").json
    assert outcomes(resumed) == {"cpu-mlp": ("COMPLETED", "measured")}
    assert set(resumed["shards"]) == {"cpu-mlp", "cpu-cnn"}


def test_a_job_that_fails_names_its_log(cli, slurm):
    cli.write("model.onnx", "not a model")

    finished = cli("slurm", "--provider=cpu", "--model=model.onnx", status=1)

    (log,) = cli.folder.glob("results/.slurm/*/*.out")
    assert str(log) in finished.out and "failed" in finished.out
    assert "ortmatrix: " in log.read_text() and "model.onnx" in log.read_text()


def test_an_interrupt_cancels_the_jobs(cli, slurm):
    with cli.start("slurm", "--provider=cpu", "--workload=mlp", "--budget=600") as process:
        wait_for(lambda: list(cli.folder.glob("results/*/run.jsonl")))
        process.send_signal(signal.SIGINT)
        process.communicate()

    assert process.returncode == 130
    wait_for(lambda: not slurm("squeue", "--noheader"))


def test_without_slurm_the_cure_is_named(cli):
    cli.env["PATH"] = str(cli.folder)

    assert "sbatch is not on the PATH" in cli("slurm", status=4).err


def test_without_submitit_the_cure_is_named(cli):
    cli.write("sitecustomize.py", "import sys; sys.modules['submitit'] = None")
    cli.env["PYTHONPATH"] = str(cli.folder)

    assert "`slurm` extra" in cli("slurm", status=4).err
