"""Looks for each cure's fault in a source tree, before anything compiles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.targets.cures import Cure


@dataclass(frozen=True)
class Faults:
    found: list[Cure] = field(default_factory=list)
    unplaced: list[Cure] = field(default_factory=list)  # the tree shows neither the fault nor that it is mended

    def remarks(self) -> list[str]:
        said = (f"not made, as {cure.files} does not have the lines: {cure.reason}" for cure in self.unplaced)
        return list(dict.fromkeys(said))


def find_faults(tree: Path, cures: Iterable[Cure], mirror: Path | None = None) -> Faults:
    faults, mirrors = Faults(), [tree / "mirror", *filter(None, [mirror])]
    for cure in cures:
        if cure.needless_with and any(path for each in mirrors for path in each.glob(cure.needless_with)):
            continue
        texts = [path.read_text("utf-8", "replace") for path in sorted(tree.glob(cure.files))]
        if any(re.search(cure.pattern, text) for text in texts):
            faults.found.append(cure)
        elif not (texts and re.search(cure.mended, "\n".join(texts))):
            faults.unplaced.append(cure)
    return faults
