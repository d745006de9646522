"""Makes the small changes to ORT's source that a cell needs. ortmatrix says which, in the variable CURES."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def apply_cures(tree: Path, cures: list[dict[str, str]]) -> list[str]:
    """The reasons of those that changed something."""
    applied = []
    for cure in cures:
        for path in tree.glob(cure["files"]):
            text = path.read_text()
            cured = re.sub(cure["pattern"], cure["replacement"], text)
            if cured != text:
                path.write_text(cured)
                applied.append(cure["reason"])
    return list(filter(None, dict.fromkeys(applied)))


@contextmanager
def keeping_times(tree: Path, cures: list[dict[str, str]]) -> Iterator[None]:
    """A file that is copied and cured again keeps its time, so that ninja does not take it for changed."""
    before = {path: (path.read_bytes(), path.stat()) for cure in cures for path in tree.glob(cure["files"])}
    yield
    for path, (content, status) in before.items():
        if path.exists() and path.read_bytes() == content:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
