"""The command tune."""

from dataclasses import replace
from typing import Annotated

import typer

from ortmatrix.cli.command import with_option_groups
from ortmatrix.cli.console import end_progress, show, show_json, show_table, tell
from ortmatrix.cli.measuring import report_command, run_options
from ortmatrix.cli.options import Common, Measuring, Storing, plan_options, positive
from ortmatrix.errors import Exit, InputError
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.plan import plan_binaries
from ortmatrix.targets.drivers import INFERENCE

_NOT_TAKEN = "verbose on only skip fail_on threshold workload train mode new_tokens across soak full_budget operators"


@with_option_groups(*_NOT_TAKEN.split())
def tune(
    ctx: typer.Context,
    binary: Annotated[str, typer.Argument(metavar="BIN", help="A binary, named as for `compare`.")],
    common: Common,
    measuring: Measuring,
    p99: Annotated[str | None, typer.Option(metavar="TIME", help="The longest p99, such as 100ms.")] = None,
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The highest peak of the process, such as 1G.")
    ] = None,
) -> None:
    """Find the settings that answer the most requests. It tries threads, callers, sessions, spinning and the arena."""
    if not measuring.model:
        raise InputError("tune needs a model", "Add --model PATH, or a built-in one such as --model cnn.")
    longest = None if p99 is None else positive("--p99", p99, spelling.latency, 3600)
    highest = None if memory is None else positive("--memory", memory, spelling.byte_size, 1e15)
    options = plan_options(common, measuring)
    settings = options.settings.model_copy(update={"p99_limit": longest})
    plan = plan_binaries([binary], replace(options, modes=[INFERENCE.name], settings=settings))
    from ortmatrix.report.commands import tune as report
    from ortmatrix.search.tuning.ranking import Limits
    from ortmatrix.search.tuning.tune import tune

    limits = Limits(longest, highest)
    found = tune(plan, options.sweep, limits, run_options(ctx, common, Storing()))
    found.headline, doubt = report.headline(found, limits), report.unchecked(found)
    if found.tuned and found.last:
        model = measuring.model[0] if measuring.model[0].endswith((".onnx", ".ort")) else "model.onnx"
        found.tuned.python = report.python(found.last, model.rpartition("/")[2] if "://" in model else model)
    end_progress()
    if found.curve_run:
        tell(f"Latency against rate: {report_command(common, '--run', found.curve_run)}", "dim")
    for remark in (*report.remarks(found), *filter(None, [doubt])):
        tell(remark, "yellow")
    if common.json:
        show_json(found.as_json())
    else:
        show_table(report.table(found))
        show(f"\n{found.tuned.python}\n" if found.tuned else "")
        show(found.headline, "bold")
    unchecked = doubt and not common.allow_unchecked
    raise typer.Exit(Exit.GATE if not found.tuned else Exit.UNCHECKED if unchecked else Exit.DONE)
