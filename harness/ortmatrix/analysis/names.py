"""How reports name rows. Every time is shown under one of these names, so a software device is always labelled."""

import re

from ortmatrix.analysis.history.series import SeriesKey
from ortmatrix.analysis.result import Accuracy, Result
from ortmatrix.records import WorkloadRecord
from ortmatrix.stats.metrics import FIRST_TOKEN, METRICS, TOKEN_RATE
from ortmatrix.stats.soak import Soak
from ortmatrix.targets.drivers import PYTHON
from ortmatrix.targets.providers import CPU
from ortmatrix.units import (
    UNITS,
    listed,
    show_bytes,
    show_cores,
    show_cosine,
    show_points,
    show_rate,
    show_ratio,
    show_seconds,
    show_share,
)

LONGEST_ADVISED_SECONDS = 300


def software_label(device: str) -> str:
    return f"{device}, a software device"


def _provider(row: Result) -> str | None:
    """Unless the cell's id says it, or there is nothing to say."""
    if row.device and row.on_software:
        return f"{row.provider} ({software_label(row.device.name)})"
    standard = re.search(rf"-{re.escape(row.provider)}@", row.cell)
    across = row.baseline == row.cell and row.baseline_provider != row.provider
    return row.provider if across or (not standard and (row.provider_is_a_choice or row.provider != CPU.name)) else None


def subject(row: Result) -> str:
    """What was timed: the cell, and whatever else sets it apart from the cell's other rows."""
    own = settings(row)
    return without_settings(row) + (f" with {own}" if own else "")


def at_any_rate(row: Result) -> str:
    return without_settings(row) + (f" with {choice(row)}" if choice(row) else "")


def short(row: Result) -> str:
    """In a sweep of one binary on one provider, its settings say it all."""
    return settings(row) if row.varied_settings and row.one_binary and not _provider(row) else subject(row)


def without_settings(row: Result) -> str:
    provider = _provider(row)
    return row.cell + (f" on {provider}" if provider else "")


def baseline(row: Result) -> str:
    """What it was set against, by what differs."""
    if row.baseline != row.cell:
        return (
            f"{row.baseline}" if row.baseline_provider == row.provider else f"{row.baseline} on {row.baseline_provider}"
        )
    if row.baseline_provider != row.provider:
        return f"its {row.baseline_provider} provider"
    if row.axis == "model":
        return str(row.baseline_workload)
    if row.baseline_variant and (
        other := [each for each in row.baseline_variant.settings if each not in row.variant.settings]
    ):
        return "itself with " + " ".join(f"{name}={value}" for name, value in other)
    return f"its {row.baseline_driver} driver"


def side(row: Result) -> str:
    """What stands against `baseline`."""
    return row.workload if row.axis == "model" else subject(row)


def claim(row: Result, relation: str) -> str:
    """Both sides of a pair, and what they have in common. The relation is such as "is slower than"."""
    where = (
        f"in {task(row).removeprefix(row.workload).strip()} with {subject(row)}"
        if row.axis == "model"
        else f"on {task(row)}"
    )
    return f"{side(row)} {relation} {baseline(row)} {where}"


def settings(row: Result) -> str:
    return " ".join(row.distinct_settings)


def choice(row: Result) -> str:
    """Its settings, but for the rate, which nobody chooses."""
    return " ".join(each for each in row.distinct_settings if not each.startswith("rate="))


def task(row: Result) -> str:
    """What it did."""
    return f"{row.workload} {row.mode}" + (f" ({row.driver} driver)" if row.driver != PYTHON.name else "")


def row_name(row: Result) -> str:
    """For a table that has the workload and the mode in another column."""
    return short(row) + (f" ({row.driver})" if row.driver != PYTHON.name else "")


def tracker_name(row: Result) -> list[str]:
    """Its parts. A tracker keeps its history under this name, so an ordinary row's never changes."""
    software = [f"software-{row.device.name}"] if row.device and row.on_software else []
    return [*row.variant[:5], *row.lasting_settings, *software]


def series_name(key: SeriesKey) -> str:
    parts = [key.cell]
    if key.provider != CPU.name and not key.is_a_size:
        parts.append(f"on {key.provider}" + (f" ({software_label(key.software)})" if key.software else ""))
    if key.driver not in ("", PYTHON.name):
        parts.append(f"via {key.driver}")
    if key.settings:
        parts.append(f"with {key.settings}")
    return " ".join(parts)


def series_subject(key: SeriesKey) -> str:
    metric = f", {METRICS[key.metric].title}" if key.metric else ""
    return "runtime size" if key.is_a_size else f"{key.workload} {key.mode}{metric}"


