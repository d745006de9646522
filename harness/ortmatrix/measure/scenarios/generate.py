"""Mode generate: a prompt, and then one token after another. Its answer is those tokens and their logits."""

from typing import Any

import numpy as np

from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.measure.answers.outputs import differences
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.inference import Inference
from ortmatrix.measure.scenarios.scenario import Context
from ortmatrix.records import GENERATED_TOKENS
from ortmatrix.worker.arrays import to_array, to_value
from ortmatrix.worker.generation import BEST, LOGITS, TOKENS
from ortmatrix.worker.messages import Feed, Job
from ortmatrix.worker.values import Values


class Generate(Inference):
    traceable = False

    def more_of_the_job(self, context: Context) -> Job:
        assert context.workload.decoder
        return {"decoder": context.workload.decoder}

    def note_answer(self, measurement: Measurement, example: int, outputs: Values) -> None:
        answer, tokens = measurement.answer, to_array(outputs[TOKENS])
        if answer.tokens is None:
            answer.tokens = np.zeros((len(measurement.fed.examples), len(tokens)), "int32")
        answer.tokens[example] = tokens
        # Logits that say nothing give token 0 on any binary.
        answer.blank = {**answer.blank, GENERATED_TOKENS: answer.blank[LOGITS]} if LOGITS in answer.blank else {}

    def compare(
        self, measurement: Measurement, baseline: Measurement, ours: Values, theirs: Values
    ) -> dict[str, Difference]:
        """Up to the end of the baseline's text, or to the token at which the two part."""
        own, expected = (to_array(each[TOKENS]) for each in (ours, theirs))
        ends = np.flatnonzero(np.isin(expected, baseline.workload.end_tokens))
        length = int(ends[0]) + 1 if ends.size else len(expected)
        parting = next((at for at in range(length) if own[at] != expected[at]), None)
        measurement.answer.scores.partings[parting] += 1
        shared = length if parting is None else parting + 1
        a, b = ({LOGITS: to_value(_logits(each)[:shared])} for each in (ours, theirs))
        # The earlier that a text parts, the worse.
        text = (
            Difference(0.0)
            if parting is None
            else Difference(1 - parting / len(expected), f"from new token {parting + 1} on")
        )
        return differences(a, b, lambda _: baseline.tolerance(baseline.job["decoder"]["logits"])) | {
            GENERATED_TOKENS: text
        }

    def feed(self, measurement: Measurement, example: int) -> Feed:
        """The baseline's tokens, but for the last, which nothing follows."""
        tokens, feed = _tokens_for(measurement)[example], super().feed(measurement, example)
        own = np.array_equal(tokens, measurement.answer.tokens[example])
        digests = {name: each for name, each in feed["digests"].items() if own and name == LOGITS}
        return Feed(number=example, digests=digests, tokens=tokens[:-1].tolist())


def _logits(outputs: Values) -> Any:
    """With each token's best. Where rounding tips a choice, the two best are still alike."""
    return np.column_stack([to_array(outputs[LOGITS]), to_array(outputs[BEST])])


def _tokens_for(measurement: Measurement) -> Any:
    baseline = measurement.other_side
    return _tokens_for(baseline) if baseline and measurement.has_inputs_of(baseline) else measurement.answer.tokens


SCENARIO = Generate()
