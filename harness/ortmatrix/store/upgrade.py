"""Fills in what runs stored by earlier releases left unsaid, so that no later stage has to guess."""

from ortmatrix.records import AnyRecord, CellRecord, ComparisonRecord, Device, PlanRecord, Row, RunRecord, SetRecord

_ASKS_FOR_RESUME = "Run again with --resume."


def upgrade_header(header: RunRecord) -> RunRecord:
    header.settings.full_budget |= "full_budget" not in header.settings.model_fields_set  # no row stopped early then
    return header


def upgrade(record: AnyRecord, header: RunRecord) -> None:
    if isinstance(record, CellRecord) and "resumable" not in record.model_fields_set:
        record.resumable = _ASKS_FOR_RESUME in (record.reason or "")
    if isinstance(record, CellRecord) and record.build and record.build.source.startswith("git "):
        record.build.commit = record.build.source_digest
        record.build.repository = record.build.source.removeprefix("git ").rpartition(" ")[0]
    if isinstance(record, PlanRecord | ComparisonRecord):
        for row in (row for row in record.rows if not row.settings):
            _upgrade_row(row, record.rows, header)


def _upgrade_row(row: Row, rows: list[Row], header: RunRecord) -> None:
    row.settings = {"threads": header.settings.threads}
    row.resumable = _ASKS_FOR_RESUME in (row.reason or "")
    if row.status == "ok" and row.provider == "cpu":
        row.device = Device(name=header.machine.cpu, kind="cpu")
    elif row.status == "ok" and header.machine.gpus:
        row.device = Device(name=header.machine.gpus[0], kind="gpu")
    if row.baseline and row.baseline_driver:
        # The baseline's row of the same provider, where it had one.
        same = (other for other in rows if (other.cell, other.driver) == (row.baseline, row.baseline_driver))
        providers = [other.provider for other in same if other.status == "ok"]
        row.baseline_provider = row.provider if row.provider in providers or not providers else providers[0]
        row.baseline_workload, row.baseline_settings = row.workload, row.settings


def upgrade_set(record: SetRecord, rows: list[Row]) -> None:
    """A comparison's rows all had one workload, mode and set of settings, so its processes did not name them."""
    for process in (process for process in record.processes if not process.settings and rows):
        process.workload, process.mode, process.settings = rows[0].workload, rows[0].mode, rows[0].settings