def series_value(value: float, key: SeriesKey) -> str:
    return f"{value:.3f}× reference" if key.unit == "ratio" else UNITS[key.unit].show(value)


def outputs_apart(row: Result) -> str:
    if row.outputs is None:
        return f"outputs were not compared{f', as {row.outputs_reason}' if row.outputs_reason else ''}"
    if said := over_examples(row):
        return said
    if row.divergence:
        return f"outputs differ ({row.divergence})"
    return f"outputs {row.outputs}" + (f", to {row.output_error:.2g} of their scale" if row.output_error else "")


def over_examples(row: Result) -> str | None:
    """How its outputs compare, where it has prompts or several examples."""
    found, text = row.examples, row.generation
    if not found or found.differing is None or (row.divergence and not found.differing):
        return None
    if text and text.same_text is not None:
        same, first = round(text.same_text * found.count), text.first_differing_token
        if first is None:
            logits = f", but other logits in {found.differing:,}" if found.differing else ""
            return f"{f'all {same:,} prompts give' if same > 1 else 'the prompt gives'} the same text{logits}"
        usually = f", half by token {(text.median_differing_token or 0) + 1}" if found.count - same > 2 else ""
        if found.count == 1:
            return f"the text parts at new token {first + 1}"
        parting = f"the rest part from new token {first + 1} on{usually}"
        return f"{same:,} of {found.count:,} prompts give the same text, and {parting}"
    if found.count == 1:
        return None
    likeness = [
        *([f"the same best class in {show_share(found.top1_agreement)}"] if found.top1_agreement is not None else []),
        *([f"least cosine {show_cosine(found.least_cosine)}"] if found.least_cosine is not None else []),
    ]
    if not found.differing:
        figures = (
            f" ({', '.join(likeness)})"
            if likeness and (row.axis == "model" or found.top1_agreement not in (None, 1))
            else ""
        )
        return f"outputs agree on all {found.count:,} examples{figures}"
    figures = ", ".join([f"most on {found.worst}", *likeness])
    return f"outputs differ on {found.differing:,} of {found.count:,} examples ({figures})"


def accuracy(found: Accuracy) -> str:
    if found.baseline is None or found.interval is None:
        return f"accuracy is {show_share(found.value)}"
    change = " to ".join(map(show_points, found.interval))
    return f"accuracy is {show_share(found.value)} against {show_share(found.baseline)} ({change} points)"


def more_labels(found: Accuracy) -> str:
    wanted = f"about {found.labels_to_settle:,}" if found.labels_to_settle else "far more"
    return f"give {wanted} labels, or a larger --threshold accuracy=POINTS"


def generation(row: Result) -> str | None:
    rate, first = row.judged(TOKEN_RATE.name).shown, row.judged(FIRST_TOKEN.name).shown
    return f"{show_rate(rate)} tokens a second, the first after {show_seconds(first)}" if rate and first else None


def overload(row: Result) -> str:
    return f"cannot hold {show_rate(row.rate)} requests a second, and answers {show_rate(row.shown_requests)}"


def service(row: Result) -> str:
    """Of a row that keeps up."""
    assert row.traffic and row.latency
    percentiles = [f", with a {name} of {show_seconds(value)}" for name, value in row.latency if value]
    rate, cores = show_rate(row.shown_requests), show_cores(row.traffic.cores_used)
    return f"{'holds' if row.rate else 'answers'} {rate} requests a second on {cores} cores{''.join(percentiles[-1:])}"


def growth(found: Soak) -> str:
    if not found.interval:
        return f"too few readings, in {found.requests:,} requests"
    return f"{show_bytes(found.growth)} ({' to '.join(map(show_bytes, found.interval))}) in 1,000 requests"


def ageing(row: Result) -> str:
    assert row.soak
    ratio = show_ratio(row.soak.time_ratio, row.soak.time_interval)
    return f"slows down: after {row.soak.requests:,} requests, its time is {ratio} against a new process's"


def guessed_inputs(workload: WorkloadRecord) -> str:
    guessed = listed([f"'{name}'" for name in workload.guessed_inputs])
    return f"The values of {guessed} set how much work {workload.name} does, and are guesses. Give yours with --inputs."


def random_work(workload: str) -> str:
    return f"How much a step of {workload} does is random, so it has no verdict. Give --inputs that turn its noise off."


def how_to_settle(rows: list[Result]) -> str:
    """Only advice that would work, and within minutes."""
    if budgets := [each for row in rows if (each := row.budget_to_settle) and each <= LONGEST_ADVISED_SECONDS]:
        return f"`--budget {max(budgets):g}` should settle {'that' if len(budgets) == len(rows) else len(budgets)}."
    return "More time would hardly settle that: use a quieter machine, or a larger --threshold."
