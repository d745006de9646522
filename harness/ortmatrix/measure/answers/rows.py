"""Sets a row's outputs or losses against its baseline's, and against those that the user's test data expects."""

from collections.abc import Mapping

from ortmatrix.measure.answers.numbers import Difference
from ortmatrix.measure.answers.outputs import as_those_of, blank_outputs, differences, divergence, largest_error
from ortmatrix.measure.measurement import Measurement
from ortmatrix.records import Agreement, Divergence

EXPECTED_TOLERANCE = 1e-3  # another program made them
SMALLEST_FALL = 1e-5  # of the loss; a smaller one may be rounding


def compare_with_expected(measurement: Measurement) -> None:
    row, answer, expected = measurement.row, measurement.answer, measurement.workload.expected
    if expected := {name: value for name, value in expected.items() if name not in answer.random}:
        ours = as_those_of(answer.read(), expected) or {}
        found = differences(ours, expected, lambda name: measurement.tolerance(name).at_least(EXPECTED_TOLERANCE))
        row.expected_divergence, row.expected_outputs = (
            divergence(found),
            agreement(found, blank_outputs(expected, measurement.workload.precision.fixed)),
        )


def agreement(found: Mapping[str, Difference], blank: Mapping[str, str]) -> Agreement | None:
    return "differ" if divergence(found) else "agree" if found.keys() - blank.keys() else None


def compare_answers(measurement: Measurement) -> None:
    baseline, measurement.answer.differences = measurement.baseline, None
    if baseline and baseline is not measurement and _has_its_inputs(measurement, baseline):
        ours, theirs = measurement.answer.read(), baseline.answer.read()
        paired = ours if measurement.workload is baseline.workload else as_those_of(ours, theirs)
        if paired is not None:
            measurement.answer.differences = differences(paired, theirs, baseline.tolerance)
    conclude_answers(measurement)


def conclude_answers(measurement: Measurement) -> None:
    """From the first steps' differences, and from all that the later steps have shown so far."""
    row, baseline, ours = measurement.row, measurement.baseline, measurement.answer
    earlier, row.outputs, row.divergence, row.output_error, row.outputs_reason = row.divergence, None, None, None, None
    if baseline is None or baseline is measurement:
        if ours.blank and not ours.names - ours.blank.keys():
            row.notes.append(f"{_told(ours.blank)}; {measurement.workload.cure_for_blank_outputs}")
        return
    if ours.differences is None:
        row.outputs_reason = f"its model has other {'outputs' if _has_its_inputs(measurement, baseline) else 'inputs'}"
        return
    theirs = baseline.answer
    changing = dict.fromkeys(theirs.unsteady, "not steady on the baseline")
    changing |= dict.fromkeys([*theirs.random, *ours.random], "random")
    found = {name: each for name, each in ours.differences.items() if name not in changing}
    row.output_error = largest_error(found)
    row.divergence = divergence(found) or _unsteady_alone(measurement, baseline)
    row.divergence = row.divergence or (None if changing else unlike_falls(row.losses, baseline.row.losses))
    if earlier and row.divergence and earlier.output == row.divergence.output:
        row.divergence = earlier  # it has been traced
    row.outputs = "differ" if row.divergence else None if theirs.unsteady else agreement(found, theirs.blank)
    # Beside outputs that agree, one that is only a shape or a constant is no news.
    fixed = measurement.workload.precision.fixed if row.outputs else ()
    unseen = {name: how for name, how in (theirs.blank | changing).items() if name not in fixed}
    if row.outputs != "differ" and unseen:
        cure = (
            f"; {measurement.workload.cure_for_blank_outputs}" if theirs.blank and not (row.outputs or changing) else ""
        )
        row.outputs_reason = _told(unseen) + cure


def _told(outputs: Mapping[str, str]) -> str:
    said = ", ".join(f"'{name}' is {how}" for name, how in list(outputs.items())[:3])
    return said + (f", and so are {len(outputs) - 3} more" if len(outputs) > 3 else "")


def _has_its_inputs(measurement: Measurement, baseline: Measurement) -> bool:
    return measurement.workload.record.inputs_sha256 == baseline.workload.record.inputs_sha256


def _unsteady_alone(measurement: Measurement, baseline: Measurement) -> Divergence | None:
    if baseline.answer.unsteady or not measurement.answer.unsteady:
        return None
    detail = "changing from one step to the next, which the baseline's does not"
    return Divergence(output=next(iter(measurement.answer.unsteady)), difference=None, detail=detail)


def unlike_falls(ours: list[float] | None, theirs: list[float] | None) -> Divergence | None:
    """At a small learning rate, an optimizer that does nothing stays within the losses' tolerance."""
    if not ours or not theirs:
        return None
    own, expected = ours[0] - ours[-1], theirs[0] - theirs[-1]
    if expected <= SMALLEST_FALL * abs(theirs[0]) or abs(own - expected) <= expected / 2:
        return None
    detail = f"falling by {own:.3g} where the baseline's fall by {expected:.3g}"
    return Divergence(output="losses", difference=None, detail=detail)
