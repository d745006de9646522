"""A batch in the JSON formats of three benchmark trackers."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import ortmatrix
from ortmatrix.analysis import names
from ortmatrix.analysis.batch import Batch, Run
from ortmatrix.analysis.result import Result
from ortmatrix.report.headline import concluded
from ortmatrix.report.tables.speed import show_verdict
from ortmatrix.stats.metrics import METRICS
from ortmatrix.units import RATE, SECONDS, show_ratio


def _timed(batch: Batch) -> Iterator[tuple[str, Run, Result, float]]:
    """Each timed row, with its name and its seconds. A tracker keeps its history under that name."""
    for run, row in batch.rows:
        if row.seconds_per_step:
            yield _row_name(run, row), run, row, row.seconds_per_step


def _overloaded(batch: Batch) -> Iterator[tuple[str, Result]]:
    """They have no time. A tracker raises no alarm for a figure that is missing, so it needs their capacity."""
    return ((_row_name(run, row), row) for run, row in batch.rows if row.is_overloaded)


def _row_name(run: Run, row: Result) -> str:
    return _name(run, *names.tracker_name(row), *([run.header.machine.name] if run.header.batch else []))


def _sized(batch: Batch) -> Iterator[tuple[str, int]]:
    return ((_name(run, cell.id, "runtime"), cell.size.runtime_bytes) for run, cell in batch.cells if cell.size)


def _name(run: Run, *parts: str) -> str:
    return "/".join(["synthetic", *parts] if run.header.synthetic else parts)


def _as_json(data: object) -> str:
    return json.dumps(data, indent=2) + "\n"


def bmf(batch: Batch) -> str:
    """Version 0 of Bencher's format."""
    return _as_json(_bencher_measures(batch))


def bmf_v1(batch: Batch) -> str:
    """Without parameters, so that a project that moves up from version 0 keeps its benchmarks' names."""
    return _as_json({name: [{"measures": measures}] for name, measures in _bencher_measures(batch).items()})


def _bencher_measures(batch: Batch) -> dict[str, dict[str, dict[str, Any]]]:
    """Bencher's built-in measures count nanoseconds, operations a second and bytes."""
    benchmarks: dict[str, dict[str, dict[str, Any]]] = {}
    for name, _, row, seconds in _timed(batch):
        benchmarks[name] = {
            "latency": _metric(seconds * 1e9, min(row.set_seconds) * 1e9, max(row.set_seconds) * 1e9),
            "peak-memory": {"value": row.peak_memory_bytes},
        }
        if row.samples_per_second:
            benchmarks[name]["throughput"] = {"value": row.samples_per_second}
        if row.is_compared and row.verdict and row.interval:
            benchmarks[name]["time-ratio"] = _metric(row.time_ratio, *row.interval)
        if row.reference_ratio and row.reference != row.cell:
            benchmarks[name]["reference-ratio"] = {"value": row.reference_ratio}
        benchmarks[name] |= _metric_measures(row)
    for name, row in _overloaded(batch):
        benchmarks[name] = {"throughput": {"value": row.samples_per_second}} | _metric_measures(row)
    return benchmarks | {name: {"file-size": {"value": size}} for name, size in _sized(batch)}


def _metric_measures(row: Result) -> dict[str, dict[str, Any]]:
    measures: dict[str, dict[str, Any]] = {}
    for metric, each in row.metrics.items():
        measure = metric.replace("_", "-")
        if each.value is not None:
            measures[measure] = {"value": each.value * (1e9 if METRICS[metric].unit is SECONDS else 1)}
        if each.ratio and each.interval and each.verdict != "baseline":
            measures[f"{measure}-ratio"] = _metric(each.ratio, *each.interval)
    return measures


def _metric(value: float | None, lower: float, upper: float) -> dict[str, Any]:
    return {"value": value, "lower_value": lower, "upper_value": upper}


