"""The command that measures on a cluster: slurm."""

import functools
import json
import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import (
    complain,
    end_progress,
    page,
    show,
    show_json,
    show_lines,
    show_progress,
    show_table,
    tell,
)
from ortmatrix.cli.measuring import run_options, show_gates, update_dashboard
from ortmatrix.cli.options import (
    Bundle,
    Common,
    FromMatrix,
    Hardware,
    Measuring,
    Storing,
    hardware_kinds,
    plan_options,
)
from ortmatrix.errors import Exit, InputError, OrtmatrixError
from ortmatrix.fleet.shards import Shard, job_name, shards_of
from ortmatrix.plan.plan import plan_matrix
from ortmatrix.records import FORMAT
from ortmatrix.report.tables.table import Table

if TYPE_CHECKING:
    from ortmatrix.analysis.result import Summary
    from ortmatrix.fleet.slurm import SlurmJob
    from ortmatrix.pipeline.run import RunOptions

Sbatch = Annotated[
    list[str] | None,
    typer.Option(metavar="[HARDWARE:]NAME=VALUE", help="An option of sbatch, like nvidia:partition=gpu. Repeatable."),
]
OUTCOMES = {
    Exit.BAD_INPUT: "needs --inputs",
    Exit.FAILED: "failed",
    Exit.GATE: "met --fail-on",
    Exit.UNCHECKED: "unchecked",
    Exit.DONE: "measured",
    Exit.NOTHING_MEASURED: "not timed",
}  # the first that any shard earns is the command's exit status


@with_option_groups()
def slurm(
    ctx: typer.Context,
    source: FromMatrix,
    common: Common,
    measuring: Measuring,
    storing: Storing,
    hardware: Hardware = None,
    sbatch: Sbatch = None,
    bundle: Bundle = None,
) -> None:
    """Run the matrix on a Slurm cluster. Each shard is a job, and the report waits for them all."""
    shards = shards_of(plan_matrix(plan_options(common, measuring, source)), hardware_kinds(hardware))
    from ortmatrix.analysis.gates import exit_status
    from ortmatrix.fleet.slurm import parse_sbatch_options, require_slurm, run_jobs
    from ortmatrix.store.writer import check_writable, new_run_id

    sbatch_options = parse_sbatch_options(sbatch or [])
    if storing.resume and not storing.batch:
        raise InputError("--resume does not say which batch", "Add the --batch that the first command printed.")
    require_slurm()
    check_writable(common.results)
    batch = storing.batch or new_run_id()
    tell(f"Batch {batch}")
    options = replace(
        run_options(ctx, common, storing), bundle=bundle, batch=batch, shards=[each.name for each in shards]
    )
    earlier = _summaries(common.results, batch)
    done = {name for name, summary in earlier.items() if storing.resume and summary.finished}
    jobs = run_jobs(
        [shard for shard in shards if shard.name not in done],
        functools.partial(_measure_on_node, options),
        sbatch_options,
        common.results / ".slurm" / job_name(batch),
    )
    summaries = _summaries(common.results, batch)
    statuses = {
        shard.name: exit_status(summary) if (summary := summaries.get(shard.name)) and summary.finished else Exit.FAILED
        for shard in shards
    }
    # An earlier run under the same batch name must not pass for a job that stored nothing.
    statuses |= {job.shard: Exit.FAILED for job in jobs if summaries.get(job.shard) == earlier.get(job.shard)}
    _show_jobs(batch, jobs, statuses, summaries, common)
    if summaries:
        tell(update_dashboard(common.results))
    raise typer.Exit(next(status for status in OUTCOMES if status in statuses.values()))


def _measure_on_node(options: "RunOptions", shard: Shard) -> None:
    from ortmatrix.pipeline.run import run

    # submitit ignores SIGTERM, and the SIGKILL that follows would leave containers behind.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(Exit.INTERRUPTED))
    pool = f"{options.machine or 'slurm'}-{shard.hardware}"
    with show_progress():
        try:
            run(shard.plan, replace(options, shard=shard.name, machine=pool, untimed_cells=shard.untimed_cells))
        except OrtmatrixError as error:
            complain(str(error))
            sys.exit(error.exit_status)


def _summaries(results: Path, batch: str) -> dict[str, "Summary"]:
    """The batch's newest run of each shard."""
    from ortmatrix.analysis.summary import summarize
    from ortmatrix.report.headline import concluded
    from ortmatrix.store.reader import read_headers, read_run

    folders = {header.shard: folder for folder, header in read_headers(results) if header.batch == batch}
    return {shard: concluded(summarize(read_run(folder))) for shard, folder in folders.items() if shard}


def _show_jobs(
    batch: str, jobs: list["SlurmJob"], statuses: dict[str, Exit], summaries: dict[str, "Summary"], common: Common
) -> None:
    from ortmatrix.report.findings import findings
    from ortmatrix.report.sections import Report
    from ortmatrix.report.terminal import everything, one_screen

    end_progress()
    if common.json:
        described = [
            asdict(job) | {"log": job.log and str(job.log), "outcome": OUTCOMES[statuses[job.shard]]} for job in jobs
        ]
        shown = {shard: json.loads(summary.as_json()) for shard, summary in summaries.items()}
        show_json({"format": FORMAT, "batch": batch, "jobs": described, "shards": shown})
    else:
        for shard, summary in summaries.items():
            show(f"\n{shard}", "bold")
            show_lines(
                everything(Report(summary, findings(summary)), page())
                if common.verbose
                else one_screen(summary, page())
            )
            show_lines(page().sentence(summary.headline))
        rows = [[job.shard, job.id or "", job.state.lower(), OUTCOMES[statuses[job.shard]]] for job in jobs]
        notes = [f"{job.shard}: {job.refusal or job.log}" for job in jobs if statuses[job.shard] != Exit.DONE]
        show_table(Table(f"Jobs of {batch}", ["shard", "job", "state in Slurm", "outcome"], rows, notes=notes))
    for shard, summary in summaries.items():
        show_gates(summary, f"{shard}: ")
