"""Attributes a linked file's bytes to components, from the linker's map."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from ortmatrix.compiling.link_map import Section

# By the path of the source file; the first that matches.
COMPONENTS = {
    r"training_ops/\w+/optimizer/|training_api/optimizer|core/graph/optimizer": "optimizers",
    r"gradient_(builder|graph_builder|definition)|ortmodule_graph_builder|loss_func": "gradient builders",
    r"training_ops/|training_op_defs": "training operators",
    r"training_api/": "training API",
    r"/python/": "Python binding",
    r"orttraining/": "other training code",
    r"providers/(cuda|rocm|migraphx|shared)|provider_bridge": "provider",
    r"core/providers/|contrib_ops/|/mlas/": "operators",
    r"core/optimizer/": "graph optimizations",
    r"onnxruntime": "core",
}
ELSEWHERE, CONSTANTS = "dependencies and link-time code", "shared constants"


def read_components(sections: Iterable[Section], build_folder: Path) -> dict[str, int]:
    objects, sizes = _Objects(build_folder), Counter[str]()
    for section, size, origin in sections:
        # The linker merges equal constants, and books them all to the first object that has any.
        merged = section.startswith((".rodata.str", ".rodata.cst"))
        sizes[CONSTANTS if merged else objects.component(origin, section)] += size
    return dict(sizes.most_common())


class _Objects:
    """An archive keeps only its objects' file names, so their folders are looked up in the build tree."""

    def __init__(self, build_folder: Path) -> None:
        self.paths: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for target in build_folder.glob("CMakeFiles/*.dir"):
            for path in sorted(target.rglob("*.o")):
                self.paths[target.stem, path.name].append(path)
        self.folder = build_folder
        self.known: dict[tuple[str, Path | None], str] = {}
        self.names: dict[Path, set[bytes]] = {}

    def component(self, origin: str, section: str) -> str:
        member = re.search(r"lib(\w+)\.a\((.+)\)$", origin)
        candidates = self.paths.get((member[1], member[2]), []) if member else []
        if len(candidates) > 1:  # such as pad.cc, which is both an operator and a training operator
            candidates = [path for path in candidates if section.encode() in self._names(path)] or candidates
        path = candidates[0] if candidates else None
        if (origin, path) not in self.known:
            name = str(path.relative_to(self.folder)) if path else "" if member else origin
            found = (component for pattern, component in COMPONENTS.items() if re.search(pattern, name))
            self.known[origin, path] = next(found, ELSEWHERE)
        return self.known[origin, path]

    def _names(self, path: Path) -> set[bytes]:
        """Of its sections, among other strings. A name may be stored as the end of its relocations' name."""
        if path not in self.names:
            self.names[path] = {each.removeprefix(b".rela") for each in path.read_bytes().split(b"\0")}
        return self.names[path]
