"""Sets a row's outputs or losses against its baseline's, and against those that the user's test data expects."""

from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.outputs import Tolerance, as_those_of, first_difference, largest_error
from ortmatrix.records import Divergence, Settings
from ortmatrix.worker.values import Values

# AdamW divides by the gradient's own size, so it magnifies a difference in the last bit.
LOSS_TOLERANCE = 1e-3
EXPECTED_TOLERANCE = 1e-3  # another program made them
SMALLEST_FALL = 1e-5  # of the loss; a smaller one may be rounding


def tolerance_of(measurement: Measurement, settings: Settings) -> Tolerance:
    if settings.tolerance is not None:
        return Tolerance(settings.tolerance, chosen=True)
    return Tolerance(measurement.workload.record.tolerance).at_least(LOSS_TOLERANCE if measurement.trains else 0)


def compare_with_expected(measurement: Measurement, settings: Settings) -> None:
    row, expected = measurement.row, measurement.workload.expected
    if set(expected) - measurement.unsteady:
        tolerance = tolerance_of(measurement, settings).at_least(EXPECTED_TOLERANCE)
        answer = as_those_of(measurement.answer, expected) or {}
        row.expected_divergence = first_difference(answer, expected, tolerance, measurement.unsteady)
        row.expected_outputs = "differ" if row.expected_divergence else "agree"


def compare_answers(measurement: Measurement, settings: Settings) -> None:
    row, baseline = measurement.row, measurement.baseline
    row.outputs = row.divergence = row.output_error = None
    if baseline is None or baseline is measurement or not set(baseline.answer) - baseline.unsteady:
        return
    answer = (
        measurement.answer if measurement.workload is baseline.workload else _of_another_model(measurement, baseline)
    )
    if answer is None:
        return
    row.output_error = largest_error(answer, baseline.answer, baseline.unsteady)
    row.divergence = (
        first_difference(answer, baseline.answer, tolerance_of(baseline, settings), baseline.unsteady)
        or _unsteady_alone(measurement, baseline)
        or unlike_falls(row.losses, baseline.row.losses)
    )
    row.outputs = "differ" if row.divergence else "agree"


def _of_another_model(measurement: Measurement, baseline: Measurement) -> Values | None:
    same_inputs = measurement.workload.record.inputs_sha256 == baseline.workload.record.inputs_sha256
    answer = as_those_of(measurement.answer, baseline.answer) if same_inputs else None
    note = f"its outputs are not compared, as it has other {'outputs' if same_inputs else 'inputs'} than its baseline"
    if answer is None and note not in measurement.row.notes:
        measurement.row.notes.append(note)
    return answer


def _unsteady_alone(measurement: Measurement, baseline: Measurement) -> Divergence | None:
    names = sorted(measurement.unsteady - baseline.unsteady)
    detail = "changing from one step to the next, which the baseline's does not"
    return Divergence(output=names[0], difference=None, detail=detail) if names else None


def unlike_falls(ours: list[float] | None, theirs: list[float] | None) -> Divergence | None:
    """At a small learning rate, an optimizer that does nothing stays within the losses' tolerance."""
    if not ours or not theirs:
        return None
    own, expected = ours[0] - ours[-1], theirs[0] - theirs[-1]
    if expected <= SMALLEST_FALL * abs(theirs[0]) or abs(own - expected) <= expected / 2:
        return None
    detail = f"falling by {own:.3g} where the baseline's fall by {expected:.3g}"
    return Divergence(output="losses", difference=None, detail=detail)
