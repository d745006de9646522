"""Reads stored runs. Damage is reported and passed over, so that everything else still opens."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ortmatrix.errors import InputError
from ortmatrix.records import (
    FORMAT,
    AnyRecord,
    CellRecord,
    ComparisonRecord,
    EndRecord,
    PlanRecord,
    Record,
    Row,
    RunRecord,
    SetRecord,
    WorkloadRecord,
)
from ortmatrix.store.upgrade import upgrade, upgrade_header, upgrade_set
from ortmatrix.system.progress import warn

RUN_FILE = "run.jsonl"
TRIALS = "bisect"  # a folder within the results, so that a trial does not become the newest run
_SET_LINE = re.compile(rb'{\s*"kind":\s*"set"')
_RECORD: TypeAdapter[AnyRecord] = TypeAdapter(Record)


class UnreadableRun(InputError):
    """A run that is damaged at its start, or of a newer format."""


@dataclass
class StoredRun:
    """Where a resumed run wrote a thing twice, the later record stands."""

    folder: Path
    header: RunRecord
    cells: dict[str, CellRecord] = field(default_factory=dict)
    workloads: dict[str, WorkloadRecord] = field(default_factory=dict)
    plan: PlanRecord | None = None
    comparisons: list[ComparisonRecord] = field(default_factory=list)
    finished: bool = False
    damaged_lines: set[int] = field(default_factory=set)

    def add(self, record: AnyRecord) -> None:
        upgrade(record, self.header)
        match record:
            case CellRecord():
                if self.cells.get(record.id, record).hashes != record.hashes:
                    self._forget(lambda row: row.cell == record.id)
                self.cells[record.id] = record
            case WorkloadRecord():
                if self.workloads.get(record.name, record).hashes != record.hashes:
                    self._forget(lambda row: row.workload == record.name)
                self.workloads[record.name] = record
            case PlanRecord():
                self.plan = record
            case ComparisonRecord():
                self.comparisons.append(record)
            case EndRecord():
                self.finished = True

    def _forget(self, stale: Callable[[Row], bool]) -> None:
        """A time belongs to the binary and the model that it was measured with, not to their names."""
        self.comparisons = [each for each in self.comparisons if not any(map(stale, each.rows))]

    def sets(self) -> Iterator[SetRecord]:
        """The raw samples, read as they are needed: a long run's need not fit in memory."""
        rows = {comparison.attempt: comparison.rows for comparison in self.comparisons}
        for record in _records(self, sets=True):
            if isinstance(record, SetRecord):
                upgrade_set(record, rows.get(record.attempt, []))
                yield record


def read_header(folder: Path) -> RunRecord:
    path = folder / RUN_FILE
    try:
        with path.open("rb") as file:
            first = json.loads(file.readline())
        if first["format"] > FORMAT:
            cause = f"{path} has format {first['format']}, and this ortmatrix reads up to format {FORMAT}"
            raise UnreadableRun(cause, "Upgrade ortmatrix.")
        return upgrade_header(RunRecord.model_validate(first))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreadableRun(
            f"{path} is damaged: its first line is not a run", "Restore or remove its folder."
        ) from error


def read_run(folder: Path) -> StoredRun:
    run = StoredRun(folder, read_header(folder))
    for record in _records(run, sets=False):
        run.add(record)
    return run


def _records(run: StoredRun, sets: bool) -> Iterator[AnyRecord]:
    """Either the sets or all the rest. A line's start tells which it is, without parsing it."""
    with (run.folder / RUN_FILE).open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.strip() and bool(_SET_LINE.match(line)) == sets:
                try:
                    yield _RECORD.validate_json(line)
                except ValidationError:
                    run.damaged_lines.add(number)
                    warn(f"{run.folder / RUN_FILE}:{number}: this line is torn or damaged, and was passed over.")


def sound_lines(folder: Path) -> set[int]:
    """A hash of each line that is a whole record."""
    found = set()
    with (folder / RUN_FILE).open("rb") as file:
        for line in file:
            with suppress(ValidationError):
                _RECORD.validate_json(line)
                found.add(hash(line.strip()))
    return found


def has_ended(folder: Path) -> bool:
    with (folder / RUN_FILE).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 200, 0))
        return bool(re.search(rb'\n{"kind":"end",.*}\s*$', file.read()))


def run_folders(results: Path) -> list[Path]:
    """A results folder's runs. A run's own folder counts as a results folder with one run."""
    if (results / RUN_FILE).exists():
        return [results]
    return sorted(path.parent for path in results.glob(f"*/{RUN_FILE}") if not path.parent.name.startswith("."))


def read_headers(results: Path) -> list[tuple[Path, RunRecord]]:
    """Oldest first."""
    found = []
    for folder in run_folders(results):
        try:
            found.append((folder, read_header(folder)))
        except UnreadableRun as error:
            warn(f"Passed over: {error}")
    return sorted(found, key=lambda pair: (pair[1].started, pair[1].id))
