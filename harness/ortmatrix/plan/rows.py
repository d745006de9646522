"""Lists the rows of one comparison: from guesses before the binaries are probed, and from facts afterwards."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product

from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import sweep_for
from ortmatrix.records import Variant
from ortmatrix.targets.drivers import C, driver_beneath
from ortmatrix.targets.providers import CPU, provider_named


def list_rows(
    plan: Plan,
    providers: Mapping[str, list[str]],  # of each cell
    workloads: list[str],
    mode: str,
    own_driver: Callable[[str, list[str]], str],  # of a cell, for these providers
    runs: Callable[[Variant], bool],
) -> list[Variant]:
    names = {name for each in providers.values() for name in each}
    sweeps = {name: sweep_for(name, plan.sweep, beside_others=names != {name}) for name in {*names, CPU.name}}

    def rows_of(cell: str, own: list[str] | None = None) -> Iterator[Variant]:
        for workload, provider in product(workloads, own or providers[cell]):
            # Providers that are compared with each other need one driver.
            drivers = plan.drivers or [own_driver(cell, providers[cell] if plan.across == "provider" else [provider])]
            for settings, driver in product(sweeps[provider], drivers):
                yield Variant(cell, workload, mode, provider, driver, settings)

    references = [cell.id for cell in plan.cells if cell.reference and cell.id in providers]
    rows = [row for cell in providers if cell not in references for row in rows_of(cell)]
    if any(spec.for_gpus for spec in plan.workloads if spec.name in workloads):
        rows = [row for row in rows if provider_named(row.provider).hardware.needs or row.cell == plan.baseline]
        running = list(filter(runs, rows))
        if running and not any(row.provider == CPU.name for row in running):  # one row on the CPU, for scale
            rows.append(next(rows_of(running[0].cell, [CPU.name])))
    wanted = {row.provider for row in rows if runs(row)}  # a reference joins wherever it can run beside another cell
    rows += [row for cell in references for row in rows_of(cell) if row.provider in wanted and runs(row)]
    twins = (
        _c_baselines(list(filter(runs, rows)), plan.baseline) if plan.across == "binary" and not plan.drivers else ()
    )
    found = []
    for row in rows:
        # A C# row needs its cell's C row, and an ORTModule row its PyTorch row.
        found += [row._replace(driver=beneath)] if (beneath := driver_beneath(mode, row.driver)) and runs(row) else []
        found += [row, row._replace(driver=C.name)] if row in twins else [row]
    return list(dict.fromkeys(found))


def _c_baselines(rows: list[Variant], baseline: str | None) -> set[Variant]:
    """A cell that runs only through C needs C rows to meet: its baseline's or, if it is the baseline, all."""
    twins = set()
    for row in (row for row in rows if row.driver == C.name):
        alike = [other for other in rows if other.settings == row.settings]
        named = [other for other in alike if other.cell == baseline]
        peers = [*named, *(other for other in alike if other.provider == row.provider)]
        twins.update((alike if row in named else peers) if peers[0] is row else peers[:1])
    return twins
