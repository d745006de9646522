"""Which of ORT's optimizers causes a symptom, and what it costs to do without it."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from ortmatrix.records import Variant
from ortmatrix.search.reducing.bench import Bench, with_setting
from ortmatrix.search.reducing.fewest import fewest
from ortmatrix.search.reducing.showing import look, time_ratio
from ortmatrix.search.symptoms import TIMED, Symptom
from ortmatrix.stats.estimate import Interval
from ortmatrix.system.progress import tick
from ortmatrix.targets.optimizers import DISABLING_KEY, REWRITE_RULES, RULES_TRANSFORMER, disabling
from ortmatrix.workloads.cutting.case import Case


class Cure(BaseModel):
    setting: str  # NAME=VALUE
    optimizers: list[str]  # empty where none could be told apart
    cures_whole_model: bool = False
    time_ratio: float | None = None  # of the whole model with it, against BAD or, where that does not run, GOOD
    interval: Interval | None = None


def find_cure(bench: Bench, symptom: Symptom, small: Case, whole: Case) -> Cure | None:
    def cures(side: Variant, case: Case = small) -> bool:
        return bench.run(case, [side])[0].row.status == "ok" and not look(bench, symptom, case, side)

    def without(names: Sequence[str]) -> Variant:
        return with_setting(bench.bad, DISABLING_KEY, disabling(names))

    tick("Looking for an optimizer that causes it")
    plain = with_setting(bench.bad, "optimization", "none")
    # Without any optimizer, a model may be slower for that alone.
    goes_away = plain != bench.bad and (plain == bench.good or cures(plain))
    if not goes_away and symptom.name not in TIMED:
        return None
    suspects = next((names for names in _suspects(bench, small, goes_away) if names and cures(without(names))), None)
    if suspects:
        names = fewest(suspects, lambda some: some if cures(without(some)) else None)
        side, cure = without(names), Cure(setting=f"{DISABLING_KEY}={disabling(names)}", optimizers=names)
    elif goes_away:
        side, cure = plain, Cure(setting="optimization=none", optimizers=[])
    else:
        return None
    tick("Trying that on the whole model")
    cure.cures_whole_model = cures(side, whole)
    if cure.cures_whole_model and (
        cost := time_ratio(bench, whole, side, bench.good if symptom.name == "fails" else bench.bad)
    ):
        cure.time_ratio, cure.interval = cost
    return cure


def _suspects(bench: Bench, case: Case, try_all: bool) -> list[list[str]]:
    """In the order in which they run: those that changed the graph, and then all. A crash may come before its line."""
    logs = [bench.log_of_loading(case, side) for side in (bench.bad, bench.good)]
    ran, of_good = (re.findall(r"GraphTransformer (\S+) modified: (\d) with status: (\w+)", log) for log in logs)
    every = list(dict.fromkeys(name for name, _, _ in (*ran, *of_good)))
    # One that is turned off at one level may act at the next, under a like name.
    stems = {re.sub(r"L\d$", "", name) for name, changed, status in ran if changed == "1" or status != "OK"}
    active = [name for name in every if re.sub(r"L\d$", "", name) in stems]
    lists = [active, every] if try_all else [active]
    return [
        [*dict.fromkeys(each for name in names for each in (REWRITE_RULES if RULES_TRANSFORMER in name else [name]))]
        for names in lists
    ]
