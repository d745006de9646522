"""The commands that come before measuring: plan and build."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import end_progress, show, show_json, show_table, tell
from ortmatrix.cli.options import (
    Common,
    FromMatrix,
    Hardware,
    Measuring,
    hardware_kinds,
    plan_options,
)
from ortmatrix.compiling.compilers import with_one_compiler
from ortmatrix.errors import Exit, InputError
from ortmatrix.fleet.shards import build_job, describe_jobs
from ortmatrix.pipeline.planning import plan_cell
from ortmatrix.plan.effort import likely_effort
from ortmatrix.plan.plan import Plan, plan_matrix
from ortmatrix.plan.sweeps import gathered
from ortmatrix.records import FORMAT, CellRecord
from ortmatrix.report.tables.table import Table, state
from ortmatrix.system.devices import has_hardware
from ortmatrix.system.progress import warn
from ortmatrix.targets.providers import hardware_of
from ortmatrix.units import effort_line, plural, show_bytes, show_duration

MOST_CELLS_SHOWN = 200


@with_option_groups()
def plan(source: FromMatrix, common: Common, measuring: Measuring, hardware: Hardware = None) -> None:
    """Show what `run` would do and why. Downloads nothing, starts nothing.

    With --hardware, show the builds and shards that a fleet would run instead.
    """
    planned = with_one_compiler(plan_matrix(plan_options(common, measuring, source)))
    _check_files(planned, on_runners=bool(hardware))
    if hardware:
        _show_jobs(planned, hardware_kinds(hardware), common.json)
        return
    cells = [plan_cell(cell, planned) for cell in planned.cells]
    effort = likely_effort(
        planned, [cell for cell, its in zip(planned.cells, cells, strict=True) if its.status == "ok"]
    )
    if common.json:
        _show_cells_as_json(cells, **effort._asdict())
        return
    rows = [[cell.id, state(cell.status), _intent(cell, planned)] for cell in cells[:MOST_CELLS_SHOWN]]
    more = [f"And {len(cells) - len(rows):,} more, which --json lists."] if cells[len(rows) :] else []
    show_table(Table("Cells", ["cell", "status", "what would happen"], rows, notes=more))
    rows = [[each.name, each.model or "built in", ", ".join(planned.modes_of(each))] for each in planned.workloads]
    show_table(Table("Workloads", ["workload", "model", "modes"], rows))
    values = gathered((name, [value]) for each in planned.sweep for name, value in each)
    show_table(Table("Settings", ["setting", "values"], [[name, ", ".join(map(str, values[name]))] for name in values]))
    each = f"Each gets up to {planned.settings.budget:g} s against its baseline, across {planned.across}."
    show(f"\n{effort_line(effort)} {each}")
    buildable = [cell for cell in cells if cell.build]
    if not planned.build and buildable:
        show(f"\n`ortmatrix plan --build` shows the commands that would compile {plural(len(buildable), 'cell')}.")
    for cell in buildable if planned.build else []:
        assert cell.build
        variables = [f"{name}={shlex.quote(value)}" for name, value in cell.build.environment.items()]
        show(f"\n{cell.id}: {cell.build.source}, on {cell.build.base_image}", "bold")
        show(" ".join([*variables, shlex.join(cell.build.command)]))


def _check_files(planned: Plan, on_runners: bool) -> None:
    """A fleet's runners may have files, or memory, that the machine which plans for them lacks."""
    if not any(each.model for each in planned.workloads):
        return
    from ortmatrix.workloads.checks import check_workloads

    try:
        check_workloads(planned.workloads, share_inputs=planned.across == "model")
    except InputError as error:
        if not on_runners:
            raise
        warn(f"On this machine, `run` would stop: {error}")


