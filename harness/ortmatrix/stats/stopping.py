"""What each row still needs. docs/method.md has the rule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

from ortmatrix.records import Row, Settings, Variant
from ortmatrix.stats.estimate import RISK, Estimate, estimate, half_width, quotient, verdict_on
from ortmatrix.stats.metrics import METRICS, TAIL, Metric
from ortmatrix.stats.ratios import metric_ratio, metric_threshold, metric_value, readings, step_ratios
from ortmatrix.stats.samples import Samples, Sets, timed_examples, timed_steps

FEWEST_SETS = 3
FEWEST_REQUESTS = 1000  # of a row that serves, whose p99 is part of the answer
INTERIM_RISK = 0.08  # over the number of sets to the power of 1.5
# The widest reach of a decided row's interval. To stop on the verdict alone would favour ratios that read high.
REACH_IN_THRESHOLDS, REACH_IN_DIFFERENCES = 1.5, 0.2
NOISE = 0.05  # a smaller difference between two rough figures is no reason to go on
# The steps behind a p99 and behind its ratio, and the share of the budget that each is worth.
PERCENTILE_STEPS = {TAIL.fewest: 0.25, 2 * TAIL.fewest: 0.05}


class Need(IntEnum):
    DONE = 0
    MORE_STEPS = 1  # which one longer set can collect
    MORE_SETS = 2


def needs(rows: Sequence[Row], samples: Samples, settings: Settings, comparisons: int) -> dict[Variant, Need]:
    """Of each row that does not only serve as a baseline. `comparisons` is how many the whole run has."""
    baselines = {row.variant: row.baseline_variant for row in rows if row.has_baseline and row.baseline_variant}
    found = {
        row.variant: need(samples.of(row), samples.rows[baseline] if baseline else None, settings, comparisons)
        for row in rows
        if (baseline := baselines.get(row.variant)) or row.variant not in baselines.values()
    }
    sweeps: dict[Variant, dict[Variant, Estimate]] = defaultdict(dict)
    for row in (row for row in rows if row.axis == "settings" and not row.has_wrong_outputs):
        if ratios := step_ratios(samples.of(row), samples.rows[baselines[row.variant]], comparisons):
            sweeps[baselines[row.variant]][row.variant] = interim(ratios.best)
    return found | {each: Need.MORE_SETS for sweep in sweeps.values() for each in _unranked(sweep, settings.threshold)}


def need(ours: Sets, theirs: Sets | None, settings: Settings, comparisons: int) -> Need:
    if len(ours) < FEWEST_SETS or any(each.serving and timed_steps(ours) < FEWEST_REQUESTS for each in ours.values()):
        return Need.MORE_SETS
    if theirs is None:
        found = estimate([each.undisturbed for each in ours.values()], 1)
        # Where the run has verdicts to give, they need the time more.
        settled = comparisons or (found and found.half_width() <= NOISE)
    elif ratios := step_ratios(ours, theirs, comparisons):
        step, threshold = ratios.reported(settings.threshold), settings.threshold
        may_stall = abs(ratios.mean.log_ratio - step.log_ratio) > max(NOISE, threshold / 100)
        settled = (
            is_decided(step, threshold)
            and not (may_stall and step.verdict(threshold) == "same")
            and (
                step.verdict(threshold) == "slower"
                or all(timed_examples(ours) >= each.examples for each in ours.values())
            )
            and not any(_is_in_doubt(each, ours, theirs, step, settings, comparisons) for each in METRICS.values())
        )
    else:
        settled = False
    if not settled:
        return Need.MORE_SETS
    return Need.MORE_STEPS if any(missing_steps(each, settings) for each in (ours, theirs) if each) else Need.DONE


def interim(found: Estimate) -> Estimate:
    """With the stricter interval that it takes to stop."""
    return replace(found, risk=found.risk / RISK * INTERIM_RISK / found.sets**1.5)


def is_decided(found: Estimate, threshold_percent: float) -> bool:
    strict, threshold = interim(found), threshold_percent / 100
    reach = max(REACH_IN_THRESHOLDS * threshold, REACH_IN_DIFFERENCES * abs(found.log_ratio))
    # A ratio just beyond the threshold may well fall back within it.
    wanted = ("slower", "faster") if abs(found.ratio - 1) - found.error > threshold else ("same",)
    return half_width(strict.interval) <= reach and strict.verdict(threshold_percent) in wanted


def missing_steps(sets: Sets, settings: Settings) -> int:
    seconds = math.exp(min((each.undisturbed for each in sets.values()), default=math.inf))
    wanted = (steps for steps, share in PERCENTILE_STEPS.items() if steps * seconds <= share * settings.budget)
    return max(max(wanted, default=0) - timed_steps(sets), 0)


def _is_in_doubt(metric: Metric, ours: Sets, theirs: Sets, step: Estimate, settings: Settings, count: int) -> bool:
    """It has no verdict yet, and the user has asked for one, or it looks changed."""
    awaited = metric.is_named_in([*settings.awaited, *settings.thresholds])
    if not (awaited or metric.suspicious) or not all(readings(each, metric.read) for each in (ours, theirs)):
        return False
    found, threshold = metric_ratio(metric, ours, theirs, count), metric_threshold(metric, theirs, settings)
    if found and interim(found).verdict(threshold) != "inconclusive":
        return False
    own, other = (metric_value(metric, each) for each in (ours, theirs))
    ratio = metric.as_cost(found.ratio if found else own / other if own and other else step.ratio)
    # One that is worse must not slip through because it happens to read low.
    change = (
        ratio / step.ratio - 1 if metric.follows_step else max(ratio - 1 + (found.error if found else 0), 1 - ratio)
    )
    return awaited or change > (metric.suspicious or 0) * threshold / 100


def _unranked(sweep: dict[Variant, Estimate], threshold: float) -> list[Variant]:
    """Settings that beat the baseline, and have yet to be told from each other."""
    best = min(sweep, key=lambda variant: sweep[variant].log_ratio)
    if sweep[best].verdict(threshold) != "faster":
        return []
    verdicts = {each: verdict_on(quotient(sweep[each].interval, sweep[best].interval), threshold) for each in sweep}
    unclear = [each for each, verdict in verdicts.items() if verdict == "inconclusive" and each != best]
    return [*unclear, best] if unclear else []
