"""The commands that run binaries: run, compare and inspect."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import STYLES, complain, end_progress, show, show_findings, show_json, show_table, tell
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
from ortmatrix.errors import Exit, InputError
from ortmatrix.fleet.shards import find_shard, shards_of
from ortmatrix.plan.plan import plan_binaries, plan_matrix
from ortmatrix.report.tables.table import Table, state

if TYPE_CHECKING:
    from ortmatrix.analysis.result import Summary
    from ortmatrix.pipeline.run import RunOptions

Binaries = Annotated[
    list[str],
    typer.Argument(
        metavar="BIN...",
        help="Pip requirements, wheels, libraries, archives, URLs with #sha256=, virtual environments or docker://IMAGE.",
    ),
]


@with_option_groups()
def run(
    ctx: typer.Context,
    source: FromMatrix,
    common: Common,
    measuring: Measuring,
    storing: Storing,
    bundle: Bundle = None,
    shard: Annotated[str | None, typer.Option(metavar="NAME", help="Only this shard of `plan --hardware`.")] = None,
    hardware: Hardware = None,
    dashboard: Annotated[bool, typer.Option(help="Write index.html into the results folder.")] = True,
) -> None:
    """Get each cell's binary, inspect it, measure it, store the run and print the tables."""
    plan = plan_matrix(plan_options(common, measuring, source))
    if hardware and shard is None:
        raise InputError("--hardware says how to shard, and no shard is named", "Add --shard, or use --provider.")
    shards = [] if shard is None else shards_of(plan, hardware_kinds(hardware))
    own = None if shard is None else find_shard(shards, shard)
    from ortmatrix.pipeline import run as pipeline

    options = replace(
        run_options(ctx, common, storing), bundle=bundle, shard=shard, shards=[each.name for each in shards]
    )
    summary = (
        pipeline.run(own.plan, replace(options, untimed_cells=own.untimed_cells))
        if own
        else pipeline.run(plan, options)
    )
    summary = _shown(summary, common)
    if dashboard:
        update_dashboard(common.results)
    _finish(summary)


@with_option_groups()
def compare(ctx: typer.Context, binaries: Binaries, common: Common, measuring: Measuring, storing: Storing) -> None:
    """A run with no matrix file. The first binary is the baseline."""
    plan = plan_binaries(binaries, plan_options(common, measuring))
    from ortmatrix.pipeline import run as pipeline

    summary = pipeline.run(plan, run_options(ctx, common, storing))
    summary = _shown(summary, common)
    assert summary.run
    draws = ["ortmatrix", "report", "--results", str(common.results), "--run", summary.run.id]
    _finish(summary, last_line=f"To draw its dashboard: {shlex.join(draws)}")


@with_option_groups()
def inspect(
    binaries: Binaries,
    common: Common,
    model: Annotated[
        str | None, typer.Option(metavar="PATH", help="Name its operators that would fall back to the CPU, or fail.")
    ] = None,
) -> None:
    """Size, features and kernels; with several binaries, what each adds to the first."""
    plan = plan_binaries(binaries, plan_options(common))
    from ortmatrix.pipeline import reading

    summary = reading.inspect(plan, common.results, model, all_providers=not common.provider)
    summary = _shown(summary, common)
    _finish(summary)


def run_options(ctx: typer.Context, common: Common, storing: Storing) -> "RunOptions":
    from ortmatrix.pipeline.run import RunOptions

    return RunOptions(
        common.results, storing.resume, arguments=ctx.meta["arguments"], machine=storing.machine, batch=storing.batch
    )


def update_dashboard(results: Path) -> None:
    from ortmatrix.report.dashboard import write_dashboard

    tell(f"Dashboard: {write_dashboard(results, results)}")


def show_gates(summary: "Summary", prefix: str = "") -> None:
    for gate in summary.gates:
        tell(f"{prefix}{gate}", STYLES[state(gate.outcome).tone])


def _shown(measured: "Summary", common: Common) -> "Summary":
    """With its headline and its gates."""
    from ortmatrix.report.findings import findings
    from ortmatrix.report.headline import concluded
    from ortmatrix.report.sections import Report, sections

    end_progress()
    summary = concluded(measured)
    if common.json:
        show_json(summary.as_json())
    else:
        show(summary.headline, "bold")
        for block in (block for blocks in sections(Report(summary, findings(summary))).values() for block in blocks):
            show_table(block) if isinstance(block, Table) else show_findings(*block)
        show()
    if summary.folder:
        tell(f"Samples and logs: {summary.folder}")
    return summary


def _finish(summary: "Summary", last_line: str = "") -> None:
    from ortmatrix.analysis.gates import exit_status

    status = exit_status(summary)
    if status == Exit.NOTHING_MEASURED:
        lacking = any(each.status == "skipped" for each in summary.outcomes)
        cure = " `ortmatrix doctor` says what this machine lacks." if lacking else ""
        tell(f"Nothing could be measured here.{cure}", "yellow")
    if not summary.finished:
        tell("The run is unfinished. Run it again with --resume.", "yellow")
    for refusal in dict.fromkeys(f"{row.workload}: {row.reason}" for row in summary.results if row.needs_inputs):
        complain(refusal)
    if last_line:
        tell(last_line)
    show_gates(summary)
    raise typer.Exit(status)
