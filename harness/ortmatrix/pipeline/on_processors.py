"""`--on` a processor: which binary is emulated, on which workloads, and whose outputs it must give."""

import itertools
import platform
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from packaging.requirements import Requirement

from ortmatrix.binaries.downloads import NoWheel, download_wheel
from ortmatrix.binaries.foreign import foreign_binaries
from ortmatrix.binaries.obtain import obtain
from ortmatrix.binaries.requirements import platform_of
from ortmatrix.errors import Skipped, StatusError
from ortmatrix.launch.launcher import Launcher, default_driver
from ortmatrix.measure.emulation.answers import PythonDoesNotRun, emulated_outcome
from ortmatrix.measure.emulation.qemu import emulated
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.plan.binary_names import is_requirement
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import RowSettings, of_the_session
from ortmatrix.records import CellRecord, RunsOn, Variant
from ortmatrix.system.progress import tick
from ortmatrix.targets.drivers import MODES, PYTHON, C
from ortmatrix.targets.platforms import NEWEST_SYSROOT, wheel_tags
from ortmatrix.targets.providers import CPU
from ortmatrix.targets.releases import published_requirement
from ortmatrix.targets.systems import OS_NAMES, PROCESSORS, Processor
from ortmatrix.units import listed
from ortmatrix.workloads.workload import Workload


def try_processors(
    cells: Sequence[Inspected], workloads: list[Workload], plan: Plan, launcher: Launcher
) -> list[CellRecord]:
    """Gives the records that it has changed."""
    tried = [cell for cell in cells if cell.record.platform and not cell.record.reference]
    names = [name for name in plan.runs_on if name in PROCESSORS]
    trial = _Trial([each for each in workloads if not each.spec.for_gpus], plan, launcher, tried)
    for cell, name in ((cell, name) for cell in tried for name in names):
        tick(f"Trying {cell.record.id} on {name}")
        try:
            cell.record.runs_on[name] = trial.outcome(cell, PROCESSORS[name])
        except NoWheel as lack:
            cell.record.runs_on[name] = RunsOn(outcome="fails", how="read", reason=lack.cause)
        except StatusError as problem:
            cell.record.runs_on[name] = RunsOn(outcome="unknown", how="emulated", reason=str(problem).rstrip("."))
    return [cell.record for cell in tried if names]


def _runs_here(cell: Inspected) -> bool:
    needed = cell.record.platform
    return bool(cell.binary and needed and (needed.os, needed.machine) == ("linux", platform.machine()))


class _Task(NamedTuple):
    workload: Workload
    mode: str
    settings: RowSettings


