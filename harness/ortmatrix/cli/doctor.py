"""The command that examines the machine, or one provider on it: doctor."""

from pathlib import Path
from typing import Annotated

import typer

from ortmatrix.cli.console import end_progress, show, show_json, show_table
from ortmatrix.cli.options import Bundle, Json, Plugins, SoftwareGpu, parse
from ortmatrix.errors import Exit, InputError, PrerequisiteError
from ortmatrix.plan.matrix import spelling
from ortmatrix.plan.plan import Options
from ortmatrix.records import Settings
from ortmatrix.report.tables.table import Table, state


def doctor(
    binaries: Annotated[
        list[str] | None,
        typer.Argument(metavar="[BIN]...", help="What --provider tests. [default: the matrix's binaries that have it]"),
    ] = None,
    json: Json = False,
    provider: Annotated[
        str | None, typer.Option(metavar="NAME", help="Test this provider: load, outputs, clock and training.")
    ] = None,
    plugin: Plugins = None,
    software_gpu: SoftwareGpu = False,
    matrix: Annotated[Path | None, typer.Option(metavar="FILE", help="Where --provider finds its binaries.")] = None,
    bundle: Bundle = None,
) -> None:
    """Show what this machine can build and run. What it cannot comes with the cure."""
    if provider is None:
        if binaries or plugin or software_gpu or matrix or bundle:
            raise InputError("these arguments describe the test of a provider", "Add --provider NAME.")
        raise typer.Exit(_examine_machine(json))
    name = parse("--provider", provider, spelling.provider)
    if "+" in name or (binaries and (matrix or bundle)):
        raise InputError("doctor tests one provider, in named binaries or in a matrix's", "Run it once for each.")
    options = Options(matrix=matrix, plugins=plugin or [], settings=Settings(software_gpu=software_gpu))
    raise typer.Exit(_test_provider(name, binaries or [], options, bundle, json))


def _examine_machine(as_json: bool) -> Exit:
    from ortmatrix.pipeline.doctor import examine

    checks = examine()
    if as_json:
        show_json({"checks": [check.model_dump() for check in checks]})
    else:
        rows = [[check.name, check.needed_for, state("yes" if check.ok else "no"), check.detail] for check in checks]
        show_table(Table("This machine", ["what", "needed for", "there", "detail"], rows))
    return Exit.PREREQUISITE if any(check.required and not check.ok for check in checks) else Exit.DONE


def _test_provider(name: str, binaries: list[str], options: Options, bundle: Path | None, as_json: bool) -> Exit:
    from ortmatrix.pipeline.self_test import self_test
    from ortmatrix.report.commands.self_test import block, outcomes

    done = self_test(name, binaries, options, bundle)
    found = outcomes(done.summary, name)
    end_progress()
    if not found:
        cure = f"Name one, as in `ortmatrix doctor --provider {name} my.whl`, or compile one with `ortmatrix build`."
        raise PrerequisiteError(f"no binary with the {name} provider is at hand", cure)
    text = block(done.summary, name, done.logs)
    if as_json:
        show_json({"provider": name, "checks": [each.model_dump() for each in found], "block": text})
    else:
        show(text)
    statuses = {each.status for each in found}
    return Exit.FAILED if "failed" in statuses else Exit.DONE if "ok" in statuses else Exit.NOTHING_MEASURED
