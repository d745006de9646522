"""Which cell can do each of the jobs that people choose a training build for. Only rows that ran say yes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ortmatrix.analysis.result import Result
from ortmatrix.units import listed, show_ratio


@dataclass(frozen=True)
class UseCase:
    meaning: str
    command: str
    has_row: Callable[[Result], bool]


USE_CASES = {
    "finetune": UseCase(
        "fine-tunes a model without PyTorch, resumes it and exports it",
        "ortmatrix run --matrix examples/finetune.yaml",
        lambda row: row.mode == "finetune",
    ),
    "ortmodule": UseCase(
        "trains a PyTorch model through ORTModule",
        "ortmatrix run --matrix examples/ortmodule.yaml",
        lambda row: row.mode == "ortmodule" and row.driver != "pytorch",
    ),
    "csharp": UseCase(
        "runs from C#",
        "ortmatrix run --build --matrix examples/csharp.yaml",
        lambda row: row.driver == "csharp",
    ),
}


@dataclass(frozen=True)
class Outcome:
    state: Literal["yes", "inference only", "no", "skipped", "differ", "failed"]
    evidence: str


def use_case_outcomes(results: list[Result]) -> dict[str, dict[str, Outcome]]:
    """By job and cell. A job that no row attempted is left out."""
    rows: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for name, job in USE_CASES.items():
        for row in filter(job.has_row, results):
            rows[name][row.cell].append(row)
    return {name: {cell: _outcome(each) for cell, each in cells.items()} for name, cells in rows.items()}


def _outcome(rows: list[Result]) -> Outcome:
    working = [row for row in rows if row.status == "ok"]
    if failed := [row for row in rows if row.status == "failed"]:
        return Outcome("failed", str(failed[0].reason))
    if differing := [row for row in working if row.outputs == "differ"]:
        return Outcome("differ", f"{differing[0].workload} {differing[0].mode} answers unlike its baseline")
    if not working:
        row = next((row for row in rows if row.status == "skipped"), rows[0])
        return Outcome("skipped" if row.status == "skipped" else "no", str(row.reason))
    modes, drivers = (list(dict.fromkeys(getattr(row, name) for row in working)) for name in ("mode", "driver"))
    checks = {name: evidence for row in working for name, evidence in row.checks.items()}
    parts = [f"ran {listed(modes)} through {listed(drivers)}", *(f"{name}: {text}" for name, text in checks.items())]
    parts += [against_driver(row) for row in working if row.is_compared and row.shows_a_drivers_cost]
    return Outcome("inference only" if modes == ["inference"] else "yes", "; ".join(parts))


def against_driver(row: Result) -> str:
    return (
        f"time on {row.workload} {row.mode} is {show_ratio(row.time_ratio, row.interval)} against {row.baseline_driver}"
    )
