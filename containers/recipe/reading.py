"""For a bisection: which files a build reads, and which of its objects the linker leaves out."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path


def ninja(built: Path, *arguments: str) -> str:
    """Empty for a source that is not built with ninja."""
    return subprocess.run(["ninja", "-C", built, *arguments], capture_output=True, text=True).stdout


def includes_by_object(built: Path) -> dict[str, list[str]]:
    entries = re.findall(r"(?m)^(\S.*): #deps.*\n((?:    .*\n)*)", ninja(built, "-t", "deps"))
    return {target: [line.strip() for line in lines.splitlines()] for target, lines in entries}


def unlinked(objects: list[str], maps: Path) -> list[str]:
    """Of ORT's own. A map names an archive's member without its folder, so a namesake counts as linked too."""
    linked = {name for path in maps.glob("*.map") for name in re.findall(rb"[/(]([^/(\s]+\.o)\b", path.read_bytes())}
    own = [each for each in objects if re.fullmatch(r"CMakeFiles/onnxruntime_\w+\.dir/.*\.o", each)]
    left_out = [each for each in own if os.fsencode(os.path.basename(each)) not in linked]
    return left_out if len(left_out) < len(own) else []  # link-time optimization hides where code came from


def files_read(includes: dict[str, list[str]], left_out: list[str], built: Path, tree: Path) -> list[str]:
    paths = {path for target in includes.keys() - set(left_out) for path in includes[target]}
    whole = (Path(os.path.normpath(built / path)) for path in paths)
    return sorted(str(path.relative_to(tree)) for path in whole if tree in path.parents)
