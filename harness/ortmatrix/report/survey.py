"""One pass over a results folder: the batch to show, the newest answer to each question, and the history."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ortmatrix.analysis.batch import Batch, read_batches
from ortmatrix.analysis.history.series import ChangePoint, History
from ortmatrix.report.findings import Finding, findings, gaps, since, speed
from ortmatrix.report.headline import concluded
from ortmatrix.report.questions import QUESTIONS, Answer, Part
from ortmatrix.report.sections import Report
from ortmatrix.targets.hardware import AMD
from ortmatrix.targets.providers import hardware_of
from ortmatrix.units import plural

MOST_REGRESSIONS_NAMED = 3
RECENT_BATCHES = 6  # among which the last run is looked for


@dataclass(frozen=True)
class Survey:
    batch: Batch
    answers: dict[str, list[Answer]]  # by question
    history: History
    runs: int
    previous: Batch | None  # the last before it that has a row of it, on one of its machines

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
        return Report(summary, self.findings(), self.batch, self.changes(), self.answers if asked else {})

    def findings(self) -> list[Finding]:
        return [*(Finding(text, True) for text in gaps.of_shards(self.batch)), *findings(self.batch.summary)]

    def changes(self) -> list[Finding]:
        """Since the last run; and the regressions that its runs are still part of."""
        shown = {run.header.id for run in self.batch.runs}
        lasting = (each for each in self.regressions if each.after.points[-1].run.id in shown)
        # A size that grew in this very run is told below.
        current = [
            speed.in_the_history(it) for it in lasting if not (it.key.is_a_size and it.first_after.run.id in shown)
        ]
        if more := len(current[MOST_REGRESSIONS_NAMED:]):
            current[MOST_REGRESSIONS_NAMED:] = [f"The history has {more} more such regressions."]
        found = []
        if self.previous:
            nothing = f"No change in a binary, an output or a ratio was found since {self.previous.label}."
            found = list(since.changes_since(self.previous.summary, self.batch.summary)) or [Finding(nothing)]
        return sorted([*found, *(Finding(text, True) for text in current)], key=lambda each: not each.is_alert)


def survey(results: Path, chosen: str | None = None) -> Survey:
    parts = [part for each in QUESTIONS.values() for part in each]
    newest: dict[tuple[bool, Part], Answer] = {}  # made-up runs never answer for real ones
    history, runs, recent = History(), 0, deque[Batch](maxlen=RECENT_BATCHES)
    for batch in read_batches(results, chosen):
        for run in batch.runs:
            history.add(run)
        runs += len(batch.runs)
        recent.append(batch)
        for part in parts:
            found, known = Answer(part, part.answer(batch.summary), batch.label), newest.get((batch.synthetic, part))
            if found.is_whole or (found.reply and not (known and known.is_whole)):
                newest[batch.synthetic, part] = found
    answers = {
        question: [newest.get((batch.synthetic, part), Answer(part)) for part in each]
        for question, each in QUESTIONS.items()
    }

    def comparable(other: Batch) -> bool:
        alike = other.synthetic == batch.synthetic and {*other.machines} & {*batch.machines}
        return bool(alike) and since.shares_a_row(other.summary, batch.summary)

    return Survey(batch, answers, history, runs, next(filter(comparable, list(recent)[-2::-1]), None))
