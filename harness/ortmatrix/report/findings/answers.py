"""Findings about outputs and losses."""

from collections.abc import Iterator

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.targets.drivers import MODES
from ortmatrix.units import listed, show_bytes


def not_steady(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.results if row.unsteadiness):
        later = "a fresh process" if row.losses else "a later step on the same inputs"
        yield f"{names.subject(row)} is not steady on {names.task(row)}: {later} changes {row.unsteadiness}."


def differences(summary: Summary) -> Iterator[str]:
    for row in summary.results:
        if not (found := row.divergence) or not row.has_wrong_outputs or row.unsteadiness:
            continue
        text = f"{names.subject(row)} and {names.baseline(row)} differ on {names.task(row)}: {found}."
        if row.examples and row.examples.count > 1 and (said := names.over_examples(row)):
            text += f" In all, {said}."
        if found.other_outputs:
            text += f" Also {'; '.join(f'{name!r}, {detail}' for name, detail in found.other_outputs.items())}."
        if found.first_node:
            text += f" They first part at the {found.first_op} node '{found.first_node}'."
        if plain := found.without_optimizations:
            text += f" With graph optimizations off they {'still differ' if plain == 'differ' else 'agree'}."
        elif error := found.error_without_optimizations:
            text += f" With graph optimizations off they are still {error:.2g} of the scale apart."
        yield text


def other_texts(summary: Summary) -> Iterator[str]:
    """Those that rounding explains."""
    for row in (row for row in summary.own_rows if row.generation and row.outputs == "differ" and row.axis != "model"):
        if not row.has_wrong_outputs:
            yield f"{names.claim(row, 'beside')}: {names.outputs_apart(row)}. Their logits agree up to there."


def lost_accuracy(summary: Summary) -> Iterator[str]:
    for row in summary.own_rows:
        if row.accuracy and row.accuracy.verdict == "worse":
            yield f"{names.claim(row, 'is less accurate than')}: {names.accuracy(row.accuracy)}."


def no_accuracy(summary: Summary) -> Iterator[str]:
    """Labels that are there to train on need not be classes."""
    trained = {row.workload for row in summary.results if MODES[row.mode].trains}
    reasons = {row.workload: row.accuracy_reason for row in summary.results if row.accuracy_reason}
    return (
        f"The accuracy of {name} is not judged: {reason}." for name, reason in reasons.items() if name not in trained
    )


def not_as_expected(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.results if row.expected_divergence and row.axis != "model"):
        found = row.expected_divergence
        yield f"{names.subject(row)} does not give the expected outputs of {names.task(row)}: {found}."


def not_compared(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.results if row.is_unchecked and row.outputs_reason):
        yield f"The outputs of {names.side(row)} on {names.task(row)} were not compared: {row.outputs_reason}."


def partly_compared(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.results if row.outputs and row.outputs_reason):
        yield f"Not every output of {names.side(row)} on {names.task(row)} says something: {row.outputs_reason}."


def other_models(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.own_rows if row.status == "ok" and row.axis == "model"):
        if sizes := file_sizes(row, summary):
            accuracy = f"; {names.accuracy(row.accuracy)}" if row.accuracy else ""
            yield f"{names.claim(row, 'beside')}: {sizes}; {names.outputs_apart(row)}{accuracy}."


def file_sizes(row: Result, summary: Summary) -> str | None:
    """Where its model is another than its baseline's."""
    ours, theirs = map(summary.workload_of, (row.workload, row.baseline_workload))
    if ours and theirs and ours.model_sha256 != theirs.model_sha256:
        return f"its file has {show_bytes(ours.model_bytes)} against {show_bytes(theirs.model_bytes)}"
    return None


def on_the_cpu(summary: Summary) -> Iterator[str]:
    for mode in MODES.values():
        rows = [row for row in summary.results if row.mode == mode.name and row.checked_on == "cpu"]
        doubtful = {row.cell for row in rows if row.outputs_on_cpu != "agree"}
        if cells := [name for name in dict.fromkeys(row.cell for row in rows) if name not in doubtful]:
            yield f"On the CPU provider, {listed(cells, 3)} gave a CPU cell's {'losses' if mode.trains else 'outputs'}."
