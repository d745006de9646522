"""What a run found, in sentences, the most pressing first. Each kind is a function of the summary."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ortmatrix.analysis.result import Summary
from ortmatrix.report.findings import answers, contents, gaps, speed, targets, traffic

Finder = Callable[[Summary], Iterable[str]]


class Finding(NamedTuple):
    text: str
    is_alert: bool = False


ALERTS: list[Finder] = [
    *(answers.not_steady, gaps.cannot_follow, gaps.failures, gaps.interruptions, contents.broken_promises),
    *(answers.differences, answers.not_as_expected, answers.not_compared, answers.lost_accuracy, speed.regressions),
    *(traffic.leaks, traffic.ageing, traffic.overloaded, targets.does_not_run),
]
FACTS: list[Finder] = [
    *(answers.other_texts, answers.no_accuracy),
    *(answers.partly_compared, speed.random_work, speed.disturbed_gpus, speed.improvements, speed.best_settings),
    *(answers.other_models, speed.the_rest, speed.unsettled, contents.sizes, contents.features, answers.on_the_cpu),
    *(targets.may_not_run, targets.runs),
    *(traffic.short_soaks, speed.guessed_inputs, gaps.unused_providers, gaps.untimed),
]


def findings(summary: Summary) -> list[Finding]:
    return [Finding(text, finder in ALERTS) for finder in (*ALERTS, *FACTS) for text in finder(summary)]
