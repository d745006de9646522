"""Which rows a run has, which of them can be measured here, and with what."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ortmatrix.binaries.device_fit import compiles_first
from ortmatrix.errors import Skipped, StatusError, Unsupported, error_for
from ortmatrix.launch.launcher import Launch, Launcher, default_driver
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement, stopped
from ortmatrix.measure.scenarios import RUNNERS
from ortmatrix.measure.scenarios.scenario import Context
from ortmatrix.measure.settings import refuse_settings, unheld_keys
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import sweep_for, without_provider_options
from ortmatrix.records import CellRecord, Row, Variant
from ortmatrix.system import machine
from ortmatrix.system.devices import choose_device
from ortmatrix.system.digests import digest_of
from ortmatrix.targets.drivers import DRIVERS, PYTHON, C, driver_beneath
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import CPU, provider_named, short_name, split_providers
from ortmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class RowPlanner:
    plan: Plan
    cells: dict[str, Inspected]

    def rows(self, workloads: list[str], mode: str) -> list[Row]:
        """Those of one comparison. Each that can be measured has its baseline."""
        own = [cell for cell in self.cells.values() if not cell.record.reference]
        rows = [row for cell in own for row in self._rows(cell, workloads, mode)]
        # A reference joins wherever it can run beside another cell.
        wanted = {row.provider for row in rows if row.status == "ok"}
        for cell in (cell for cell in self.cells.values() if cell.record.reference):
            rows += [row for row in self._rows(cell, workloads, mode) if row.status == "ok" and row.provider in wanted]
        rows = self._with_rows_beneath(rows if self.plan.drivers else self._with_c_baselines(rows))
        measured = {row.variant: row for row in rows if row.status == "ok"}
        for variant, baseline in self.plan.pairing.baselines(list(measured)).items():
            measured[variant].set_baseline(baseline)
        return rows

    def on_cpu(self, row: Row) -> Row:
        """The same binary, workload and mode on the CPU provider, to be checked and not timed."""
        driver = self._own_driver(self.cells[row.cell], row.mode, [CPU.name])
        settings = without_provider_options(row.variant.settings)
        return self._judged(row.variant._replace(provider=CPU.name, driver=driver, settings=settings), timed=False)

    def _rows(self, cell: Inspected, workloads: list[str], mode: str) -> Iterator[Row]:
        providers = self._providers(cell.record)
        sweeps = [
            (name, each) for name in providers for each in sweep_for(name, self.plan.sweep, self._has_several_providers)
        ]
        for workload, (provider, settings) in product(workloads, sweeps):
            # Providers that are compared with each other need one driver.
            together = providers if self.plan.pairing.across == "provider" else [provider]
            for driver in self.plan.drivers or [self._own_driver(cell, mode, together)]:
                yield self._judged(Variant(cell.record.id, workload, mode, provider, driver, settings))

    @cached_property
    def _has_several_providers(self) -> bool:
        return len({name for cell in self.cells.values() for name in self._providers(cell.record)}) > 1

    def _providers(self, record: CellRecord) -> list[str]:
        if record.reference:  # on its GPU if it has one, so that a CPU wheel and a GPU wheel can be listed together
            return [name for name in record.providers if provider_named(name).hardware.needs][-1:] or [CPU.name]
        own = split_providers(record.provider)
        if self.plan.pairing.across != "provider" or len(own) > 1:
            return own
        unasked = [name for name in record.usable_providers if not provider_named(name).only_when_named]
        others = unasked if own == [CPU.name] else own
        return list(dict.fromkeys([CPU.name, *others]))

    def _own_driver(self, cell: Inspected, mode: str, providers: list[str]) -> str:
        if any(RUNNERS[mode].needs_c(provider_named(name)) for name in providers):
            return C.name
        if cell.binary:
            return default_driver(cell.binary)
        return PYTHON.name if FLAVORS[cell.record.flavor or "inference"].makes_wheel else C.name

    def _with_c_baselines(self, rows: list[Row]) -> list[Row]:
        """A cell that runs only through C needs C rows to meet: its baseline's or, if it is the baseline, all."""
        measured = [row for row in rows if row.status == "ok" and self.plan.pairing.across == "binary"]
        twins = {}
        for row in (row for row in measured if row.driver == C.name):
            alike = [other for other in measured if other.settings == row.settings]
            named = [other for other in alike if other.cell == self.plan.baseline]
            peers = [other for other in [*named, *alike] if other.provider == row.provider or other in named]
            for other in (alike if row in named else peers) if peers[0] is row else peers[:1]:
                if other.driver != C.name:
                    twins[other.variant] = self._judged(other.variant._replace(driver=C.name))
        return [each for row in rows for each in (row, twins.get(row.variant)) if each]

    def _with_rows_beneath(self, rows: list[Row]) -> list[Row]:
        """A C# row needs its cell's C row, and an ORTModule row its PyTorch row."""
        found = {}
        for row in rows:
            if row.status == "ok" and (driver := driver_beneath(row.mode, row.driver)):
                beneath = self._judged(row.variant._replace(driver=driver))
                found[beneath.variant] = beneath
            found[row.variant] = row
        return list(found.values())

    def _judged(self, variant: Variant, timed: bool = True) -> Row:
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
            row.notes.append(f"warning: {row.threads} threads share this machine's {len(machine.cores())} cores")
        if quota := machine.binding_quota(row.threads):
            row.notes.append(f"a CPU quota of {quota:g} cores holds it back, and its step is what it can keep up")
        row.notes += unheld_keys(row, cell)
        return row

    def _refuse_if_hopeless(self, row: Row, cell: Inspected) -> None:
        record, provider, driver = cell.record, cell.provider(row.provider), DRIVERS[row.driver]
        RUNNERS[row.mode].refuse_build(row, cell)
        if cell.binary is None:
            raise error_for(record.status)(record.reason or "")
        if row.provider not in record.all_providers:
            raise _no_such_provider(row.provider, record)
        if driver.loads and not getattr(cell.binary, driver.loads):
            raise Unsupported(*driver.lacking)
        RUNNERS[row.mode].refuse_row(row, cell)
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
        runner, measurements = RUNNERS[rows[0].mode], []
        contexts = {each.spec.name: Context(self.plan, self.cells, each, launcher) for each in workloads}
        for row in (row for row in rows if row.status == "ok"):
            context, reference = contexts[row.workload], self.cells[row.cell].record.reference
            measurement = Measurement(
                row.model_copy(deep=True),
                Launch([], {}),
                {},
                context.workload,
                reference,
                self.plan.settings.tolerance,
            )
            with measurement.catching_errors():
                runner.prepare(measurement, context)
            measurements.append(measurement)

        def prove(alive: list[Measurement]) -> None:
            for name, context in contexts.items():
                runner.prove([each for each in alive if each.row.workload == name], context)

        return Comparison(measurements, self.plan.pairing, self.identity(workloads, rows), prove)


def _no_such_provider(name: str, record: CellRecord) -> Unsupported:
    cause = f"this binary has no {name} provider, only {', '.join(record.usable_providers)}"
    refusals = [f"The plugin {each.source} was not used: {each.refusal}." for each in record.plugins if each.refusal]
    plugin = provider_named(short_name(name)).plugin
    return Unsupported(cause, " ".join(refusals) or (f"Add --plugin {plugin}." if plugin else ""))
