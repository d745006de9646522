"""Measures all candidates briefly, the better ones for longer, and the winner afresh."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, Field

from ortmatrix.analysis.result import Result, Summary
from ortmatrix.errors import Failed, InputError
from ortmatrix.pipeline.run import RunOptions, run
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import RowSettings
from ortmatrix.search.tuning.grid import Given, candidates, defaults
from ortmatrix.search.tuning.ranking import Limits, is_right, ranked, survivors
from ortmatrix.stats.latency import FEWEST_STEPS
from ortmatrix.store.writer import check_writable
from ortmatrix.system import machine
from ortmatrix.system.progress import say
from ortmatrix.targets.providers import CPU, split_providers
from ortmatrix.targets.settings import SETTINGS, Amount, SettingValue
from ortmatrix.units import plural, show_duration

# Each round's share of --budget for a candidate, and how many go on from it.
ROUNDS = ((0.15, 6), (0.35, 3), (0.7, 3))
CURVE_SHARE, CURVE_LOADS = 0.4, (0.25, 0.5, 0.7, 0.9)  # of what the winner can answer
LONGEST_FINAL = 15  # budgets, for a slow model's p99


class Choice(BaseModel):
    settings: dict[str, SettingValue]
    requests_per_second: float
    p99: float | None
    peak_bytes: int
    gain: float | None  # over ORT's defaults
    gain_interval: tuple[float, float] | None
    python: str = ""


class Tuned(Summary):
    """The last measurement: ORT's defaults, and the winner or else the candidate that came nearest."""

    tuned: Choice | None = None
    candidates: int = 0
    wrong_settings: list[dict[str, SettingValue]] = []  # that change the outputs, or cannot run
    curve_run: str | None = None  # the stored run with latency against rate
    last: Result | None = Field(None, exclude=True)


def tune(plan: Plan, given: Given, limits: Limits, options: RunOptions) -> Tuned:
    _refuse_several(plan, given)
    check_writable(options.results)
    cores = min(len(machine.cores()), math.ceil(2 * float(given.get("cpus", [machine.cpu_quota() or 1e6])[0])))
    left = candidates(given, cores, plan.cells[0].provider == CPU.name)
    search = _Search(plan, defaults(given, machine.physical_cores()), options)
    counts = [len(left), *(min(count, len(left)) for _, count in ROUNDS)]
    shares = sum(share * count for (share, _), count in zip(ROUNDS, counts, strict=False))
    seconds = (shares + 1 + CURVE_SHARE * len(CURVE_LOADS)) * plan.settings.budget
    say(f"{plural(len(left), 'setting')} to try, in about {show_duration(seconds)}, or more if the model is slow.")
    found = Tuned(cells=[], candidates=len(left))
    calmest: list[Result] = []  # a last resort, since trials of a slow model have no p99
    for share, count in ROUNDS:
        summary, rows = search.measure(left, share)
        found.wrong_settings += [row.settings for row in rows if not is_right(row)]
        best = survivors(rows, limits, count)
        calmest = calmest or sorted(ranked(rows, limits), key=lambda row: limits.use(row, "p90"))[:1]
        if len(left := [row.variant.settings for row in best]) < 2:
            break
    finalists = {row.variant: row for row in (*ranked(best, limits), *calmest)}
    finals: list[tuple[Summary, Result]] = []
    for candidate in finalists.values():
        if finals and limits.excess(candidate, "p50") > 1:
            continue
        summary, row = search.final(candidate, limits)
        finals.append((summary, row))
        if is_right(row) and limits.are_met_by(row):
            found.tuned, found.curve_run, finals = _choice(row), search.curve(row), finals[-1:]
            break
    if finals:
        summary, found.last = min(finals, key=lambda each: (not is_right(each[1]), limits.excess(each[1])))
    return found.model_copy(update=dict(summary))


def _refuse_several(plan: Plan, given: Given) -> None:
    counts = {
        "model, in one size or range of sizes": len(plan.workloads),
        "provider": len(split_providers(plan.cells[0].provider)),
        "driver": len(plan.drivers),
        "rate": len(given.get("rate", ())),
        "quota": len(given.get("cpus", ())),
    }
    for what in (what for what, count in counts.items() if count > 1):
        raise InputError(f"tune takes one {what}", "Run it once for each.")


def _choice(row: Result) -> Choice:
    assert row.shown_requests and row.latency and row.peak_memory_bytes
    return Choice(
        settings=row.settings,
        requests_per_second=row.shown_requests,
        p99=row.latency.p99,
        peak_bytes=row.peak_memory_bytes,
        gain=row.time_ratio and 1 / row.time_ratio,
        gain_interval=row.interval and (1 / row.interval[1], 1 / row.interval[0]),
    )


@dataclass
class _Search:
    plan: Plan
    defaults: RowSettings
    options: RunOptions

    def measure(self, some: list[RowSettings], share: float, is_kept: bool = False) -> tuple[Summary, list[Result]]:
        """In turns with ORT's defaults, whose outputs theirs must be."""
        summary = self._run([self.defaults, *some], share, is_kept)
        if not any(row.status == "ok" and row.variant.settings == self.defaults for row in summary.results):
            reason = next((each.reason for each in summary.outcomes if each.reason), "it has no row")
            kind = InputError if any(row.needs_inputs for row in summary.results) else Failed
            raise kind(f"nothing can be tuned, as it does not run with ORT's defaults: {reason}")
        self.plan = replace(self.plan, drivers=[summary.results[0].driver])
        return summary, [row for row in summary.results if row.variant.settings in some]

    def final(self, candidate: Result, limits: Limits) -> tuple[Summary, Result]:
        assert candidate.traffic
        # Twice the requests of a p99, in the half of the time that it has.
        share = max(5 * FEWEST_STEPS[99] / candidate.traffic.requests_per_second / self.plan.settings.budget, 1)
        while True:
            summary, (row,) = self.measure([candidate.variant.settings], min(share, LONGEST_FINAL), True)
            if not (limits.p99 and row.latency and row.latency.p99 is None) or share >= LONGEST_FINAL:
                return summary, row
            share *= 3  # loading the model has taken the time

    def curve(self, winner: Result) -> str | None:
        assert winner.traffic
        limit = SETTINGS["rate"]
        assert isinstance(limit, Amount)
        rates = [float(f"{winner.traffic.capacity * load:.2g}") for load in CURVE_LOADS]
        sweep = [
            tuple((dict(each) | {"rate": int(rate) if rate.is_integer() else rate}).items())
            for rate in rates
            for each in (self.defaults, winner.variant.settings)
            if limit.least <= rate <= limit.most
        ]
        summary = self._run(sweep, CURVE_SHARE, is_kept=True) if sweep else None
        return summary.run.id if summary and summary.run else None

    def _run(self, sweep: list[RowSettings], share: float, is_kept: bool) -> Summary:
        settings = self.plan.settings
        settings = settings.model_copy(update={"budget": settings.budget * share, "full_budget": True})
        plan = replace(self.plan, sweep=list(dict.fromkeys(sweep)), across="settings", settings=settings)
        with tempfile.TemporaryDirectory() as passing:
            results = self.options.results if is_kept else Path(passing)
            summary = run(plan, replace(self.options, results=results, is_trial=True))
        for outcome in (each for each in summary.outcomes if each.resumable):  # no candidate is to blame for that
            raise Failed(f"the search was cut off: {outcome.reason}", "Run it again.")
        return summary
