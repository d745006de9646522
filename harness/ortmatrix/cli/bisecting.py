"""The command bisect."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import end_progress, show, show_json
from ortmatrix.cli.measuring import run_options
from ortmatrix.cli.options import (
    Common,
    FromMatrix,
    Measuring,
    Storing,
    choice,
    parse,
    plan_options,
)
from ortmatrix.errors import Exit, InputError
from ortmatrix.plan.matrix import spelling
from ortmatrix.store.reader import TRIALS


@with_option_groups("verbose", "fail_on", "skip", "across", "soak", "on")
def bisect(
    ctx: typer.Context,
    good: Annotated[str, typer.Argument(help="A release without the symptom, such as 1.19.2; with --source, a ref.")],
    bad: Annotated[str, typer.Argument(help="One that has it. Either release may be `latest`.")],
    common: Common,
    measuring: Measuring,
    symptom: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"{', '.join(spelling.SYMPTOMS)}. [default: the first of the first three]"),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="PATH|URL", help="A git repository, whose commits are compiled.")
    ] = None,
    matrix: Annotated[Path | None, typer.Option(metavar="FILE", help="With --source: how to build them.")] = None,
    reduced: Annotated[
        bool,
        typer.Option("--reduced", help="With --source: compile only the workloads' kernels, if the symptom stays."),
    ] = False,
) -> None:
    """Find the release or commit where a symptom began. Run it again to go on with it."""
    if source == "" or ((matrix or reduced or common.only) and not source):
        cure = "Name the repository, or leave out --matrix, --only and --reduced."
        raise InputError("commits are searched only with a --source", cure)
    wanted = choice("--symptom", symptom, spelling.SYMPTOMS, "symptom") if symptom is not None else None
    options = plan_options(common, measuring, FromMatrix(matrix))
    if reduced and "python" in options.drivers:
        raise InputError("a reduced build has no Python module", "Leave out --driver python, or --reduced.")
    from ortmatrix.report.commands.bisect import lines
    from ortmatrix.report.commands.bug_report import bug_report
    from ortmatrix.report.repeat import narrowed_bisect, reduce_after_bisect
    from ortmatrix.search import bisection, candidates

    if source:
        searched = candidates.commits(good, bad, source, options)
    else:
        searched = candidates.releases(_release("GOOD", good), _release("BAD", bad), options)
    trials = replace(run_options(ctx, common, Storing()), results=common.results / TRIALS)
    found = bisection.bisect(searched, wanted, trials, reduced)
    end_progress()
    if found.symptom and found.last_good and found.first_bad:
        found.markdown = bug_report(
            found, searched.plan, searched.repository.location if searched.repository else None, trials.arguments
        )
        found.command = narrowed_bisect(trials.arguments, found.last_good, found.first_bad, found.symptom)
        found.reduce_command = reduce_after_bisect(found, searched.plan, trials.arguments)
    if common.json:
        show_json(found.model_dump_json())
    else:
        for at, line in enumerate(lines(found)):
            show(line, "" if at else "bold")
        if found.markdown:
            show(f"\nFor a bug report:\n\n{found.markdown}")
        if found.reduce_command:
            show(f"\nFor a model that can be posted with it: {found.reduce_command}")
    raise typer.Exit(Exit.UNCHECKED if found.unchecked and not common.allow_unchecked else Exit.DONE)


def _release(name: str, typed: str) -> str:
    from ortmatrix.search.candidates import LATEST

    bare = re.sub(r"^onnxruntime(==|[-@=])", "", typed.strip(), flags=re.I)
    try:
        return LATEST if bare.lower() == LATEST else parse(name, bare, spelling.version)
    except InputError as error:
        raise InputError(error.cause, f"{error.cure} For a commit, add --source.") from error
