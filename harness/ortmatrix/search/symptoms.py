"""What bisect can look for, and how much of it a comparison shows."""

import math
from typing import NamedTuple

from ortmatrix.analysis.gate import is_ruled_out
from ortmatrix.analysis.metrics import METRICS
from ortmatrix.analysis.result import MetricResult, Result, Summary
from ortmatrix.analysis.sizes import like_sizes
from ortmatrix.analysis.statistics import half_width, verdict_on
from ortmatrix.report.sentences import outputs_apart
from ortmatrix.report.units import show_change, show_interval
from ortmatrix.search.halving import Rise

UNASKED = ("fails", "differs", "slower")  # those that are looked for without --symptom, in this order
TIMED = ("slower", "load", "memory")


class Sign(NamedTuple):
    """A symptom, and the metric in which it shows where it has one."""

    symptom: str
    metric: str | None = None

    @property
    def needs_no_baseline(self) -> bool:
        return self.symptom == "fails" or self == UNSTEADY


UNSTEADY = Sign("differs", "steady")


def signs_of(symptom: str) -> list[Sign]:
    if symptom == "differs":
        return [UNSTEADY, Sign(symptom)]
    return [Sign(symptom, name) for name, metric in METRICS.items() if metric.gate == symptom] or [Sign(symptom)]


def figures(sign: Sign, row: Result, summary: Summary) -> tuple[float, tuple[float, float]] | None:
    """The row's ratio to its baseline, and its interval."""
    if sign.symptom in ("fails", "differs"):
        return None
    if sign.symptom == "bigger":
        sizes = {name: size.bytes for name, size in like_sizes(summary.cells).items()}
        ratio = sizes[row.cell] / sizes[row.baseline] if row.cell in sizes and row.baseline in sizes else None
        return (ratio, (ratio, ratio)) if ratio else None
    metric = row.metrics.get(sign.metric, MetricResult()) if sign.metric else None
    ratio, interval = (metric.ratio, metric.interval) if metric else (row.time_ratio, row.interval)
    return (ratio, interval) if ratio and interval else None


def rise(sign: Sign, row: Result, summary: Summary) -> Rise | None:
    """How much more of it the row has than its baseline. None where another fault hides it."""
    if sign.symptom == "fails":
        unknown = row.status == "skipped" and not row.needs_inputs
        return None if unknown else Rise(row.status != "ok")
    if sign == UNSTEADY:
        return None if row.steady is None else Rise(not row.steady)
    if sign.symptom == "differs":
        return Rise(row.outputs == "differ") if row.outputs else None
    found = figures(sign, row, summary) if row.has_baseline else None
    return Rise(math.log(found[0]), half_width(found[1])) if found else None


def verdict(sign: Sign, row: Result, summary: Summary) -> bool | None:
    """Whether the row shows it. None where it was not looked at, or the figures leave it open."""
    if sign.symptom == "fails":
        return None if row.status == "skipped" else row.status != "ok"
    if sign == UNSTEADY:  # where GOOD is not steady either, the outputs are not compared, and that is said
        return row.steady is False and row.outputs == "differ"
    if sign.symptom == "differs":
        return row.outputs == "differ" if row.outputs else None
    found, settings = figures(sign, row, summary), summary.settings
    if not found or row.random_work:
        return None
    # A step whose outputs differ has no verdict of its own, but the user may be after its time.
    word = row.metrics[sign.metric].verdict if sign.metric else verdict_on(*found, settings.threshold)
    if word in ("slower", "worse"):
        return True
    # As a gate does, it looks in one direction.
    threshold = row.metrics[sign.metric].threshold if sign.metric else settings.threshold
    return False if word != "inconclusive" or is_ruled_out(found[1], threshold) else None


def evidence(sign: Sign, row: Result, summary: Summary) -> str:
    if row.status != "ok":
        return str(row.reason)
    if sign.symptom == "fails":
        return "it runs"
    if sign == UNSTEADY:
        return f"'{row.unsteadiness.output}' changes from step to step" if row.unsteadiness else "it is steady"
    if sign.symptom == "differs":
        if row.divergence:
            return f"'{row.divergence.output}' differs, {row.divergence.detail}"
        return f"outputs {row.outputs}" if row.outputs else outputs_apart(row)
    what = METRICS[sign.metric].title if sign.metric else "size" if sign.symptom == "bigger" else "time"
    found = figures(sign, row, summary)
    interval = f" ({show_interval(found[1])})" if found and sign.symptom != "bigger" else ""
    return f"{what} {show_change(found[0])}{interval}" if found else f"the {what} was not compared"
