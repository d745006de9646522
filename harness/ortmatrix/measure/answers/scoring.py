"""Adds one example's outputs to a row's scores."""

from ortmatrix.measure.answers import labels, likeness
from ortmatrix.measure.answers.outputs import as_those_of, blank_outputs, differences
from ortmatrix.measure.answers.scores import Distances
from ortmatrix.measure.measurement import Measurement
from ortmatrix.records import Tally
from ortmatrix.worker.arrays import to_value
from ortmatrix.worker.values import Values
from ortmatrix.workloads.examples.example import Example

EXPECTED_TOLERANCE = 1e-3  # another program made them


def score(measurement: Measurement, number: int, ours: Values, theirs: Values | None) -> None:
    """`theirs` are the baseline's outputs for the example of this number, if it has a baseline."""
    scores, baseline, example = measurement.answer.scores, measurement.baseline, measurement.example(number)
    scores.count += 1
    if example and not measurement.scenario.stateful:
        _against_expected(measurement, number, example, ours)
        _against_labels(measurement, number, example, ours, theirs)
    if theirs is None or baseline is None or not measurement.has_inputs_of(baseline):
        return
    paired = ours if measurement.workload is baseline.workload else as_those_of(ours, theirs)
    if paired is not None:
        scores.distances = scores.distances or Distances()
        scores.distances.add(
            measurement.scenario.compare(measurement, baseline, paired, theirs), number, example.name if example else ""
        )


def add_likeness(measurement: Measurement, baseline: Measurement, ours: Values, theirs: Values) -> None:
    scores, random = measurement.answer.scores, {*measurement.answer.random, *baseline.answer.random}
    a, b = (
        likeness.tensors({name: each[name] for name in theirs if name in ours and name not in random})
        for each in (ours, theirs)
    )
    if baseline.workload.predicts_tokens:  # only the last position gives a token
        a, b = ({name: each[:, -1:] if each.ndim == 3 else each for name, each in side.items()} for side in (a, b))
    same, count = likeness.same_classes(a, b, baseline.workload.precision.labels)
    scores.same_best_classes, scores.best_classes = scores.same_best_classes + same, scores.best_classes + count
    cosines = (each for each in (scores.least_cosine, likeness.least_cosine(a, b)) if each is not None)
    scores.least_cosine = min(cosines, default=None)


def _against_expected(measurement: Measurement, number: int, example: Example, ours: Values) -> None:
    answer = measurement.answer
    if expected := {name: to_value(each) for name, each in example.expected.items() if name not in answer.random}:
        paired = as_those_of(ours, expected) or {}
        found = differences(paired, expected, lambda name: measurement.tolerance(name).at_least(EXPECTED_TOLERANCE))
        answer.scores.expected.add(found, number, example.name)
        answer.scores.telling_expected |= expected.keys() - blank_outputs(
            expected, measurement.workload.precision.fixed
        )


def _against_labels(
    measurement: Measurement, number: int, example: Example, ours: Values, theirs: Values | None
) -> None:
    """Two models may give one file's texts other tokens, and its labels other numbers."""
    scores, baseline, other = measurement.answer.scores, measurement.baseline, None
    if example.labels is None or scores.accuracy_reason or measurement.workload.decoder:
        return
    if theirs and baseline and baseline.workload.spec.inputs == measurement.workload.spec.inputs:
        other = labels.Attempt((baseline.example(number) or example).labels, likeness.tensors(theirs))
    scores.tally = scores.tally or Tally(paired=other is not None)
    try:
        labels.count(scores.tally, labels.Attempt(example.labels, likeness.tensors(ours)), other)
    except labels.NoAccuracy as error:
        scores.tally, scores.accuracy_reason = None, f"in {example.place}, {error}"