@dataclass
class _Trial:
    workloads: list[Workload]
    plan: Plan
    launcher: Launcher
    cells: list[Inspected]

    def outcome(self, cell: Inspected, processor: Processor) -> RunsOn:
        needed = cell.record.platform
        assert needed
        if needed.machine != processor.machine and not self._requirement(cell):
            return RunsOn(outcome="fails", how="read", reason=f"it is for {needed.machine}, not {processor.machine}")
        if needed.os != "linux" or not cell.binary:
            cause = f"a binary for {OS_NAMES[needed.os]} cannot be emulated" if cell.binary else "it does not run here"
            raise Skipped(cause)
        ours = cell if needed.machine == processor.machine else self._wheel_for(cell, processor.machine)
        native = cell if _runs_here(cell) else self._native_like(cell)
        found = sorted(self._outcomes(ours, native, processor), key=lambda each: -each.gravity)
        if not found:
            raise Skipped("it runs none of the workloads, even here")
        if found[0].outcome == "runs":
            whose = "it gives here" if native is cell else f"{native and native.record.id} gives here"
            found[0].reason = f"{listed([each.reason for each in found], 4)}: the outputs that {whose}"
        found[0].reason += f" (its wheel for {processor.machine})" if ours is not cell else ""
        return found[0]

    def _outcomes(self, cell: Inspected, native: Inspected | None, processor: Processor) -> Iterator[RunsOn]:
        modes = [mode for mode in self.plan.modes if MODES[mode].cpu_check]
        sweep = list(dict.fromkeys(map(of_the_session, self.plan.sweep)))
        for workload, mode, settings, drivers in itertools.product(self.workloads, modes, sweep, self._drivers(cell)):
            if not workload.spec.runs_in(mode):
                continue
            task = _Task(workload, mode, settings)
            try:
                found = self._through_a_driver(cell, native, processor, task, drivers)
            except StatusError as problem:
                found = RunsOn(outcome="unknown", how="emulated", reason=str(problem).rstrip("."))
            if not found:
                continue
            found.reason += "".join(f", {name}={value}" for name, value in settings if sweep[1:])
            yield found
            if found.outcome == "fails":
                return

    def _drivers(self, cell: Inspected) -> list[list[str]]:
        """Each is a trial of its own, with the driver that stands in where NumPy is in the way."""
        assert cell.binary
        has = [name for name, part in ((PYTHON.name, cell.binary.module), (C.name, cell.binary.library)) if part]
        return [[name] for name in self.plan.drivers if name in has] or [has]

    def _through_a_driver(
        self, cell: Inspected, native: Inspected | None, processor: Processor, task: _Task, drivers: list[str]
    ) -> RunsOn | None:
        """None for what it does nowhere, such as training in a build for inference."""
        if not (ours := self._prepared(cell, task, drivers[0])):
            return None
        assert cell.binary
        ours.launch = emulated(ours.launch, cell.binary, cell.record.version, processor, self.launcher.scratch)
        try:
            return emulated_outcome(ours, self._prepared(native, task) if native else None, self.launcher)
        except PythonDoesNotRun:
            if not drivers[1:]:
                raise
        found = self._through_a_driver(cell, native, processor, task, drivers[1:])
        assert found
        found.reason += " (through C, as NumPy does not run there)"
        return found

    def _prepared(self, cell: Inspected, task: _Task, driver: str | None = None) -> Measurement | None:
        assert cell.binary
        planner, driver = RowPlanner(self.plan, {cell.record.id: cell}), driver or default_driver(cell.binary)
        variant = Variant(cell.record.id, task.workload.spec.name, task.mode, CPU.name, driver, task.settings)
        rows = [planner.judged(variant, timed=False)]
        for measurement in planner.comparison([task.workload], rows, self.launcher).measurements:
            if measurement.error:
                raise measurement.error
            return measurement
        return None

    def _requirement(self, cell: Inspected) -> str | None:
        """As it was planned. In a record, a file that lies in the working folder looks like one too."""
        named = next((each.binary for each in self.plan.cells if each.id == cell.record.id), None)
        return named if named and is_requirement(named) and not cell.record.build else None

    def _wheel_for(self, cell: Inspected, machine: str) -> Inspected:
        """What pip would install there."""
        package = Requirement(str(self._requirement(cell))).name
        tags = wheel_tags(NEWEST_SYSROOT, machine)
        wheel, _ = download_wheel(f"{package}=={cell.record.version}", self.plan.python, tags)
        (binary,), _ = foreign_binaries(str(wheel), self.plan.python)
        if self.plan.custom_ops:
            raise Skipped(f"its custom operators are not for {machine}")
        return Inspected(cell.record.model_copy(update={"platform": platform_of(binary)}), binary)

    def _native_like(self, cell: Inspected) -> Inspected | None:
        """The baseline or, without one, the published wheel of its release."""
        if found := sorted(filter(_runs_here, self.cells), key=lambda each: not each.record.named_baseline):
            return found[0]
        named = published_requirement(cell.record.flavor or "inference", CPU.name, str(cell.record.version))
        with suppress(StatusError):
            if named and (binary := obtain(named, self.plan.python)):
                like = {"id": named, "platform": platform_of(binary), "extent": "full"}
                return Inspected(cell.record.model_copy(update=like), binary)
        return None
