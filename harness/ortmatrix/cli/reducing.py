"""The command reduce."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import end_progress, show, show_json, tell
from ortmatrix.cli.options import Common, FromMatrix, Measuring, choice, plan_options
from ortmatrix.errors import Exit, InputError
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.plan import Options, Plan, plan_binaries
from ortmatrix.targets.drivers import CSHARP, INFERENCE
from ortmatrix.targets.providers import split_providers
from ortmatrix.targets.settings import describes_traffic

_NOT_TAKEN = "verbose results on skip fail_on workload train mode new_tokens across soak operators"
SYMPTOMS = [name for name in spelling.SYMPTOMS if name != "bigger"]  # which no model has a part in


@with_option_groups(*_NOT_TAKEN.split())
def reduce(
    binaries: Annotated[
        list[str],
        typer.Argument(
            metavar="GOOD BAD", help="Two binaries, named as for `compare`; or one, with two values of a setting."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the model, its inputs, a script and a report.")],
    common: Common,
    measuring: Measuring,
    symptom: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"{', '.join(SYMPTOMS)}. [default: the first of the first three]")
    ] = None,
    keep_values: Annotated[
        bool, typer.Option("--keep-values", help="Allow your weights, inputs and custom operators in DIR, if needed.")
    ] = False,
    source: Annotated[
        str | None, typer.Option(metavar="PATH|URL", help="A git repository, of which GOOD and BAD are commits.")
    ] = None,
    matrix: Annotated[Path | None, typer.Option(metavar="FILE", help="With --source: how to build them.")] = None,
) -> None:
    """Cut a model down to a bug report. It keeps the few nodes that show a symptom, and nothing private."""
    if not measuring.model:
        raise InputError("reduce needs a model", "Add --model PATH.")
    if source == "" or ((matrix or common.only) and not source):
        raise InputError(
            "commits are built only with a --source", "Name the repository, or leave out --matrix and --only."
        )
    asked = choice("--symptom", symptom, SYMPTOMS, "symptom") if symptom is not None else None
    options = replace(plan_options(common, measuring, FromMatrix(matrix)), modes=[INFERENCE.name])
    plan = _of_commits(binaries, source, options) if source else plan_binaries(binaries, options)
    _check(plan)
    from ortmatrix.report.commands.reduce.files import deliver, refuse_to_replace
    from ortmatrix.report.commands.reduce.words import lines
    from ortmatrix.search.reducing.reduce import reduce
    from ortmatrix.store.writer import check_writable

    refuse_to_replace(out, [plan.workloads[0].model, plan.workloads[0].inputs])
    check_writable(next(each for each in (out, *out.absolute().parents) if each.exists()))
    found = reduce(plan, asked, keep_values, partial(deliver, out, plan))
    end_progress()
    *details, answer = lines(found, str(out))
    if common.json:
        show_json(found.model_dump_json())
        tell(answer)
    else:
        for line in details:
            show(line)
        show(answer, "bold")
    unchecked = found.unchecked or found.is_withheld
    raise typer.Exit(Exit.UNCHECKED if unchecked and not common.allow_unchecked else Exit.DONE)


def _of_commits(refs: list[str], source: str, options: Options) -> Plan:
    from ortmatrix.search.candidates import commits

    if len(refs) != 2:
        raise InputError("with --source, reduce takes two commits", "Name GOOD and BAD.")
    found = commits(refs[0], refs[1], source, options)
    return replace(found.plan, cells=[found.cell(found.names[at]) for at in (0, -1)], across="binary", baseline=None)


def _check(plan: Plan) -> None:
    if len(plan.cells) * len(plan.sweep) > 2:
        cause = "reduce takes two binaries, or one with two values of one setting"
        raise InputError(cause, "Write it like `reduce 1.20.0 1.21.0`, or `reduce 1.21.0 --set optimization=none,all`.")
    several: dict[str, Sequence[object]] = {
        "model, in one size": plan.workloads,
        "provider": split_providers(plan.cells[0].provider),
        "driver": plan.drivers,
    }
    for what in (what for what, values in several.items() if values[1:]):
        raise InputError(f"reduce takes one {what}", "Name the one that shows the symptom.")
    if CSHARP.name in plan.drivers or any(describes_traffic(dict(each)) for each in plan.sweep):
        raise InputError("reproduce.py takes single steps from Python", "Leave out C# and the settings of traffic.")
