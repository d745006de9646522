"""Looks for each patch's fault in a source tree, before anything compiles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.targets.patches import Patch


@dataclass(frozen=True)
class Faults:
    found: list[Patch] = field(default_factory=list)
    unplaced: list[Patch] = field(default_factory=list)  # the tree shows neither the fault nor that it is mended

    def remarks(self) -> list[str]:
        said = (f"not made, as {patch.files} does not have the lines: {patch.reason}" for patch in self.unplaced)
        return list(dict.fromkeys(said))


def find_faults(tree: Path, patches: Iterable[Patch], mirror: Path | None = None) -> Faults:
    faults, mirrors = Faults(), [tree / "mirror", *filter(None, [mirror])]
    for patch in patches:
        if patch.needless_with and any(path for each in mirrors for path in each.glob(patch.needless_with)):
            continue
        texts = [path.read_text("utf-8", "replace") for path in sorted(tree.glob(patch.files))]
        if any(re.search(patch.pattern, text) for text in texts):
            faults.found.append(patch)
        elif not (texts and re.search(patch.mended, "\n".join(texts))):
            faults.unplaced.append(patch)
    return faults
