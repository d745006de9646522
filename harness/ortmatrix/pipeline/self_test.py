"""`ortmatrix doctor --provider`: a short ordinary run of one provider beside the CPU's."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ortmatrix.analysis.result import Summary
from ortmatrix.errors import PrerequisiteError, Skipped
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Options, Plan, plan_binaries, plan_matrix
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.system.devices import choose_device
from ortmatrix.targets.drivers import INFERENCE, TRAINING
from ortmatrix.targets.providers import CPU, provider_named, split_providers

BUDGET_SECONDS = 0.2  # the fewest sets of processes
LOG_LINES = 20


@dataclass(frozen=True)
class SelfTest:
    provider: str
    summary: Summary
    logs: dict[str, str]  # the end of each, by its name in the summary


def self_test(name: str, binaries: Sequence[str], options: Options, bundle: Path | None) -> SelfTest:
    try:  # before gigabytes are downloaded
        choose_device(provider_named(name).hardware, options.settings.software_gpu)
    except Skipped as skipped:
        raise PrerequisiteError(f"{name} cannot be tested here: {skipped.cause}", skipped.cure) from skipped
    plan = _plan(name, binaries, options)
    with tempfile.TemporaryDirectory() as results:
        summary = run(plan, RunOptions(Path(results), bundle=bundle))
        logs = {path: _end_of(summary, path) for each in summary.outcomes if (path := each.log)}
    return SelfTest(name, summary, logs)


def _end_of(summary: Summary, log: str) -> str:
    assert summary.folder
    return "\n".join((summary.folder / log).read_text().splitlines()[-LOG_LINES:])


def _in_the_matrix(provider: str) -> bool:
    return any(provider in split_providers(cell.provider) for cell in plan_matrix(Options()).cells)


def _plan(name: str, binaries: Sequence[str], options: Options) -> Plan:
    """The named binaries; else the matrix's that have the provider; else a package that is known to."""
    provider = provider_named(name)
    if not binaries and not options.matrix and provider.package and not _in_the_matrix(name):
        binaries = [provider.package]
        options = replace(options, plugins=options.plugins or list(filter(None, [provider.plugin])))
    options = replace(
        options, across="provider", settings=options.settings.model_copy(update={"budget": BUDGET_SECONDS})
    )
    if binaries:
        plan = plan_binaries(binaries, replace(options, providers=[CPU.name, name]))
    else:
        plan = plan_matrix(replace(options, providers=[name]))
    return replace(
        plan,
        cells=[cell for cell in plan.cells if not cell.reference],
        workloads=[WorkloadSpec("mlp")],
        modes=[INFERENCE.name, TRAINING.name],
        drivers=[],
        across="binary" if provider.is_ort_cpu else "provider",
    )
