"""Findings about rows that served requests, or were soaked."""

from collections.abc import Iterator

from ortmatrix.analysis import names
from ortmatrix.analysis.result import Result, Summary
from ortmatrix.analysis.speed.sweeps import sweeps
from ortmatrix.stats.latency import FEWEST_STEPS
from ortmatrix.units import listed


def leaks(summary: Summary) -> Iterator[str]:
    for row in summary.results:
        if row.soak and row.soak.memory == "leaks":
            yield f"{names.subject(row)} leaks on {names.task(row)}: {names.growth(row.soak)}."


def ageing(summary: Summary) -> Iterator[str]:
    for row in (row for row in summary.results if row.soak and row.soak.slows_down):
        yield f"On {names.task(row)}, {names.subject(row)} {names.ageing(row)}."


def overloads(summary: Summary) -> list[str]:
    """Clauses. Each row is named at the lowest rate that it cannot hold."""
    lowest: dict[object, Result] = {}
    for row in sorted((row for row in summary.results if row.is_overloaded), key=lambda row: row.rate):
        lowest.setdefault((*row.variant[:5], *(each for each in row.variant.settings if each[0] != "rate")), row)
    several = len({*map(names.task, summary.results)}) > 1
    return [
        f"{names.at_any_rate(row)}{f' on {names.task(row)}' * several} {names.overload(row)}" for row in lowest.values()
    ]


def overloaded(summary: Summary) -> Iterator[str]:
    return (f"{clause}." for clause in overloads(summary))


def short_soaks(summary: Summary) -> Iterator[str]:
    if rows := [row for row in summary.results if row.soak and row.soak.memory == "not settled"]:
        yield f"The growth of {listed(list(dict.fromkeys(map(names.subject, rows))), 2)} is not settled. Raise --soak."


def few_requests(summary: Summary) -> Iterator[str]:
    if rates := [row.shown_requests for row in summary.results if row.latency and row.traffic and not row.latency.p99]:
        seconds = 4 * FEWEST_STEPS[99] / min(filter(None, rates))  # each side has half, and starting takes some
        budget = max(seconds, 2 * summary.settings.budget, 1)
        yield f"A p99 takes {FEWEST_STEPS[99]} requests. `--budget {budget:.0f}` should give them."


def lone_caller(summary: Summary) -> Iterator[str]:
    """What is best for one caller can be the worst for a service."""
    winners = [each.best for each in sweeps(summary) if each.best.mode == "inference" and not each.best.serves]
    if any(row.threads > 1 and {"threads", "spinning"} & {*row.varied_settings} for row in winners):
        yield "That is for one caller and one session. For a service, ask `ortmatrix tune`."
