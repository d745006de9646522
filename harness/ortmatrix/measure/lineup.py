"""Which rows a run has, which of them can be measured here, and with what."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ortmatrix import upstream
from ortmatrix.binaries.binary import Binary
from ortmatrix.errors import Setback, Skipped, Unsupported, setback_of
from ortmatrix.launch.channel import Message
from ortmatrix.launch.launcher import Launch, Launcher, default_driver, prepare_launch
from ortmatrix.measure.baselines import choose_baselines
from ortmatrix.measure.comparison import Comparison
from ortmatrix.measure.entrant import Entrant, set_back
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord, Row
from ortmatrix.system import machine
from ortmatrix.system.digests import digest_of
from ortmatrix.workloads.artifacts import maker_for, training_artifacts
from ortmatrix.workloads.workload import Workload

LEARNING_RATES = {"built-in": 1e-3, "user's": 1e-5}  # a trained model needs small steps


@dataclass(frozen=True)
class Inspected:
    record: CellRecord
    binary: Binary | None = None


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
        return rows if self.plan.drivers else self._with_c_baselines(rows)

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
        if mode != "inference" and not upstream.PROVIDERS[provider].trains_from_python:
            return "c"
        flavor = upstream.FLAVORS[cell.record.flavor or "inference"]
        return default_driver(cell.binary) if cell.binary else "python" if flavor.makes_wheel else "c"

    def _with_c_baselines(self, rows: list[Row]) -> list[Row]:
        """A cell that runs only through C needs its baseline to run through C too."""
        measured = [row for row in rows if row.status == "ok"]
        twins = {}
        for row in (row for row in measured if row.driver == "c"):
            named = [other for other in measured if other.cell == self.plan.baseline]
            peers = [other for other in [*named, *measured] if other.provider == row.provider or other in named]
            others = [other for other in peers if other.cell != row.cell]
            if others and others[0].driver != "c":
                twins[others[0].key] = self._judged(others[0].model_copy(update={"driver": "c", "notes": []}))
        return [each for row in rows for each in (row, twins.get(row.key)) if each]

    def _judged(self, row: Row) -> Row:
        try:
            self._refuse_if_hopeless(row, self.cells[row.cell])
        except Setback as setback:
            return set_back(row, setback)
        return row

    def _refuse_if_hopeless(self, row: Row, cell: Inspected) -> None:
        record, provider = cell.record, upstream.PROVIDERS[row.provider]
        if row.mode != "inference" and not _has(record, "training_api"):
            raise Unsupported("this build has no training API")
        if cell.binary is None:
            raise setback_of(record.status)(record.reason or "")
        if row.provider not in record.providers:
            raise Unsupported(f"this binary has no {row.provider} provider, only {', '.join(record.providers)}")
        if row.driver == "python" and not cell.binary.module:
            raise Unsupported("this binary has no Python module", "Use --driver c.")
        if row.mode != "inference":
            maker_for(record.version)
            if row.driver == "python" and not provider.trains_from_python:
                raise Unsupported(f"the Python training API does not take {row.provider}", "Use --driver c.")
        if not machine.has_hardware(provider.hardware):
            raise Skipped(f"needs {machine.HARDWARE_NAMES[provider.hardware]}, and this machine has none")

    def identity(self, workload: Workload, rows: list[Row]) -> str:
        """A finished comparison stands for as long as this does not change."""
        binaries = [(row.key, row.status, self.cells[row.cell].record.sha256) for row in rows]
        return digest_of(workload.record.model_dump(), binaries, machine.this_machine().name)

    def comparison(self, workload: Workload, rows: list[Row], launcher: Launcher) -> Comparison:
        """Installs and makes whatever the rows need. None of that counts against the budget."""
        entrants = []
        for row in (row for row in rows if row.status == "ok"):
            cell = self.cells[row.cell]
            entrant = Entrant(row.model_copy(deep=True), Launch([], {}), {}, cell.record.reference)
            with entrant.bearing_setbacks():
                assert cell.binary
                entrant.launch = prepare_launch(cell.binary, row.driver, row.provider, self.plan.python)
                entrant.job = _job(entrant.row, workload, cell.record, launcher)
            entrants.append(entrant)
        return Comparison(workload, entrants, self.plan.baseline, self._across_drivers, self.identity(workload, rows))


def _has(record: CellRecord, feature: str) -> bool:
    """As probed or, for a cell without a binary, as its flavor promises."""
    with suppress(KeyError):
        return record.features[feature].present is not False
    return record.flavor is None or feature in upstream.FLAVORS[record.flavor].features


def _job(row: Row, workload: Workload, cell: CellRecord, launcher: Launcher) -> Message:
    if row.mode == "inference":
        return launcher.job(row.provider, model=workload.model, inputs=workload.inputs)
    artifacts = training_artifacts(workload, cell.version, launcher)
    if workload.spec.model:
        row.notes += [f"for training, the model was {repair}" for repair in artifacts.repairs]
    files = {role: path for role, path in artifacts.files.items() if role != "eval"}
    rate = LEARNING_RATES["user's" if workload.spec.model else "built-in"]
    return launcher.job(row.provider, artifacts=files, inputs=artifacts.inputs, learning_rate=rate)
