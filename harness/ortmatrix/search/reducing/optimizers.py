"""Which of ORT's optimizers causes a symptom, and what it costs to do without it."""

import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from ortmatrix.records import Variant
from ortmatrix.search.reducing.bench import Bench, with_setting
from ortmatrix.search.reducing.fewest import fewest
from ortmatrix.search.reducing.showing import look, time_ratio
from ortmatrix.search.symptoms import TIMED, UNSTEADY, Symptom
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
    def cures(side: Variant, case: Case) -> bool:
        tries = range(3 if symptom == UNSTEADY else 1)  # what comes and goes may be away by luck
        runs = bench.run(case, [side])[0].row.status == "ok"
        return runs and not any(look(bench, symptom, case, side) for _ in tries)

    def without(names: Sequence[str]) -> Variant:
        return with_setting(bench.bad, DISABLING_KEY, disabling(names))

    def culprits(case: Case, known: list[str]) -> list[str]:
        def will_do(names: list[str]) -> list[str] | None:
            return names if names and cures(without([*known, *names]), case) else None

        lists = ([name for name in names if name not in known] for names in _suspects(bench, case, goes_away))
        return fewest(next((each for each in lists if will_do(each)), []), will_do)

    def settings() -> Iterator[tuple[str, Variant]]:
        """The mildest first."""
        if names:
            yield f"{DISABLING_KEY}={disabling(names)}", without(names)
            if more := culprits(whole, names):
                yield f"{DISABLING_KEY}={disabling([*names, *more])}", without([*names, *more])
        if goes_away:
            yield "optimization=none", plain

    tick("Looking for an optimizer that causes it")
    plain = with_setting(bench.bad, "optimization", "none")
    goes_away = plain != bench.bad and (plain == bench.good or cures(plain, small))
    # Without any optimizer, a model may be slower for that alone.
    names = culprits(small, []) if goes_away or symptom.name in TIMED else []
    if not (names or goes_away):
        return None
    tick("Trying that on the whole model")
    for setting, side in (each for each in settings() if each[1] == bench.good or cures(each[1], whole)):
        ratio, interval = time_ratio(bench, whole, side, bench.good if symptom.name == "fails" else bench.bad)
        return Cure(setting=setting, optimizers=names, cures_whole_model=True, time_ratio=ratio, interval=interval)
    return Cure(setting=next(settings())[0], optimizers=names)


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
