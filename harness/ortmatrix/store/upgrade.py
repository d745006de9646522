"""Fills in what runs stored by earlier releases left unsaid, so that no later stage has to guess."""

from typing import Literal

from ortmatrix.records import AnyRecord, CellRecord, ComparisonRecord, Device, PlanRecord, Row, RunRecord, SetRecord

_ASKS_FOR_RESUME = "Run again with --resume."
_WARNING = "warning: "
_CHECKED_ON: dict[str, Literal["cpu", "emulator"]] = {"on the CPU": "cpu", "under emulation": "emulator"}
_SWITCHES = {"--resume", "--json", "--dashboard", "--no-dashboard", "--allow-unchecked", "--reduced", "--train"}
_SWITCHES |= {"--operators", "--tf32", "--software-gpu", "--build", "--full-budget"}


def upgrade_header(header: RunRecord) -> RunRecord:
    header.settings.full_budget |= "full_budget" not in header.settings.model_fields_set  # no row stopped early then
    words = iter(() if header.arguments else header.command[1:])
    for word in words:
        takes_a_value = word.startswith("--") and "=" not in word and word not in _SWITCHES
        header.arguments.append([word, next(words, "")] if takes_a_value else [word])
    return header


def upgrade(record: AnyRecord, header: RunRecord) -> None:
    if isinstance(record, CellRecord) and "resumable" not in record.model_fields_set:
        record.resumable = _ASKS_FOR_RESUME in (record.reason or "")
    if isinstance(record, CellRecord) and "warnings" not in record.model_fields_set:
        record.warnings = [note.removeprefix(_WARNING) for note in record.notes if note.startswith(_WARNING)]
    if isinstance(record, CellRecord) and record.build and record.build.source.startswith("git "):
        record.build.commit = record.build.source_digest
        record.build.repository = record.build.source.removeprefix("git ").rpartition(" ")[0]
    if isinstance(record, PlanRecord | ComparisonRecord):
        for row in record.rows:
            row.checked_on = row.checked_on or next(filter(None, map(_CHECKED_ON.get, row.checks)), None)
            if not row.settings:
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
