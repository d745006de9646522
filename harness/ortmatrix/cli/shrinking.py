"""The command shrink."""

from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import end_progress, show, show_json, show_table, tell
from ortmatrix.cli.measuring import run_options, show_conclusion
from ortmatrix.cli.options import (
    Common,
    FromMatrix,
    Measuring,
    Storing,
    choice,
    plan_options,
)
from ortmatrix.errors import InputError
from ortmatrix.plan.small_builds import plan_small_builds
from ortmatrix.targets.platforms import PLATFORMS
from ortmatrix.units import listed


@with_option_groups("only", "skip", "provider", "plugin", "workload", "mode", "driver", "across", "custom_ops")
def shrink(
    ctx: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the library, its headers and the models.")],
    common: Common,
    measuring: Measuring,
    storing: Storing,
    platform: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{', '.join(PLATFORMS)}. [default: this machine's]")
    ] = None,
    matrix: Annotated[Path | None, typer.Option(metavar="FILE", help="Gives the source and how to build it.")] = None,
) -> None:
    """Build the smallest library that runs your models. It is checked and timed against the full one."""
    if not measuring.model:
        raise InputError("shrink needs a model", "Add --model PATH, or a built-in one such as --model cnn.")
    target = choice("--platform", platform, PLATFORMS, "platform") if platform is not None else None
    plan = plan_small_builds(plan_options(common, measuring, FromMatrix(matrix)), target)
    from ortmatrix.analysis.contents.small_builds import small_builds
    from ortmatrix.analysis.gates import exit_status
    from ortmatrix.report.commands.shrink import builds_table, shrink_headline
    from ortmatrix.report.headline import concluded
    from ortmatrix.report.tables.speed import timings
    from ortmatrix.report.tables.targets import runs_on
    from ortmatrix.search.shrink import shrink

    shrunk = concluded(shrink(plan, out, run_options(ctx, common, storing)))
    shrunk.headline = shrink_headline(small_builds(shrunk))
    end_progress()
    if common.json:
        show_json(shrunk.as_json())
    else:
        for table in (
            builds_table(small_builds(shrunk)),
            *(each for each in timings(shrunk) if each.rows and common.verbose),
        ):
            show_table(table)
        for table in runs_on(shrunk.cells):
            show_table(table)
        if shipped := shrunk.shipped:
            files = dict.fromkeys("include/" if name.startswith("include/") else name for name in shipped.files)
            show(f"\n{out} has {shrunk.chosen}: {', '.join(files)}", "bold")
            needs = [f"glibc {shipped.glibc}", *["libstdc++"] * shipped.needs_libstdcxx, *shipped.needs]
            show(f"It needs {listed(needs, 20)}{'' if needs[1:] else ', and no other library'}.")
            for note in shipped.notes:
                show(note, "yellow")
    tell(f"Samples and logs: {shrunk.folder}")
    show_conclusion(shrunk, common)
    # A build for another processor is checked and chosen without being timed.
    raise typer.Exit(exit_status(shrunk, has_result=bool(shrunk.chosen)))
