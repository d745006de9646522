"""The commands that run binaries: run, compare, inspect and bisect."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ortmatrix.cli.console import end_progress, show, show_json, show_list, show_table, tell
from ortmatrix.cli.options import (
    Common,
    FromMatrix,
    Measuring,
    Storing,
    parse,
    plan_options,
    typed_command,
    with_option_groups,
)
from ortmatrix.errors import Exit
from ortmatrix.plan import spelling
from ortmatrix.plan.plan import plan_binaries, plan_matrix

if TYPE_CHECKING:
    from ortmatrix.analysis.summary import Summary
    from ortmatrix.pipeline.run import RunOptions

Binaries = Annotated[
    list[str],
    typer.Argument(
        metavar="BIN...", help="Pip requirements, wheels, libraries, folders, archives or URLs with #sha256=."
    ),
]


@with_option_groups
def run(
    source: FromMatrix,
    common: Common,
    measuring: Measuring,
    storing: Storing,
    bundle: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="Use what `build --out` wrote.")] = None,
    dashboard: Annotated[bool, typer.Option(help="Write index.html into the results folder.")] = True,
) -> None:
    """Get each cell's binary, inspect it, measure it, store the run and print the tables."""
    plan = plan_matrix(plan_options(common, measuring, source))
    from ortmatrix.pipeline import run as pipeline

    summary = pipeline.run(plan, replace(_run_options(common, storing), bundle=bundle))
    _show_summary(summary, common)
    if dashboard:
        from ortmatrix.report.dashboard import write_dashboard

        tell(f"Dashboard: {write_dashboard(common.results, common.results)}")
    _finish(summary, common)


@with_option_groups
def compare(binaries: Binaries, common: Common, measuring: Measuring, storing: Storing) -> None:
    """A run with no matrix file. The first binary is the baseline."""
    plan = plan_binaries(binaries, plan_options(common, measuring))
    from ortmatrix.pipeline import run as pipeline

    summary = pipeline.run(plan, _run_options(common, storing))
    _show_summary(summary, common)
    _finish(summary, common)


@with_option_groups
def inspect(binaries: Binaries, common: Common) -> None:
    """Size and features; with several binaries, what each adds to the first."""
    plan = plan_binaries(binaries, plan_options(common))
    from ortmatrix.pipeline import run as pipeline

    summary = pipeline.inspect(plan)
    _show_summary(summary, common)
    _finish(summary, common)


@with_option_groups
def bisect(
    good: Annotated[str, typer.Argument(help="A release that works, such as 1.19.2.")],
    bad: Annotated[str, typer.Argument(help="A release that fails, differs or is slower.")],
    common: Common,
    measuring: Measuring,
) -> None:
    """Find the first published release between two that shows BAD's symptom."""
    options = plan_options(common, measuring)
    ends = [
        parse(name, re.sub(r"^onnxruntime[\w-]*", "", end), spelling.version)
        for name, end in (("GOOD", good), ("BAD", bad))
    ]
    from ortmatrix.pipeline import bisection

    found = bisection.bisect(ends[0], ends[1], options, _run_options(common, Storing()))
    end_progress()
    if common.json:
        show_json(found.model_dump_json())
    elif found.symptom is None:
        show(f"No symptom: {found.evidence}.")
    else:
        verb = "is slower" if found.symptom == "slower" else found.symptom
        show(f"{found.first_bad} is the first release that {verb} on {found.workload} {found.mode}.", "bold")
        show(f"Evidence: {found.evidence}")
        show(f"The last good release is {found.last_good}.")
        if found.skipped:
            show(f"The change may also be in {', '.join(found.skipped)}, which could not be tried.")


def _run_options(common: Common, storing: Storing) -> "RunOptions":
    from ortmatrix.pipeline.run import RunOptions

    return RunOptions(
        common.results, storing.resume, command=typed_command(), machine=storing.machine, batch=storing.batch
    )


def _show_summary(summary: "Summary", common: Common) -> None:
    from ortmatrix.analysis.findings import findings
    from ortmatrix.report.tables import all_tables, glance

    end_progress()
    only_inspected = summary.run is None
    if common.json:
        show_json(summary.as_json())
    else:
        if not only_inspected:
            show_table(glance(summary))
        found = findings(summary, against_first=only_inspected)
        show_list("Findings", [(each.text, "bold red" if each.level == "alert" else "") for each in found])
        for table in all_tables(summary, detailed=only_inspected):
            show_table(table)
        show()
    if summary.folder:
        tell(f"Samples and logs: {summary.folder}")


def _finish(summary: "Summary", common: Common) -> None:
    from ortmatrix.analysis.gate import exit_status, violations

    for violation in violations(summary, common.gates()):
        tell(f"--fail-on {violation}", "bold red")
    status = exit_status(summary, common.gates())
    if status == Exit.NOTHING_MEASURED:
        tell("Nothing could be measured here. `ortmatrix doctor` says what this machine lacks.", "yellow")
    raise typer.Exit(status)
