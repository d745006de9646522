"""Adds other machines' runs to a results folder. It can be repeated, and done in any order."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.errors import InputError
from ortmatrix.store.reader import RUN_FILE, TRIALS, read_headers, sound_lines
from ortmatrix.store.writer import writing_to
from ortmatrix.system.files import copy_file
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
    found = {source: [run for folder in _results_folders(source) for run in read_headers(folder)] for source in sources}
    if not any(found.values()):
        raise InputError(f"{' and '.join(map(str, sources))}: no run is there", "Name the results folders to add.")
    merged, ours = Merged(), {header.id: folder for folder, header in read_headers(results)}
    for source, runs in found.items():
        if not runs:
            warn(f"{source} holds no run.")
        for folder, header in runs:
            target = ours.get(header.id) or _free_name(results, header.id)
            further = header.id not in ours or _is_further(folder, target)
            (merged.present if not further else merged.updated if header.id in ours else merged.added).append(header.id)
            with writing_to(results):
                _copy_logs(folder, target)
                if further:
                    copy_file(folder / RUN_FILE, target / RUN_FILE)
            ours[header.id] = target
    return merged


def _results_folders(source: Path) -> Iterator[Path]:
    """At any depth, as a CI's artifacts are unpacked. A bisection's trials are not results."""
    yield source
    if not (source / RUN_FILE).exists():
        for inner in sorted(source.glob("[!.]*/")):
            if inner.name != TRIALS and not inner.is_symlink() and not (inner / RUN_FILE).exists():
                yield from _results_folders(inner)


def _free_name(results: Path, run_id: str) -> Path:
    """A damaged run of the same name is left as it is, and so is a link."""
    target = results / re.sub(r"[^\w-]", "_", run_id)[:100]
    while target.is_symlink() or target.is_file() or (target / RUN_FILE).exists():
        target = target.with_name(f"{target.name}_")
    return target


def _is_further(theirs: Path, ours: Path) -> bool:
    """Only a copy that has every sound line of ours, and more, replaces it."""
    if filecmp.cmp(theirs / RUN_FILE, ours / RUN_FILE, shallow=False):
        return False
    new, old = sound_lines(theirs), sound_lines(ours)
    if new - old and old - new:
        warn(f"{theirs} and {ours} each have lines that the other lacks. The second is kept as it is.")
    return new > old


def _copy_logs(source: Path, target: Path) -> None:
    """Links are not followed, and a log never gets shorter."""
    target.mkdir(parents=True, exist_ok=True)
    for path in source.glob("logs/[!.]*"):
        copy = target / "logs" / path.name
        inside = path.is_file() and path.resolve().is_relative_to(source.resolve())
        if (
            inside
            and not copy.parent.is_symlink()
            and not (copy.exists() and copy.stat().st_size >= path.stat().st_size)
        ):
            copy.parent.mkdir(exist_ok=True)
            copy_file(path, copy)
