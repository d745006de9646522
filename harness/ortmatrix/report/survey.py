"""One pass over a results folder: the batch to show, the newest answer to each question, and the history."""

from dataclasses import dataclass
from pathlib import Path

from ortmatrix.analysis.batch import Batch, read_batches
from ortmatrix.analysis.finding import alert
from ortmatrix.analysis.history.series import ChangePoint, History
from ortmatrix.report.headline import headline
from ortmatrix.report.questions import QUESTIONS, Part, Reply
from ortmatrix.report.sentences import Sentence, sentences
from ortmatrix.targets.hardware import AMD
from ortmatrix.targets.providers import hardware_of
from ortmatrix.units import plural

MOST_REGRESSIONS_NAMED = 3


@dataclass(frozen=True)
class Answer:
    part: Part
    reply: Reply | None = None
    source: str = ""  # the run and machine that measured it

    @property
    def short(self) -> str:
        if self.reply:
            return self.reply.short
        return f"{self.part.name}: not measured" if self.part.name else "Not measured"

    @property
    def is_whole(self) -> bool:
        return bool(self.reply and not self.reply.lacking)


@dataclass(frozen=True)
class Survey:
    batch: Batch
    answers: dict[str, list[Answer]]  # by question
    history: History
    runs: int

    @property
    def headline(self) -> str:
        missing = f" {plural(len(self.batch.missing), 'shard')} stored no run." if self.batch.missing else ""
        return headline(self.batch.summary) + missing

    @property
    def questions_apply(self) -> bool:
        """They are about flavors and AMD's providers, and so say nothing of a run that has neither."""
        cells = self.batch.summary.cells
        about = any(cell.flavor not in (None, "inference") or hardware_of(cell.provider) is AMD for cell in cells)
        return about and self.batch.summary.compares_binaries

    @property
    def regressions(self) -> list[ChangePoint]:
        return [change for change in self.history.changes if change.is_worse]

    def findings(self) -> list[Sentence]:
        """The batch's own, and after its alerts the regressions that its runs are still part of."""
        shown = {run.header.id for run in self.batch.runs}
        current = [change for change in self.regressions if change.after.points[-1].run.id in shown]
        found = self.batch.findings() + [
            alert("regression", change=change) for change in current[:MOST_REGRESSIONS_NAMED]
        ]
        if len(current) > MOST_REGRESSIONS_NAMED:
            found.append(alert("more_regressions", count=len(current) - MOST_REGRESSIONS_NAMED))
        return sentences(sorted(found, key=lambda each: not each.alert))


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
