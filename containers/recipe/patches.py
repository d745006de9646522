"""Makes the small changes to ORT's source that a cell needs. ortmatrix says which, in the variable PATCHES."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def apply_patches(tree: Path, patches: list[dict[str, str]]) -> list[str]:
    """The reasons of those that changed something."""
    applied = []
    for patch in patches:
        for path in tree.glob(patch["files"]):
            text = path.read_text()
            patched = re.sub(patch["pattern"], patch["replacement"], text)
            if patched != text:
                path.write_text(patched)
                applied.append(patch["reason"])
    return list(filter(None, dict.fromkeys(applied)))


@contextmanager
def keeping_times(tree: Path, patches: list[dict[str, str]]) -> Iterator[None]:
    """A file that is copied and patched again keeps its time, so that ninja does not take it for changed."""
    before = {path: (path.read_bytes(), path.stat()) for patch in patches for path in tree.glob(patch["files"])}
    yield
    for path, (content, status) in before.items():
        if path.exists() and path.read_bytes() == content:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
