"""Runs shards as Slurm jobs through submitit, and waits for them."""

import importlib.util
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ortmatrix.errors import InputError, PrerequisiteError, suggest
from ortmatrix.fleet.shards import HARDWARE, Shard
from ortmatrix.system.progress import say, tick, warn
from ortmatrix.system.secrets import with_credentials
from ortmatrix.system.tools import ToolError, run_tool

DEFAULT_MINUTES = 240
LONGEST_PAUSE_SECONDS = 30
UNANSWERED_POLLS = 20  # a controller that restarts is back by then
FORGOTTEN = "ENDED"  # Slurm drops a job from its queue some minutes after its end
REFUSED = "REFUSED"
ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
    *("TIMEOUT", FORGOTTEN, REFUSED),
}

SbatchOptions = Mapping[str, Mapping[str, str | bool]]  # by hardware


@dataclass
class SlurmJob:
    shard: str
    id: str | None = None
    state: str = "PENDING"
    log: Path | None = None
    refusal: str | None = None


def require_slurm() -> None:
    if importlib.util.find_spec("submitit") is None:
        raise PrerequisiteError("submitit is not installed", "Install ortmatrix's `slurm` extra: pip install submitit")
    for tool in ("sbatch", "srun", "squeue", "scancel"):
        if not shutil.which(tool):
            cure = "Run this on a login node of the cluster, or load its Slurm module."
            raise PrerequisiteError(f"Slurm's {tool} is not on the PATH", cure)


def parse_sbatch_options(typed: Sequence[str]) -> SbatchOptions:
    """Each is [HARDWARE:]NAME[=VALUE]. One that names its hardware wins over one that does not."""
    options: dict[str, dict[str, str | bool]] = {kind: {} for kind in ("", *HARDWARE)}
    for text in typed:
        found = re.fullmatch(r"(?:(\w+):)?(?:--)?([a-z][a-z_-]*)(?:=([^\x00-\x1f]+))?", text)
        if not found:
            raise InputError(f"--sbatch: cannot read '{text}'", "Write it like time=90 or nvidia:partition=gpu.")
        kind, name, value = found[1] or "", found[2].replace("-", "_"), found[3]
        if kind not in options:
            raise InputError(f"--sbatch: unknown hardware '{kind}'", suggest(kind, HARDWARE))
        options[kind][name] = with_credentials(value) if value else True
    return {kind: options[""] | options[kind] for kind in HARDWARE}


def run_jobs(shards: list[Shard], work: Callable[[Shard], None], options: SbatchOptions, logs: Path) -> list[SlurmJob]:
    """Calls `work` on a node for each shard. Whatever stops this command also cancels its jobs."""
    jobs: list[SlurmJob] = []
    try:
        for shard in shards:
            jobs.append(_submit(shard, work, options[shard.hardware], logs))
        _wait(jobs)
    finally:
        if unfinished := [str(job.id) for job in jobs if job.state not in ENDED]:
            with suppress(ToolError):
                run_tool(["scancel", *unfinished], "cancel the jobs")
        for job in jobs:  # the plan that was handed over may hold a URL with credentials
            (logs / f"{job.id}_submitted.pkl").unlink(missing_ok=True)
    return jobs


def _submit(shard: Shard, work: Callable[[Shard], None], options: Mapping[str, str | bool], logs: Path) -> SlurmJob:
    import submitit
    from submitit.core.utils import FailedJobError

    asks_for_gpus = any(name.startswith(("gres", "gpus")) for name in options)
    executor = submitit.SlurmExecutor(folder=logs)
    executor.update_parameters(
        job_name=f"ortmatrix-{shard.name}",
        time=DEFAULT_MINUTES,
        ntasks_per_node=1,
        cpus_per_task=max(int(dict(each)["threads"]) for each in shard.plan.sweep) + 1,  # one for the harness
        gpus_per_node=None if shard.hardware == "cpu" or asks_for_gpus else 1,
        stderr_to_stdout=True,
        use_srun=False,  # from 22.05, srun does not inherit the job's cores
        additional_parameters=dict(options),
    )
    try:
        submitted = executor.submit(work, shard)
    except FailedJobError as error:
        warn(f"{shard.name}: Slurm refused the job")
        return SlurmJob(shard.name, state=REFUSED, refusal=" ".join(str(error).split()))
    say(f"{shard.name}: submitted as job {submitted.job_id}")
    return SlurmJob(shard.name, submitted.job_id, log=submitted.paths.stdout)


def _wait(jobs: list[SlurmJob]) -> None:
    started = time.monotonic()
    while waiting := [job for job in jobs if job.state not in ENDED]:
        time.sleep(min(1 + (time.monotonic() - started) / 20, LONGEST_PAUSE_SECONDS))
        states = _states()
        for job in waiting:
            job.state, _, reason = states.get(str(job.id), FORGOTTEN).partition(" ")
            if job.state in ENDED:
                say(f"{job.shard}: {job.state.lower()}")
            elif job is waiting[0]:
                why = f" ({reason})" if reason != "None" else ""
                tick(f"{len(waiting)} of {len(jobs)} jobs left; {job.shard} is {job.state.lower()}{why}")


def _states() -> dict[str, str]:
    """submitit asks sacct, and so would wait for ever for a killed job on a cluster without accounting."""
    command = ["squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%i %T %r"]
    for _ in range(UNANSWERED_POLLS):
        try:
            return dict(line.split(" ", 1) for line in run_tool(command, "ask Slurm about the jobs").splitlines())
        except ToolError as error:
            warn(str(error))
            time.sleep(LONGEST_PAUSE_SECONDS)
    raise PrerequisiteError("Slurm does not answer", "When it is back, `ortmatrix report` shows what the jobs stored.")
