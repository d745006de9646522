"""Takes every row through every example before any is timed, and scores its outputs."""

from contextlib import ExitStack

import numpy as np

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.answers.outputs import blank_outputs
from ortmatrix.measure.answers.rows import conclude_answers
from ortmatrix.measure.answers.scores import Scores
from ortmatrix.measure.answers.scoring import score
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.slow_examples import slow_example
from ortmatrix.measure.timing.groups import in_groups
from ortmatrix.measure.timing.starts import start_workers
from ortmatrix.system.progress import counting
from ortmatrix.worker.messages import Answered, Feed
from ortmatrix.worker.serve import Requests
from ortmatrix.worker.values import Values, read_values

# Timed steps are held against the outputs of the examples that are timed first.
MOST_KEPT, MOST_KEPT_BYTES = 256, 2**28


def compare_answers(measurements: list[Measurement], launcher: Launcher) -> None:
    """Each has been checked, and has its baseline."""
    for each in (each for each in measurements if not each.feeder):
        each.answer.scores, other = Scores(), each.other_side
        score(each, 0, each.answer.read(), other.answer.read() if other else None)
    done: list[Measurement] = []
    for group in in_groups([each for each in measurements if each.feeder]):
        with ExitStack() as stack:
            _Pass(group, done, launcher, stack).go_through()
        done += group
    for each in (each for each in measurements if each.ok):
        conclude_answers(each)


class _Pass:
    """Its workers answer each example at once, so that no outputs have to be kept for later."""

    def __init__(self, group: list[Measurement], done: list[Measurement], launcher: Launcher, stack: ExitStack) -> None:
        self.workers = start_workers([each for each in group if each.ok], stack, launcher)
        self.threshold = launcher.settings.threshold
        self.new = [each for each in self.workers if each not in done]
        # A row may be here only as the baseline of another, and without its own.
        self.scored = [each for each in self.workers if each.other_side in (None, *self.workers)]
        self.watched = {each: set(each.fed.examples.order[:MOST_KEPT].tolist()) for each in self.new}
        self.seconds = {each: np.full(len(each.fed.examples), 1e-7) for each in self.workers}
        self.kept_bytes = dict.fromkeys(self.new, 0)
        for each in self.scored:
            each.answer.scores = Scores()
        for each, worker in self.workers.items():
            with each.catching_errors():
                worker.ask(Requests.load, job=each.job)

    def go_through(self) -> None:
        if not self.workers:
            return
        row = next(iter(self.workers)).row
        for number in counting(max(map(len, self.seconds.values())), f"{row.workload}, {row.mode}: checking examples"):
            replies = self._ask([each for each in self.workers if number < len(self.seconds[each])], number)
            outputs = {each: self._take(each, number, reply) for each, reply in replies.items()}
            for each in (each for each in self.scored if each in outputs):
                theirs = outputs.get(each.other_side) if each.other_side else None
                score(each, number, outputs[each], theirs)
        for each in self.new:
            each.step_seconds = float(self.seconds[each].mean())
        for each in self.scored:
            if each.ok and each.other_side and each.other_side.ok and each.has_inputs_of(each.other_side):
                self._find_slow_example(each, each.other_side)

    def _ask(self, measurements: list[Measurement], number: int) -> dict[Measurement, Answered]:
        for each in (each for each in measurements if each.ok):
            with each.catching_errors():
                feed = Feed(inputs=each.fed.files([number])[0], new_tokens=each.workload.record.new_tokens or 0)
                self.workers[each].send(Requests.outputs, path=self.workers[each].folder / "outputs", feed=feed)
        replies = {}
        for each in (each for each in measurements if each.ok):
            with each.catching_errors(each.fed.written[number]):
                replies[each] = self.workers[each].receive()
        return replies

    def _take(self, measurement: Measurement, number: int, reply: Answered) -> Values:
        answer, path = measurement.answer, self.workers[measurement].folder / "outputs"
        outputs, self.seconds[measurement][number] = read_values(str(path)), reply["seconds"]
        if measurement in self.new:
            blank = blank_outputs(outputs, measurement.workload.precision.fixed) if answer.blank or not number else {}
            answer.blank = {name: how for name, how in blank.items() if name in answer.blank or not number}
            measurement.scenario.note_answer(measurement, number, outputs)
            has_room = number in self.watched[measurement] and self.kept_bytes[measurement] < MOST_KEPT_BYTES
            if has_room and reply.get("digests"):
                self.kept_bytes[measurement] += path.stat().st_size
                answer.kept[number] = reply["digests"]
                path.rename(answer.path_of(number))
        path.unlink(missing_ok=True)  # to write over a file makes some file systems wait for the disk
        return outputs

    def _find_slow_example(self, measurement: Measurement, baseline: Measurement) -> None:
        def again(number: int) -> tuple[float, float]:
            ours, theirs = (
                self._ask([each], number).get(each, {}).get("seconds", 0) for each in (measurement, baseline)
            )
            return ours, theirs

        number = slow_example(self.seconds[measurement], self.seconds[baseline], again, self.threshold)
        if number is not None:
            with measurement.catching_errors():
                measurement.answer.scores.slow_example = measurement.fed.examples[number].name
