"""A batch as CSV: one line for each result, with its cell's size and features beside it."""

import json
from typing import Any

import pandas as pd

from ortmatrix.analysis.batch import Batch, Run
from ortmatrix.analysis.result import Result
from ortmatrix.records import CellRecord
from ortmatrix.report.headline import concluded
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.metrics import METRICS
from ortmatrix.targets.flavors import FEATURES

_RESULT_FIELDS = """
    cell workload mode provider driver status reason seconds_per_step samples_per_second peak_memory_bytes outputs
    losses baseline baseline_driver time_ratio interval verdict operators load_seconds first_step_seconds noise
    reference reference_ratio provider_share checks
"""
_CELL_FIELDS = ["flavor", "version", "origin", "sha256"]
_SIZE_FIELDS = ["runtime_bytes", "library_bytes", "package_bytes", "installed_bytes"]
_METRIC_PARTS = ["value", "ratio", "low", "high", "verdict"]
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
    *(f"{name}_{part}" for name in METRICS if METRICS[name].optional for part in _METRIC_PARTS),
    *("gpu_throttled", "gpu_shared", "uncached_load_seconds"),
]


def csv(batch: Batch) -> str:
    cells = {cell.id: cell for _, cell in batch.cells}
    with_rows = {row.cell for _, row in batch.rows}
    lines = [_of_cell(cells.get(row.cell)) | _of_row(row) | _of_run(run) for run, row in batch.rows]
    lines += [_of_cell(cell) | _of_run(run) for run, cell in batch.cells if cell.id not in with_rows]
    missing = {"status": "skipped", "reason": "this shard is missing", "batch": batch.newest.batch}
    lines += [missing | {"shard": name} for name in batch.missing]
    gates = {gate.condition: gate.outcome for gate in concluded(batch.summary).gates}
    lines = [line | {"gates": gates} for line in lines]
    # As objects, whole numbers beside gaps stay whole.
    frame = pd.DataFrame([{name: _plain(line.get(name)) for name in COLUMNS} for line in lines], None, COLUMNS, object)
    return str(frame.to_csv(index=False, lineterminator="\n"))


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
    return row.model_dump() | device | metrics | dict(row.latency or ()) | {"interval_low": low, "interval_high": high}


def _of_cell(cell: CellRecord | None) -> dict[str, Any]:
    if cell is None:
        return {}
    features = {f"has_{name}": feature.present for name, feature in cell.features.items()}
    own = cell.model_dump(include={*_CELL_FIELDS, "provider", "status", "reason"})
    return own | dict(cell.size or ()) | features | {"cell": cell.id}


def _of_run(run: Run) -> dict[str, Any]:
    header = run.header
    return dict(header) | {"run": header.id, "started": header.started.isoformat(), "machine": header.machine.name}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value) if value else None
    if not isinstance(value, str):
        return value
    text = value.replace("\r", " ").replace("\0", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # or a spreadsheet would run it
