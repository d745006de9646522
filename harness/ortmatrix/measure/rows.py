"""Which of a run's rows can be measured here, and with what."""

from dataclasses import dataclass
from functools import cache, partial

from ortmatrix.binaries.device_fit import compiles_first
from ortmatrix.errors import Skipped, StatusError, Unsupported, error_for
from ortmatrix.launch.launcher import Launcher, default_driver
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement, stopped
from ortmatrix.measure.scenarios import scenario_of
from ortmatrix.measure.scenarios.scenario import Context
from ortmatrix.measure.settings import refuse_settings, unheld_keys
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.rows import list_rows
from ortmatrix.plan.sweeps import without_provider_options
from ortmatrix.records import CellRecord, Row, Variant
from ortmatrix.system import machine
from ortmatrix.system.devices import choose_device
from ortmatrix.system.digests import digest_of
from ortmatrix.targets.drivers import DRIVERS, PYTHON, C
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import CPU, provider_named, short_name, split_providers
from ortmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class RowPlanner:
    plan: Plan
    cells: dict[str, Inspected]

    def rows(self, workloads: list[str], mode: str) -> list[Row]:
        """Those of one comparison. Each that can be measured has its baseline."""
        providers, judged = (
            {name: self._providers(cell.record) for name, cell in self.cells.items()},
            cache(self.judged),
        )
        own_driver = partial(self._own_driver, mode)
        variants = list_rows(self.plan, providers, workloads, mode, own_driver, lambda row: judged(row).status == "ok")
        for row, baseline in self.plan.pairing.baselines(
            [each for each in variants if judged(each).status == "ok"]
        ).items():
            judged(row).set_baseline(baseline)
        return list(map(judged, variants))

    def on_cpu(self, row: Row) -> Row:
        """The same binary, workload and mode on the CPU provider, to be checked and not timed."""
        driver = self._own_driver(row.mode, row.cell, [CPU.name])
        settings = without_provider_options(row.variant.settings)
        return self.judged(row.variant._replace(provider=CPU.name, driver=driver, settings=settings), timed=False)

    def _providers(self, record: CellRecord) -> list[str]:
        if record.reference:  # on its GPU if it has one, so that a CPU wheel and a GPU wheel can be listed together
            return [name for name in record.providers if provider_named(name).hardware.needs][-1:] or [CPU.name]
        own = split_providers(record.provider)
        if self.plan.pairing.across != "provider" or len(own) > 1:
            return own
        unasked = [name for name in record.usable_providers if not provider_named(name).only_when_named]
        others = unasked if own == [CPU.name] else own
        return list(dict.fromkeys([CPU.name, *others]))

    def _own_driver(self, mode: str, cell_id: str, providers: list[str]) -> str:
        cell = self.cells[cell_id]
        if any(scenario_of(mode).needs_c(provider_named(name)) for name in providers):
            return C.name
        if cell.binary:
            return default_driver(cell.binary)
        return PYTHON.name if FLAVORS[cell.record.flavor or "inference"].makes_wheel else C.name

    def judged(self, variant: Variant, timed: bool = True) -> Row:
        row, cell = Row.of(variant), self.cells[variant.cell]
        try:
            self._refuse_if_hopeless(row, cell)
            if timed and cell.is_emulated:
                cure = "To time it, take what `build --out` writes to such a machine, and use `run --from` there."
                raise Skipped("it is for another processor, and an emulated run gets no time", cure)
            row.device = choose_device(cell.provider(row.provider).hardware, self.plan.settings.software_gpu).device
            assert cell.binary
            compiles_first(cell.binary, cell.provider(row.provider))  # which refuses what the GPU cannot run
        except StatusError as problem:
            return stopped(row, problem)
        if row.threads > len(machine.cores()):
            row.notes.append(f"{row.threads} threads share this machine's {len(machine.cores())} cores")
        if quota := machine.binding_quota(row.threads * row.callers):
            row.notes.append(f"a CPU quota of {quota:g} cores holds it back, and its step is what it can keep up")
        row.notes += unheld_keys(row, cell)
        return row

    def _refuse_if_hopeless(self, row: Row, cell: Inspected) -> None:
        record, provider, driver = cell.record, cell.provider(row.provider), DRIVERS[row.driver]
        scenario_of(row.mode).refuse_build(row, cell)
        if cell.binary is None:
            raise error_for(record.status)(record.reason or "")
        if row.provider not in record.all_providers:
            raise _no_such_provider(row.provider, record)
        if driver.loads and not getattr(cell.binary, driver.loads):
            raise Unsupported(*driver.lacking)
        scenario_of(row.mode).refuse_row(row, cell)
        if driver.beneath and row.driver not in provider.drivers:
            raise Unsupported(
                f"the {row.driver} driver does not take {row.provider}", f"Use --driver {driver.beneath}."
            )
        refuse_settings(row, cell, self.plan.sweep)
        if cell.binary.image and not provider.hardware.in_containers:
            cause = f"it runs in its image, which cannot reach {provider.hardware.needs}"
            raise Skipped(cause, "Name a wheel or library that runs on this machine.")

    def identity(self, workloads: list[Workload], rows: list[Row]) -> str:
        """A finished comparison stands for as long as this does not change."""
        binaries = [(row.variant, row.status, row.device, self.cells[row.cell].record.hashes) for row in rows]
        work = [(each.record.model_dump(), each.spec.finetune) for each in workloads]
        return digest_of(work, binaries, machine.this_machine().name)

    def comparison(self, workloads: list[Workload], rows: list[Row], launcher: Launcher) -> Comparison:
        """Installs and makes whatever the rows need. None of that counts against the budget."""
        scenario, measurements = scenario_of(rows[0].mode), []
        contexts = {each.spec.name: Context(self.plan, self.cells, each, launcher) for each in workloads}
        for row in (row for row in rows if row.status == "ok"):
            context, reference = contexts[row.workload], self.cells[row.cell].record.reference
            measurement = Measurement(
                row.model_copy(deep=True), context.workload, scenario, reference, self.plan.settings.tolerance
            )
            with measurement.catching_errors():
                scenario.prepare(measurement, context)
            measurements.append(measurement)

        def prove(alive: list[Measurement]) -> None:
            for name, context in contexts.items():
                scenario.prove([each for each in alive if each.row.workload == name], context)

        return Comparison(measurements, self.plan.pairing, self.identity(workloads, rows), prove)


def _no_such_provider(name: str, record: CellRecord) -> Unsupported:
    cause = f"this binary has no {name} provider, only {', '.join(record.usable_providers)}"
    refusals = [f"The plugin {each.source} was not used: {each.refusal}." for each in record.plugins if each.refusal]
    plugin = provider_named(short_name(name)).plugin
    return Unsupported(cause, " ".join(refusals) or (f"Add --plugin {plugin}." if plugin else ""))
