"""Whether a case shows the same symptom as the whole model did."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from ortmatrix.records import Settings, Variant
from ortmatrix.search.reducing.bench import Bench, Seen
from ortmatrix.search.symptoms import TIMED, UNSTEADY, Symptom
from ortmatrix.stats.estimate import Estimate, Interval
from ortmatrix.stats.metrics import METRICS
from ortmatrix.stats.ratios import metric_ratio, metric_threshold, metric_value, step_ratios
from ortmatrix.stats.samples import step_seconds
from ortmatrix.units import SECONDS, show_ratio
from ortmatrix.workloads.cutting.case import Case

MOST = 0.5  # of what was added


class Showing(NamedTuple):
    evidence: str
    error: str = ""  # without its names and numbers
    differing: Sequence[str] = ()  # the outputs
    added: float = 0.0  # seconds or bytes


class Sameness(BaseModel):
    """What the whole model has shown."""

    error: str = ""
    place: str | None = None  # the first node that differs
    added: float = 0.0
    suspects: list[str] = []  # the nodes that all of that is laid at

    def holds(self, case: Case, found: Showing) -> bool:
        if self.place and not (self.place in case.nodes and {*case.nodes[self.place].output} & {*found.differing}):
            return False
        # Where many like nodes each add a little, one of them has to add only its part.
        part = len(case.nodes.keys() & self.suspects) / len(self.suspects) if self.suspects else 1
        return found.error == self.error and found.added >= MOST * self.added * (part or 1)


def look(bench: Bench, symptom: Symptom, case: Case, bad: Variant | None = None) -> Showing | None:
    """None where GOOD and BAD do alike, or GOOD does not run it. `bad` is tried in BAD's place."""
    bad = bad or bench.bad
    if symptom == UNSTEADY:
        row = bench.run(case, [bad])[0].row
        return Showing(f"a later step on the same inputs changes {row.unsteadiness}") if row.unsteadiness else None
    theirs, ours = bench.run(case, [bench.good, bad], timed=symptom.name in TIMED)
    if theirs.row.status != "ok" or (ours.row.status == "ok") == (symptom.name == "fails"):
        return None
    if symptom.name == "fails":
        return Showing(str(ours.row.reason), error=_bare(str(ours.row.reason)))
    if symptom.name == "differs":
        found = ours.row.divergence
        return (
            Showing(f"the outputs differ in {found}", differing=[found.output, *found.other_outputs]) if found else None
        )
    return _worse(symptom.metric, ours, theirs, bench.launcher.settings)


def _bare(error: str) -> str:
    """What is left when the model is cut, and its sizes shrink."""
    return re.sub(r"'[^']*'|\"[^\"]*\"|\S*/\S*|\{[^}]*}|\b[nv]?-?\d+\w*", "#", error)


def _worse(name: str | None, ours: Seen, theirs: Seen, settings: Settings) -> Showing | None:
    if not (ours.sets and theirs.sets):
        return None
    if name:
        metric = METRICS[name]
        found, before = metric_ratio(metric, ours.sets, theirs.sets, 1), metric_value(metric, theirs.sets) or 0
        threshold, title, unit = metric_threshold(metric, theirs.sets, settings), metric.title, metric.unit
    else:
        found, before = _step_ratio(ours, theirs, settings), step_seconds(theirs.sets)
        threshold, title, unit = settings.threshold, "time", SECONDS
    if not found or found.verdict(threshold) != "slower":
        return None
    before = max(before, unit.resolution)
    figures = f"{unit.show(before * found.ratio)} against {unit.show(before)}"
    return Showing(f"{title} {show_ratio(found.ratio, found.interval)}, {figures}", added=before * (found.ratio - 1))


def _step_ratio(ours: Seen, theirs: Seen, settings: Settings) -> Estimate | None:
    ratios = step_ratios(ours.sets, theirs.sets, 1) if ours.sets and theirs.sets else None
    return ratios.reported(settings.threshold) if ratios else None


def time_ratio(bench: Bench, case: Case, ours: Variant, theirs: Variant) -> tuple[float | None, Interval | None]:
    baseline, seen = bench.run(case, [theirs, ours], timed=True)
    found = _step_ratio(seen, baseline, bench.launcher.settings)
    return (found.ratio, found.interval) if found else (None, None)
