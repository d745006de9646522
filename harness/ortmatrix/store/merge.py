"""Adds other machines' runs to a results folder. It can be repeated, and done in any order."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.errors import InputError
from ortmatrix.store.reader import RUN_FILE, has_ended, read_headers
from ortmatrix.store.writer import writing_to
from ortmatrix.system.progress import warn


@dataclass
class Merged:
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)


def merge(sources: Sequence[Path], results: Path) -> Merged:
    for source in sources:
        if not source.is_dir():
            raise InputError(f"{source} is not a folder", "Name the results folders to add.")
    merged, ours = Merged(), {header.id: folder for folder, header in read_headers(results)}
    for source in sources:
        runs = read_headers(source)
        if not runs:
            warn(f"{source} holds no run.")
        for folder, header in runs:
            target = ours.get(header.id) or _free_name(results, header.id)
            if header.id in ours and _progress(folder) <= _progress(target):
                merged.present.append(header.id)
                continue
            (merged.updated if header.id in ours else merged.added).append(header.id)
            with writing_to(results):
                _copy(folder, target)
            ours[header.id] = target
    return merged


def _free_name(results: Path, run_id: str) -> Path:
    """A damaged run of the same name is left as it is."""
    target = results / re.sub(r"[^\w-]", "_", run_id)[:100]
    while (target / RUN_FILE).exists():
        target = target.with_name(f"{target.name}_")
    return target


def _progress(folder: Path) -> tuple[bool, int, bytes]:
    """Of two copies of a run, the one that got further wins, whichever is merged first."""
    data = (folder / RUN_FILE).read_bytes()
    return has_ended(folder), data.count(b'\n{"kind":"comparison"'), len(data).to_bytes(8, "big") + data


def _copy(source: Path, target: Path) -> None:
    """Logs first and the run's file last, each renamed into place. Links are not followed."""
    logs = [
        path for path in source.glob("logs/*") if path.is_file() and path.resolve().is_relative_to(source.resolve())
    ]
    for path in [*logs, source / RUN_FILE]:
        destination = target / path.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".") as beside:
            Path(shutil.copyfile(path, Path(beside, path.name))).replace(destination)
