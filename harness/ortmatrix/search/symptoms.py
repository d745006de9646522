"""What bisect can look for, and how much of it a comparison shows."""

import math
from typing import NamedTuple

from ortmatrix.analysis.contents.sizes import like_sizes
from ortmatrix.analysis.gates import is_ruled_out
from ortmatrix.analysis.names import outputs_apart
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.search.halving import Change
from ortmatrix.stats.estimate import half_width, verdict_on
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import show_change, show_interval

UNASKED = ("fails", "differs", "slower")  # those that are looked for without --symptom, in this order
TIMED = ("slower", "load", "memory")
UNKNOWN_MARGIN = 10.0  # wider than any change


class Symptom(NamedTuple):
    """With the metric in which it shows, where it has one."""

    name: str
    metric: str | None = None

    @property
    def needs_no_baseline(self) -> bool:
        return self.name == "fails" or self == UNSTEADY


UNSTEADY = Symptom("differs", "steady")


def symptoms_named(name: str) -> list[Symptom]:
    if name == "differs":
        return [UNSTEADY, Symptom(name)]
    return [Symptom(name, each.name) for each in METRICS.values() if each.gate == name and not each.optional] or [
        Symptom(name)
    ]


def figures(symptom: Symptom, row: Result, summary: Summary) -> tuple[float, tuple[float, float]] | None:
    """The row's ratio to its baseline, and its interval."""
    if symptom.name in ("fails", "differs"):
        return None
    if symptom.name == "bigger":
        sizes = {name: size.bytes for name, size in like_sizes(summary.cells).items()}
        ratio = sizes[row.cell] / sizes[row.baseline] if row.cell in sizes and row.baseline in sizes else None
        return (ratio, (ratio, ratio)) if ratio else None
    found = row.judged(symptom.metric)
    return (found.ratio, found.interval) if found.ratio and found.interval else None


def change_in(symptom: Symptom, row: Result, summary: Summary) -> Change | None:
    """How much more of it the row has than its baseline. None where another fault hides it."""
    if symptom.name == "fails":
        unknown = row.status == "skipped" and not row.needs_inputs
        return None if unknown else Change(row.status != "ok")
    if symptom == UNSTEADY:
        return None if row.steady is None else Change(not row.steady)
    if symptom.name == "differs":
        return Change(row.outputs == "differ") if row.outputs else None
    found = figures(symptom, row, summary) if row.has_baseline else None
    if found and symptom.name == "slower" and row.missed_example:  # a further attempt has more time
        return Change(math.log(found[0]), UNKNOWN_MARGIN)
    return Change(math.log(found[0]), half_width(found[1])) if found else None


def verdict(symptom: Symptom, row: Result, summary: Summary) -> bool | None:
    """Whether the row shows it. None where it was not looked at, or the figures leave it open."""
    if symptom.name == "fails":
        return None if row.status == "skipped" else row.status != "ok"
    if symptom == UNSTEADY:  # where GOOD is not steady either, the outputs are not compared, and that is said
        return row.steady is False and row.outputs == "differ"
    if symptom.name == "differs":
        return row.outputs == "differ" if row.outputs else None
    found, settings = figures(symptom, row, summary), summary.settings
    if not found or row.random_work or (symptom.name == "slower" and row.missed_example):
        return None
    # A step whose outputs differ has no verdict of its own, but the user may be after its time.
    word = row.metrics[symptom.metric].verdict if symptom.metric else verdict_on(found[1], settings.threshold)
    if word in ("slower", "worse"):
        return True
    # As a gate does, it looks in one direction.
    threshold = row.metrics[symptom.metric].threshold if symptom.metric else settings.threshold
    return False if word != "inconclusive" or is_ruled_out(found[1], threshold) else None


def evidence(symptom: Symptom, row: Result, summary: Summary) -> str:
    if row.status != "ok":
        return str(row.reason)
    if symptom.name == "fails":
        return "it runs"
    if symptom == UNSTEADY:
        return f"'{row.unsteadiness.output}' changes from step to step" if row.unsteadiness else "it is steady"
    if symptom.name == "differs":
        if row.divergence:
            return f"'{row.divergence.output}' differs, {row.divergence.detail}"
        return f"outputs {row.outputs}" if row.outputs else outputs_apart(row)
    what = METRICS[symptom.metric].title if symptom.metric else "size" if symptom.name == "bigger" else "time"
    found = figures(symptom, row, summary)
    interval = f" ({show_interval(found[1])})" if found and symptom.name != "bigger" else ""
    return f"{what} {show_change(found[0])}{interval}" if found else f"the {what} was not compared"