def _show_jobs(planned: Plan, hardware: list[str], as_json: bool) -> None:
    jobs = describe_jobs(planned, hardware)
    if as_json:
        show_json({"format": FORMAT, **jobs})
        return
    if jobs["builds"]:
        show_table(Table("Builds", ["job", "cell"], [[job["name"], job["cell"]] for job in jobs["builds"]]))
    rows = [[job["name"], job["workload"], ", ".join(job["cells"])] for job in jobs["shards"]]
    show_table(Table("Shards", ["shard", "workload", "cells"], rows))


def _intent(cell: CellRecord, planned: Plan) -> str:
    if cell.status != "ok":
        return str(cell.reason)
    how = (
        f"use {cell.binary}"
        if cell.binary
        else "compile, unless it is cached"
        if planned.build
        else "use its cached build"
    )
    hardware = hardware_of(cell.provider)
    timed = has_hardware(hardware) or (hardware.software and planned.settings.software_gpu)
    lacking = [] if timed else [f"size and features only, without {hardware.needs}"]
    return "; ".join([how, *lacking, *cell.notes])


@with_option_groups("verbose", "build", "python", "threshold", "timeout", "plugin", "on")
def build(
    source: FromMatrix,
    common: Common,
    configure_only: Annotated[bool, typer.Option("--configure-only", help="Stop before compiling.")] = False,
    download_only: Annotated[
        bool, typer.Option("--download-only", help="Fetch the source and its dependencies, and fill the `mirror`.")
    ] = False,
    image: Annotated[bool, typer.Option(help="With --out: write the image too. Else `run --from` makes it.")] = True,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write binaries and images for `run --from`.")] = None,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="Only this build of `plan --hardware`.")] = None,
) -> None:
    """Compile the cells in containers, and measure nothing."""
    if sum(map(bool, (download_only, configure_only, out))) > 1:
        raise InputError("--download-only, --configure-only and --out each end a build elsewhere", "Keep one.")
    if idle := [name for name in common.gates() if name != "skipped"]:
        tell(f"--fail-on {','.join(idle)}: unchecked: `ortmatrix build` compares nothing", "yellow")
    planned = plan_matrix(plan_options(common, source=source))
    planned = replace(planned if job is None else build_job(planned, job), build=True)
    from ortmatrix.pipeline import building

    if download_only or configure_only:
        cells = (building.download if download_only else building.configure)(planned, common.results)
    else:
        cells = building.build(planned, common.results, out, image)
    end_progress()
    if common.json:
        _show_cells_as_json(cells)
    else:
        show_table(
            Table("Builds", ["cell", "status", ""], [[cell.id, state(cell.status), _outcome(cell)] for cell in cells])
        )
        for cell in cells:
            if cell.log:
                show(f"Log of {cell.id}: {cell.log}")
    statuses = {cell.status for cell in cells}
    if "failed" in statuses:
        raise typer.Exit(Exit.FAILED)
    if "skipped" in statuses and "skipped" in common.gates():
        raise typer.Exit(Exit.GATE)
    if "ok" not in statuses:
        raise typer.Exit(Exit.NOTHING_MEASURED)
    raise typer.Exit(Exit.UNCHECKED if idle and not common.allow_unchecked else Exit.DONE)


def _outcome(cell: CellRecord) -> str:
    if cell.status != "ok" or cell.build is None:
        return cell.reason or f"nothing to build: it is {cell.binary}"
    built = cell.build
    if cell.size is None:
        return f"configured in {show_duration(built.seconds)}" if built.seconds is not None else cell.notes[-1]
    took = f"{show_duration(built.seconds or 0)} with {show_bytes(built.peak_memory_bytes)} of memory"
    files = f"{built.compiled_files} files compiled, {built.reused_files} from ccache"
    return f"library {show_bytes(cell.size.library_bytes)}; built by {built.compiler} in {took} ({files})"


def _show_cells_as_json(cells: list[CellRecord], **more: float) -> None:
    show_json({"format": FORMAT, **more, "cells": [cell.model_dump(mode="json", exclude={"kind"}) for cell in cells]})
