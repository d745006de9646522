"""Results as a CSV file: a line for each, with its cell's size and features beside it."""

import json
from typing import Any

import pandas as pd

from ortmatrix.analysis.batch import Batch, Run
from ortmatrix.analysis.gates import judge
from ortmatrix.analysis.result import Result
from ortmatrix.records import CellRecord, ExampleFigures
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.metrics import METRICS
from ortmatrix.stats.traffic import Traffic
from ortmatrix.targets.flavors import FEATURES

_RESULT_FIELDS = """
    cell workload mode provider driver status reason seconds_per_step samples_per_second peak_memory_bytes outputs
    losses baseline baseline_driver time_ratio interval verdict operators load_seconds first_step_seconds noise
    reference reference_ratio provider_share checks
"""
_CELL_FIELDS = ["flavor", "version", "origin", "sha256"]
_SIZE_FIELDS = ["runtime_bytes", "library_bytes", "package_bytes", "installed_bytes"]
_METRIC_PARTS = ["value", "ratio", "low", "high", "verdict"]
_ACCURACY_PARTS = ["value", "baseline", "low", "high", "verdict"]
COLUMNS = [
    *_RESULT_FIELDS.split(),
    *("interval_low", "interval_high"),
    *_CELL_FIELDS,
    *_SIZE_FIELDS,
    *(f"has_{name}" for name in FEATURES),
    *("run", "started", "machine", "batch", "shard", "synthetic"),
    *("device", "device_kind", "settings", "baseline_provider", "baseline_workload", "baseline_settings"),
    *("output_error", "expected_outputs", *Latency.model_fields),
    *(f"{name}_{part}" for name in METRICS if not METRICS[name].optional for part in _METRIC_PARTS),
    *("steady", "outputs_reason", "gates"),
    *(f"gpu_memory_{part}" for part in _METRIC_PARTS),
    *("gpu_throttled", "gpu_shared", "uncached_load_seconds"),
    *(f"examples_{name}" for name in ExampleFigures.model_fields),
    *(f"accuracy_{part}" for part in _ACCURACY_PARTS),
    *("same_text", "first_differing_token"),
    *(f"{name}_{part}" for name in ("first_token", "token_rate") for part in _METRIC_PARTS),
    *(name for name, field in Traffic.model_fields.items() if not field.exclude),
]
# A new metric's come last, so that no column moves.
COLUMNS += [column for name in METRICS for part in _METRIC_PARTS if (column := f"{name}_{part}") not in COLUMNS]


_DUMPED = set(COLUMNS) & set(Result.model_fields)


def csv(batch: Batch) -> str:
    cells, gates = {cell.id: (run, cell) for run, cell in batch.cells}, _gates(batch)
    for _, row in batch.rows:
        cells.pop(row.cell, None)
    lines = [*lines_of(batch), *(_of_cell(cell) | _of_run(run) | gates for run, cell in cells.values())]
    missing = {"status": "skipped", "reason": "this shard is missing", "batch": batch.newest.batch}
    lines += [missing | {"shard": name} | gates for name in batch.missing]
    # As objects, whole numbers beside gaps stay whole.
    frame = pd.DataFrame([{name: _plain(line.get(name)) for name in COLUMNS} for line in lines], None, COLUMNS, object)
    return str(frame.to_csv(index=False, lineterminator="\n"))


def lines_of(batch: Batch) -> list[dict[str, Any]]:
    cells, runs = (
        {cell.id: _of_cell(cell) for _, cell in batch.cells},
        {id(run): _of_run(run) | _gates(batch) for run in batch.runs},
    )
    return [cells.get(row.cell, {}) | _of_row(row) | runs[id(run)] for run, row in batch.rows]


def _gates(batch: Batch) -> dict[str, Any]:
    awaited = [name for run in batch.runs for name in run.header.settings.awaited]
    return {"gates": {gate.condition: gate.outcome for gate in judge(batch.summary, awaited)} if awaited else {}}


def _of_row(row: Result) -> dict[str, Any]:
    low, high = row.interval or (None, None)
    device = {"device": row.device.name, "device_kind": row.device.kind} if row.device else {}
    metrics = {
        f"{name}_{part}": figure
        for name, each in row.metrics.items()
        for part, figure in zip(
            _METRIC_PARTS, (each.value, each.ratio, *(each.interval or (None, None)), each.verdict), strict=True
        )
    }
    return (
        row.model_dump(include=_DUMPED)
        | device
        | metrics
        | _of_examples(row)
        | dict(row.latency or ())
        | dict(row.traffic or ())
        | {"interval_low": low, "interval_high": high}
    )


def _of_examples(row: Result) -> dict[str, Any]:
    line = {f"examples_{name}": figure for name, figure in row.examples or ()} | dict(row.generation or ())
    if found := row.accuracy:
        figures = found.value, found.baseline, *(found.interval or (None, None)), found.verdict
        line |= {f"accuracy_{part}": figure for part, figure in zip(_ACCURACY_PARTS, figures, strict=True)}
    return line


def _of_cell(cell: CellRecord) -> dict[str, Any]:
    features = {f"has_{name}": feature.present for name, feature in cell.features.items()}
    own = cell.model_dump(include={*_CELL_FIELDS, "provider", "status", "reason"})
    return own | dict(cell.size or ()) | features | {"cell": cell.id}


def _of_run(run: Run) -> dict[str, Any]:
    header = run.header
    return header.model_dump(include={"batch", "shard", "synthetic"}) | {
        "run": header.id,
        "started": header.started.isoformat(),
        "machine": header.machine.name,
    }


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value) if value else None
    if not isinstance(value, str):
        return value
    text = value.replace("\r", " ").replace("\0", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # or a spreadsheet would run it
