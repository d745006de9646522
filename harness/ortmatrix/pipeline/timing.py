"""Measures a run's comparisons, and gives the time that the decided rows have saved to the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ortmatrix.analysis.stopping import StoppingRule
from ortmatrix.launch.launcher import Launcher
from ortmatrix.launch.worker import REFUSED_A_STEP
from ortmatrix.measure.comparison import Comparison, go_on, measure
from ortmatrix.records import ComparisonRecord, Row, SetRecord
from ortmatrix.report.units import listed, plural
from ortmatrix.store.writer import RunWriter
from ortmatrix.system.progress import say
from ortmatrix.targets.drivers import MODES
from ortmatrix.workloads.workload import Workload


@dataclass
class Timing:
    launcher: Launcher
    writer: RunWriter
    planned: int  # how many rows of the run have a baseline
    saved_seconds: float = 0.0
    waiting: list[Comparison] = field(default_factory=list)

    def measure(self, comparison: Comparison) -> None:
        settings = self.launcher.settings
        # A reference is there for the history, which needs exact ratios more than quick verdicts.
        if not (settings.full_budget or any(each.reference for each in comparison.measurements)):
            comparison.referee = StoppingRule(settings, self.planned)
        self._store(comparison, measure(comparison, self.launcher, self.writer.save_log))
        # Only what comparisons save is shared, so that they take no more than the budget on average.
        if any(each.row.has_baseline for each in comparison.measurements):
            self.saved_seconds += comparison.unused_seconds
        if comparison.undecided():
            self.waiting.append(comparison)
        else:
            comparison.discard_answers()

    def spend_what_was_saved(self) -> None:
        counts = [len(each.undecided()) for each in self.waiting]
        for number, comparison in enumerate(self.waiting):
            seconds = self.saved_seconds * counts[number] / sum(counts[number:])
            if seconds > comparison.set_seconds:
                rows = [each.row for each in comparison.undecided()]
                task = f"{listed(list(dict.fromkeys(row.workload for row in rows)), 3)}, {rows[0].mode}"
                say(f"{task}: up to {seconds:.0f} s more for {plural(len(rows), 'undecided row')}")
                self._store(comparison, go_on(comparison, self.launcher, self.writer.save_log, seconds))
                self.saved_seconds -= seconds - comparison.unused_seconds

    def _store(self, comparison: Comparison, records: Iterable[SetRecord | ComparisonRecord]) -> None:
        workloads = {each.workload.spec.name: each.workload for each in comparison.measurements}
        for record in records:
            if isinstance(record, ComparisonRecord):
                for name, workload in workloads.items():
                    _blame_our_guess(workload, [row for row in record.rows if row.workload == name])
            self.writer.append(record)


def _blame_our_guess(workload: Workload, rows: list[Row]) -> None:
    """Where every binary loads the model and none takes a step on what was guessed, no binary is at fault."""
    if not workload.guesses or any(row.status == "ok" for row in rows):
        return
    for row in rows:
        about_inputs = workload.record.guessed_inputs or not MODES[row.mode].trains
        if row.status == "failed" and about_inputs and str(row.reason).startswith(REFUSED_A_STEP):
            cause = f"no binary runs it on what ortmatrix guessed for {workload.guesses} ({row.reason})"
            row.status, row.needs_inputs = "skipped", True
            row.reason = (
                f"{cause}. Give real inputs with --inputs{', or sizes with --shape' * workload.has_open_sizes}."
            )
