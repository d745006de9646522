"""How reports name rows. Every time is shown under one of these names, so a software device is always labelled."""

import re

from ortmatrix.analysis.history.series import SeriesKey
from ortmatrix.analysis.result import Result
from ortmatrix.records import WorkloadRecord
from ortmatrix.stats.metrics import METRICS
from ortmatrix.targets.drivers import PYTHON
from ortmatrix.targets.providers import CPU
from ortmatrix.units import listed, show_bytes, show_seconds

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
    return {"ratio": f"{value:.3f}× reference", "seconds": show_seconds(value), "bytes": show_bytes(value)}[key.unit]


def outputs_apart(row: Result) -> str:
    if row.outputs is None:
        return f"outputs were not compared{f', as {row.outputs_reason}' if row.outputs_reason else ''}"
    if row.divergence:
        return f"outputs differ ({row.divergence})"
    return f"outputs {row.outputs}" + (f", to {row.output_error:.2g} of their scale" if row.output_error else "")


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
