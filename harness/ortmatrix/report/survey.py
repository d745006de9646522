"""One pass over a results folder: the batch to show, the newest answer to each question, and the history."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ortmatrix.analysis.batch import Batch, read_batches
from ortmatrix.analysis.history.series import ChangePoint, History
from ortmatrix.report.findings import Finding, findings, gaps, speed
from ortmatrix.report.headline import concluded
from ortmatrix.report.questions import QUESTIONS, Answer, Part
from ortmatrix.report.sections import Report
from ortmatrix.targets.hardware import AMD
from ortmatrix.targets.providers import hardware_of
from ortmatrix.units import plural

MOST_REGRESSIONS_NAMED = 3


@dataclass(frozen=True)
class Survey:
    batch: Batch
    answers: dict[str, list[Answer]]  # by question
    history: History
    runs: int

    @property
    def regressions(self) -> list[ChangePoint]:
        return [change for change in self.history.changes if change.is_worse]

    @cached_property
    def report(self) -> Report:
        summary = concluded(self.batch.summary)
        summary.headline += f" {plural(len(self.batch.missing), 'shard')} stored no run." if self.batch.missing else ""
        # The questions are about flavors and AMD's providers, and say nothing of a run that has neither.
        asked = any(
            cell.flavor not in (None, "inference") or hardware_of(cell.provider) is AMD for cell in summary.cells
        )
        return Report(summary, self.findings(), self.batch, self.answers if asked else {})

    def findings(self) -> list[Finding]:
        """The batch's own, and after its alerts the regressions that its runs are still part of."""
        shown = {run.header.id for run in self.batch.runs}
        current = [speed.in_the_history(each) for each in self.regressions if each.after.points[-1].run.id in shown]
        if more := len(current[MOST_REGRESSIONS_NAMED:]):
            current[MOST_REGRESSIONS_NAMED:] = [f"The history has {more} more such regressions."]
        before, after = ([Finding(text, True) for text in texts] for texts in (gaps.of_shards(self.batch), current))
        return sorted([*before, *findings(self.batch.summary), *after], key=lambda each: not each.is_alert)


def survey(results: Path, chosen: str | None = None) -> Survey:
    parts = [part for each in QUESTIONS.values() for part in each]
    newest: dict[tuple[bool, Part], Answer] = {}  # made-up runs never answer for real ones
    history, runs = History(), 0
    for batch in read_batches(results, chosen):
        for run in batch.runs:
            history.add(run)
        runs += len(batch.runs)
        for part in parts:
            found, known = Answer(part, part.answer(batch.summary), batch.label), newest.get((batch.synthetic, part))
            if found.is_whole or (found.reply and not (known and known.is_whole)):
                newest[batch.synthetic, part] = found
    answers = {
        question: [newest.get((batch.synthetic, part), Answer(part)) for part in each]
        for question, each in QUESTIONS.items()
    }
    return Survey(batch, answers, history, runs)
