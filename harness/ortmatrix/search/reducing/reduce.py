"""Strings the steps of a reduction together."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import onnx

from ortmatrix.errors import Failed, InputError, OrtmatrixError
from ortmatrix.measure.rows import RowPlanner
from ortmatrix.pipeline.inspection import inspect_cell
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.plan import Plan
from ortmatrix.search.reducing.answer import Finished, Reduction
from ortmatrix.search.reducing.bench import Bench
from ortmatrix.search.reducing.optimizers import find_cure
from ortmatrix.search.reducing.progress import Progress
from ortmatrix.search.reducing.showing import Sameness, Showing, look
from ortmatrix.search.reducing.shrinker import Shrinker
from ortmatrix.search.reducing.start import NoSymptom, Start, find_start, inputs_of
from ortmatrix.system import machine
from ortmatrix.system.cache import discard, locked, working_folder
from ortmatrix.system.progress import say, tick
from ortmatrix.targets.optimizers import disabling
from ortmatrix.units import plural
from ortmatrix.workloads.cutting.anonymous import anonymous, custom_operators
from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.cutting.cut import with_types
from ortmatrix.workloads.cutting.seeded import cannot_be_seeded, seeded, self_contained
from ortmatrix.workloads.model_file import is_ort_format, weight_files
from ortmatrix.workloads.workload import prepare_workload

SEEDS = 3
Deliver = Callable[[Case, Finished | None], None]  # without the second, the search was interrupted


def reduce(plan: Plan, asked: str | None, keep_values: bool, deliver: Deliver) -> Reduction:
    (spec,) = plan.workloads
    if spec.model and is_ort_format(spec.model):
        raise InputError("a model in the .ort format cannot be cut", "Name its .onnx file.")
    workload = prepare_workload(spec)
    request = [cell.binary for cell in plan.cells], plan.digest, workload.record.hashes, asked, machine.cpu_name()
    progress = Progress(working_folder("reductions", request, f"the reduction of {spec.name}"))
    with locked(progress.folder.with_name(f"{progress.folder.name}-use"), "this reduction"):
        state = progress.state()
        start = state.start if state else find_start(plan, asked)
        if isinstance(start, NoSymptom):
            discard(progress.folder)
            return Reduction(unchecked=start.unchecked)
        if not state:
            progress.keep(start)
        with workspace(plan.settings) as launcher, launcher.folder() as folder:
            cells = {cell.id: inspect_cell(cell, plan, launcher, lambda name, text: None) for cell in plan.cells}
            for record in (cell.record for cell in cells.values() if not cell.binary):
                raise Failed(f"{record.id} cannot be used: {record.reason}")
            model = onnx.load(workload.model, load_external_data=False)
            for location, source in weight_files(str(workload.model), model).items():
                (folder / location).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / location)
            whole, names = anonymous(Case(model, inputs_of(workload, start), folder))
            bench = Bench(RowPlanner(plan, cells), launcher, start.good.variant, start.bad.variant)
            search = _Search(bench, start, whole, progress, keep_values)
            found = search.run(names.get(str(start.first_node)), deliver)
    if not found.is_withheld:  # else --keep-values goes on from here
        discard(progress.folder)
    return found


@dataclass
class _Search:
    bench: Bench
    start: Start
    whole: Case
    progress: Progress
    keep_values: bool

    def run(self, place: str | None, deliver: Deliver) -> Reduction:
        if not (shrinker := self._resumed() or self._begun(place)):
            return Reduction(unchecked=["It showed once, and not again in a copy of the model without its names."])
        try:
            shrinker.shrink(self.start.operator)
            if not (final := self._final(shrinker)):
                return Reduction(unchecked=["It did not show again when the smallest models were measured afresh."])
            cure = find_cure(self.bench, self.start.symptom, final.case, self.whole)
        except BaseException as ending:
            is_private = cannot_be_seeded(shrinker.case) or custom_operators(shrinker.case)
            if not isinstance(ending, Exception) and not is_private:  # it was interrupted
                with suppress(OrtmatrixError):
                    deliver(seeded(shrinker.case, 0), None)
            raise
        custom = custom_operators(final.case)
        found = Reduction(
            symptom=self.start.symptom.name,
            nodes=final.case.size,
            operators=final.case.operators,
            custom_operators=custom,
            optimizer=disabling(cure.optimizers) if cure and cure.optimizers else None,
            has_your_values=final.has_users_values and self.keep_values,
            needs_your_values=final.has_users_values and not self.keep_values,
            needs_your_operators=bool(custom) and not self.keep_values,
            original_nodes=self.whole.size,
            evidence=final.showing.evidence,
            share=final.share,
            cure=cure,
            trials=self.bench.trials,
        )
        if not found.is_withheld:
            deliver(final.case, self._finished(final, found))
        return found

    def _resumed(self) -> Shrinker | None:
        state, case = self.progress.state(), self.progress.smallest(self.whole.folder)
        if not (state and state.same and case and (showing := look(self.bench, self.start.symptom, case))):
            return None
        say(f"Going on with an interrupted reduction, which has come to {plural(case.size, 'node')}")
        return self._shrinker(state.same, case, showing)

    def _begun(self, place: str | None) -> Shrinker | None:
        tries = (look(self.bench, self.start.symptom, self.whole) for _ in range(2))
        if not (showing := next(filter(None, tries), None)):
            if reason := self.bench.run(self.whole, [self.bench.good])[0].row.reason:
                raise Failed(f"GOOD runs the model, but not the copy without names that is to be cut: {reason}")
            return None
        say(f"With {plural(self.whole.size, 'node')}: {showing.evidence}")
        same = Sameness(error=showing.error, place=place, added=showing.added, suspects=list(self.whole.nodes))
        return self._shrinker(same, self.whole, showing)

    def _shrinker(self, same: Sameness, case: Case, showing: Showing) -> Shrinker:
        return Shrinker(self.bench, self.start.symptom, same, case, showing, partial(self.progress.keep, self.start))

    def _final(self, shrinker: Shrinker) -> "_Final | None":
        """The smallest case that shows it afresh, as it will be written: with seeded values, if any will do."""
        tick("Trying seeded values")
        real = None
        for case, same in [(shrinker.case, shrinker.same), *shrinker.earlier]:
            # A smaller size may show it only on the user's values, so those before it are tried too.
            if real and case.size > real.case.size:
                break
            for seed in () if cannot_be_seeded(case) else range(SEEDS if case is shrinker.case else 1):
                if final := self._confirmed(shrinker, seeded(case, seed), same):
                    return final
            if not real and (final := self._confirmed(shrinker, self_contained(case), same)):
                real = final._replace(has_users_values=True)
        return real

    def _confirmed(self, shrinker: Shrinker, case: Case, same: Sameness) -> "_Final | None":
        """The trial that chose a case may have been lucky, so the figures are those of a further one."""
        if not shrinker.shows(case, same):
            return None
        case = with_types(case, self.bench.run(case, [self.bench.good])[0].outputs)
        showing = shrinker.shows(case, same)
        return _Final(case, showing, showing.added / same.added if same.added else None) if showing else None

    def _finished(self, final: "_Final", found: Reduction) -> Finished:
        for name in final.showing.differing[:1]:
            seen = self.bench.run(final.case, [self.bench.good, self.bench.bad])
            return Finished(found, self.start, name, *(each.outputs.get(name) for each in seen))
        return Finished(found, self.start)


class _Final(NamedTuple):
    case: Case
    showing: Showing
    share: float | None
    has_users_values: bool = False
