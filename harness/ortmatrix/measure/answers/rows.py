"""Sets a row's outputs or losses against its baseline's, and against those that the user's test data expects."""

from collections.abc import Collection, Mapping

from ortmatrix.measure.answers.outputs import divergence, largest_error
from ortmatrix.measure.answers.scores import Distances
from ortmatrix.measure.measurement import Measurement
from ortmatrix.records import Agreement, Divergence

SMALLEST_FALL = 1e-5  # of the loss; a smaller one may be rounding


def conclude_answers(measurement: Measurement) -> None:
    """From its scores, and from all that the later steps have shown so far."""
    row, scores = measurement.row, measurement.answer.scores
    left_out = _against_baseline(measurement)
    row.expected_divergence = _divergence(scores.expected, scores.count)
    row.expected_outputs = "differ" if row.expected_divergence else "agree" if scores.telling_expected else None
    row.tally, row.accuracy_reason = scores.tally, scores.accuracy_reason
    if not measurement.scenario.stateful and (measurement.feeder or measurement.workload.spec.inputs):
        row.examples = scores.figures(left_out, compared=row.outputs is not None)
    row.generation = scores.generation() if measurement.job.get("decoder") else None


def _divergence(distances: Distances, examples: int, left_out: Collection[str] = ()) -> Divergence | None:
    found = divergence(distances.differences(left_out))
    if found and examples > 1:
        found.example = distances.worst[found.output].name
    return found


def _against_baseline(measurement: Measurement) -> Collection[str]:
    """Gives the outputs that cannot be compared, as they change."""
    row, baseline, ours = measurement.row, measurement.other_side, measurement.answer
    earlier, row.outputs, row.divergence, row.output_error, row.outputs_reason = row.divergence, None, None, None, None
    if baseline is None:
        if ours.blank and not ours.names - ours.blank.keys():
            row.notes.append(f"{_told(ours.blank)}; {measurement.workload.cure_for_blank_outputs}")
        return ()
    if (distances := ours.scores.distances) is None:
        row.outputs_reason = f"its model has other {'outputs' if measurement.has_inputs_of(baseline) else 'inputs'}"
        return ()
    theirs = baseline.answer
    changing = dict.fromkeys(theirs.unsteady, "not steady on the baseline")
    changing |= dict.fromkeys([*theirs.random, *ours.random], "random")
    found = distances.differences(changing)
    row.output_error = largest_error(found)
    row.divergence = _divergence(distances, ours.scores.count, changing) or _unsteady_alone(measurement, baseline)
    row.divergence = row.divergence or (None if changing else unlike_falls(row.losses, baseline.row.losses))
    if earlier and row.divergence and earlier.output == row.divergence.output:
        row.divergence = earlier  # it has been traced
    agree: Agreement | None = "agree" if found.keys() - theirs.blank.keys() and not theirs.unsteady else None
    row.outputs = "differ" if row.divergence else agree
    # Beside outputs that agree, one that is only a shape or a constant is no news.
    fixed = measurement.workload.precision.fixed if row.outputs else ()
    unseen = {name: how for name, how in (theirs.blank | changing).items() if name not in fixed}
    if row.outputs != "differ" and unseen:
        cure = (
            f"; {measurement.workload.cure_for_blank_outputs}" if theirs.blank and not (row.outputs or changing) else ""
        )
        row.outputs_reason = _told(unseen) + cure
    return changing


def _told(outputs: Mapping[str, str]) -> str:
    said = ", ".join(f"'{name}' is {how}" for name, how in list(outputs.items())[:3])
    return said + (f", and so are {len(outputs) - 3} more" if len(outputs) > 3 else "")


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
