"""The commands that run binaries: run, compare and inspect."""

import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import complain, end_progress, page, show_json, show_lines, tell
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
from ortmatrix.report.tables.table import state
from ortmatrix.report.text import STYLES

if TYPE_CHECKING:
    from ortmatrix.analysis.result import Summary
    from ortmatrix.pipeline.run import RunOptions

Binaries = Annotated[
    list[str],
    typer.Argument(
        metavar="BIN",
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
    """Get, inspect and measure the matrix, and say what changed."""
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
    pointer = f"Every table: {report_command(common, '--format', 'text')}"
    shown = f"Dashboard: {common.results / 'index.html'}. " * dashboard
    _report(summary, common, shown + pointer, draws=dashboard)


@with_option_groups()
def compare(ctx: typer.Context, binaries: Binaries, common: Common, measuring: Measuring, storing: Storing) -> None:
    """Compare binaries, models or settings, with no matrix file. The first is the baseline."""
    plan = plan_binaries(binaries, plan_options(common, measuring))
    from ortmatrix.pipeline import run as pipeline

    summary = pipeline.run(plan, run_options(ctx, common, storing))
    assert summary.run
    draws = report_command(common, "--run", summary.run.id)
    _report(summary, common, f"Its dashboard, or with --format text every table: {draws}")


@with_option_groups()
def inspect(
    binaries: Binaries,
    common: Common,
    model: Annotated[
        str | None, typer.Option(metavar="PATH", help="Name its operators that would fall back to the CPU, or fail.")
    ] = None,
    inputs: Annotated[str | None, typer.Option(metavar="PATH", help="Of the model, for --on a processor.")] = None,
) -> None:
    """Show size, features and kernels. With several binaries, show what each adds to the first."""
    tried = Measuring(model=[model] if model else None, inputs=inputs, mode=["inference"])
    plan = plan_binaries(binaries, plan_options(common, tried if common.on or inputs else None))
    from ortmatrix.pipeline import reading

    summary = reading.inspect(plan, common.results, model, all_providers=not common.provider)
    _report(summary, common, "" if common.verbose or common.json else "-v shows every table.")


def run_options(ctx: typer.Context, common: Common, storing: Storing) -> "RunOptions":
    from ortmatrix.pipeline.run import RunOptions

    return RunOptions(
        common.results, storing.resume, arguments=ctx.meta["arguments"], machine=storing.machine, batch=storing.batch
    )


def report_command(common: Common, *more: str) -> str:
    results = [] if common.results == Common.results else ["--results", str(common.results)]
    # Under nox, `ortmatrix` itself is not on the user's PATH.
    program = os.path.relpath(sys.argv[0]) if os.environ.get("NOX_CURRENT_SESSION") == "matrix" else "ortmatrix"
    return shlex.join([program, "report", *results, *more])


def update_dashboard(results: Path) -> str:
    from ortmatrix.report.dashboard import write_dashboard

    return f"Dashboard: {write_dashboard(results, results)}"


def show_gates(summary: "Summary", prefix: str = "") -> None:
    for gate in summary.gates:
        tell(f"{prefix}{gate}", STYLES[state(gate.outcome).tone])


def show_conclusion(summary: "Summary", common: Common) -> None:
    """A log that does not get the report still gets the gates."""
    from ortmatrix.report.terminal import conclusion

    show_lines([] if common.json else conclusion(summary, page(), common.verbose))
    if common.json or not (
        sys.stdout.isatty() or os.path.sameopenfile(1, 2) or all(gate.outcome == "pass" for gate in summary.gates)
    ):
        show_gates(summary)


def _report(measured: "Summary", common: Common, pointer: str, draws: bool = False) -> NoReturn:
    """`pointer` says where the rest is. Drawing the dashboard may fail, so the results are shown first."""
    from ortmatrix.analysis.gates import exit_status
    from ortmatrix.report.findings import findings
    from ortmatrix.report.headline import concluded
    from ortmatrix.report.sections import Report
    from ortmatrix.report.terminal import everything, one_screen

    end_progress()
    summary = concluded(measured)
    if common.json:
        show_json(summary.as_json())
    else:
        show_lines(
            everything(Report(summary, findings(summary)), page())
            if common.verbose
            else one_screen(summary, page(), 1 + page().height([pointer]))
        )
    status = exit_status(summary)
    try:
        if status == Exit.NOTHING_MEASURED:
            lacking = any(each.status == "skipped" for each in summary.outcomes)
            tell(
                f"Nothing could be measured here.{' `ortmatrix doctor` says what this machine lacks.' * lacking}",
                "yellow",
            )
        if not summary.finished:
            tell("The run is unfinished. Run it again with --resume.", "yellow")
        for refusal in dict.fromkeys(f"{row.workload}: {row.reason}" for row in summary.results if row.needs_inputs):
            complain(refusal)
        if summary.folder and (common.verbose or status == Exit.FAILED):
            tell(f"Samples and logs: {summary.folder}")
        if draws:
            update_dashboard(common.results)
        if pointer:
            tell(pointer, "dim")
    finally:
        show_conclusion(summary, common)
    raise typer.Exit(status)