def github_action_benchmark(batch: Batch) -> str:
    """For its tool `customSmallerIsBetter`."""
    entries: list[dict[str, Any]] = []
    for name, run, row, seconds in _timed(batch):
        ratio = f"{show_ratio(row.time_ratio, row.interval)} against {names.baseline(row)}"
        extra = "\n".join(
            [row.verdict or show_verdict(row), *([ratio] if row.is_compared else []), f"run {run.header.id}"]
        )
        spread = f"± {np.std(row.set_seconds) * 1e3:.3g}"
        entries.append({"name": name, "unit": "ms", "value": seconds * 1e3, "range": spread, "extra": extra})
        if row.reference_ratio and row.reference != row.cell:
            entries.append({"name": f"{name}/reference-ratio", "unit": "ratio", "value": row.reference_ratio})
        entries += _metric_entries(name, row)
    entries += [entry for name, row in _overloaded(batch) for entry in _metric_entries(name, row)]
    return _as_json(entries + [{"name": name, "unit": "bytes", "value": size} for name, size in _sized(batch)])


def _metric_entries(name: str, row: Result) -> Iterator[dict[str, Any]]:
    for metric, each in row.metrics.items():
        unit, scale = ("ms", 1e3) if METRICS[metric].unit is SECONDS else (METRICS[metric].unit.name, 1)
        change = f": {show_ratio(each.ratio, each.interval)}" if each.ratio and each.verdict != "baseline" else ""
        if each.value is not None:
            # This tool takes smaller as better, so a rate is given as the time for one.
            unit, value = ("ms", 1e3 / each.value) if METRICS[metric].unit is RATE else (unit, each.value * scale)
            yield {
                "name": f"{name}/{metric}",
                "unit": unit,
                "value": value,
                "extra": each.verdict + change,
            }


def pytest_benchmark(batch: Batch) -> str:
    """A round is one set of fresh processes."""
    shared = {"status", "outputs", "baseline", "baseline_driver", "time_ratio", "interval", "verdict", "device"}
    shared |= {"latency", "metrics", "output_error", "steady"}
    benchmarks = [
        {
            "group": f"{row.workload} {row.mode}",
            "name": name,
            "fullname": f"ortmatrix::{name}",
            "params": row.model_dump(include={"cell", "workload", "mode", "provider", "driver"}),
            "param": row.cell,
            "extra_info": row.model_dump(include=shared) | {"run": run.header.id},
            "options": {},
            "stats": _statistics(row.set_seconds),
        }
        for name, run, row, _ in _timed(batch)
    ]
    machine = batch.newest.machine
    return _as_json(
        {
            "machine_info": {"node": machine.name, "system": machine.system, "cpu": {"brand_raw": machine.cpu}},
            "commit_info": {},
            "benchmarks": benchmarks,
            "datetime": batch.newest.started.isoformat(),
            "version": ortmatrix.__version__,
            **concluded(batch.summary).model_dump(include={"headline", "gates"}),
            "runtime_bytes": dict(_sized(batch)),  # the format has no place for a size
        }
    )


def _statistics(seconds: list[float]) -> dict[str, Any]:
    data = np.array(seconds)
    q1, median, q3 = np.quantile(data, [0.25, 0.5, 0.75]).tolist()
    mean, deviation = float(data.mean()), float(data.std(ddof=min(len(data) - 1, 1)))
    inside = data[(data >= q1 - 1.5 * (q3 - q1)) & (data <= q3 + 1.5 * (q3 - q1))].tolist()
    beyond_deviation, beyond_fences = int((abs(data - mean) > deviation).sum()), len(data) - len(inside)
    return {
        "min": min(seconds),
        "max": max(seconds),
        "mean": mean,
        "stddev": deviation,
        "rounds": len(data),
        "median": median,
        "iqr": q3 - q1,
        "q1": q1,
        "q3": q3,
        "iqr_outliers": beyond_fences,
        "stddev_outliers": beyond_deviation,
        "outliers": f"{beyond_deviation};{beyond_fences}",
        "ld15iqr": min(inside),
        "hd15iqr": max(inside),
        "ops": 1 / mean,
        "total": sum(seconds),
        "data": seconds,
        "iterations": 1,
    }
