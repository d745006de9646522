"""Which rows a run has, which of them can be measured here, and with what."""

from collections.abc import Iterator
from dataclasses import dataclass

from ortmatrix import upstream
from ortmatrix.errors import Setback, Skipped, Unsupported, setback_of
from ortmatrix.launch.launcher import Launch, Launcher, default_driver
from ortmatrix.measure.baselines import choose_baselines, driver_beneath
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.device_fit import needs_compiling
from ortmatrix.measure.entrant import Entrant, set_back
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.modes import MODES
from ortmatrix.measure.modes.mode import Stage
from ortmatrix.plan.plan import Plan
from ortmatrix.records import Row
from ortmatrix.system import gpus, machine
from ortmatrix.system.digests import digest_of
from ortmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class Lineup:
    plan: Plan
    cells: dict[str, Inspected]

    def rows(self, workload: str, mode: str) -> list[Row]:
        rows = [
            row for cell in self.cells.values() if not cell.record.reference for row in self._rows(cell, workload, mode)
        ]
        # A reference joins wherever it can run beside another cell.
        wanted = {row.provider for row in rows if row.status == "ok"}
        for cell in self.cells.values():
            if cell.record.reference:
                rows += [
                    row for row in self._rows(cell, workload, mode) if row.status == "ok" and row.provider in wanted
                ]
        return self._with_rows_beneath(rows if self.plan.drivers else self._with_c_baselines(rows))

    def planned_ratios(self, rows: list[Row]) -> int:
        measured = [row for row in rows if row.status == "ok"]
        places = choose_baselines(measured, self.plan.baseline, self._across_drivers)
        return sum(place != index for index, place in enumerate(places))

    @property
    def _across_drivers(self) -> bool:
        return len(self.plan.drivers) > 1

    def _rows(self, cell: Inspected, workload: str, mode: str) -> Iterator[Row]:
        record = cell.record
        # A reference runs on its GPU if it has one, so that a CPU wheel and a GPU wheel can be listed together.
        providers = record.providers[-1:] if record.reference else upstream.split_providers(record.provider)
        for provider in providers:
            for driver in self.plan.drivers or [self._own_driver(cell, mode, provider)]:
                yield self._judged(Row(cell=record.id, workload=workload, mode=mode, provider=provider, driver=driver))

    def _own_driver(self, cell: Inspected, mode: str, provider: str) -> str:
        if MODES[mode].needs_c(provider):
            return "c"
        flavor = upstream.FLAVORS[cell.record.flavor or "inference"]
        return default_driver(cell.binary) if cell.binary else "python" if flavor.makes_wheel else "c"

    def _with_c_baselines(self, rows: list[Row]) -> list[Row]:
        """A cell that runs only through C needs C rows to meet: its baseline's or, if it is the baseline, all."""
        measured = [row for row in rows if row.status == "ok"]
        twins = {}
        for row in (row for row in measured if row.driver == "c"):
            named = [other for other in measured if other.cell == self.plan.baseline]
            peers = [other for other in [*named, *measured] if other.provider == row.provider or other in named]
            for other in (measured if row in named else peers) if peers[0] is row else peers[:1]:
                if other.driver != "c":
                    twins[other.key] = self._judged(other.model_copy(update={"driver": "c", "notes": []}))
        return [each for row in rows for each in (row, twins.get(row.key)) if each]

    def _with_rows_beneath(self, rows: list[Row]) -> list[Row]:
        """A C# row needs its cell's C row, and an ORTModule row its PyTorch row."""
        found = {}
        for row in rows:
            if row.status == "ok" and (driver := driver_beneath(row)):
                beneath = self._judged(row.model_copy(update={"driver": driver, "notes": []}))
                found[beneath.key] = beneath
            found[row.key] = row
        return list(found.values())

    def _judged(self, row: Row) -> Row:
        try:
            self._refuse_if_hopeless(row, self.cells[row.cell])
        except Setback as setback:
            return set_back(row, setback)
        return row

    def _refuse_if_hopeless(self, row: Row, cell: Inspected) -> None:
        record, provider = cell.record, upstream.PROVIDERS[row.provider]
        MODES[row.mode].refuse_build(row, cell)
        if cell.binary is None:
            raise setback_of(record.status)(record.reason or "")
        if row.provider not in record.providers:
            raise Unsupported(f"this binary has no {row.provider} provider, only {', '.join(record.providers)}")
        if row.driver == "python" and not cell.binary.module:
            raise Unsupported("this binary has no Python module", "Use --driver c.")
        if row.driver == "csharp" and not cell.binary.library:
            raise Unsupported("this binary has no libonnxruntime.so for C# to load", "Use a training-apis build.")
        MODES[row.mode].refuse_row(row, cell)
        if not gpus.has_hardware(provider.hardware):
            raise Skipped(f"needs {gpus.NAMES[provider.hardware]}, and this machine has none")
        self._needs_compiling(row)

    def _needs_compiling(self, row: Row) -> bool:
        provider = upstream.PROVIDERS[row.provider]
        if provider.hardware == "cpu" or provider.compiles_subgraphs:
            return provider.compiles_subgraphs
        architectures = self.cells[row.cell].record.gpu_architectures
        return needs_compiling(architectures, gpus.find(provider.hardware)[0].architecture)

    def on_cpu(self, row: Row) -> Row:
        """The same binary, workload and mode on the CPU provider."""
        driver = self._own_driver(self.cells[row.cell], row.mode, "cpu")
        return self._judged(Row(cell=row.cell, workload=row.workload, mode=row.mode, provider="cpu", driver=driver))

    def identity(self, workload: Workload, rows: list[Row]) -> str:
        """A finished comparison stands for as long as this does not change."""
        binaries = [(row.key, row.status, self.cells[row.cell].record.sha256) for row in rows]
        return digest_of(workload.record.model_dump(), workload.spec.finetune, binaries, machine.this_machine().name)

    def comparison(self, workload: Workload, rows: list[Row], launcher: Launcher) -> Comparison:
        """Installs and makes whatever the rows need. None of that counts against the budget."""
        mode, stage, entrants = MODES[rows[0].mode], Stage(self.plan, self.cells, workload, launcher), []
        for row in (row for row in rows if row.status == "ok"):
            entrant = Entrant(row.model_copy(deep=True), Launch([], {}), {}, self.cells[row.cell].record.reference)
            entrant.compiles_first = self._needs_compiling(row)
            with entrant.bearing_setbacks():
                mode.prepare(entrant, stage)
            entrants.append(entrant)
        identity = self.identity(workload, rows)
        return Comparison(
            workload, entrants, self.plan.baseline, self._across_drivers, identity, lambda ok: mode.prove(ok, stage)
        )
