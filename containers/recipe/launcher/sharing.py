"""Takes out of a compiler's command what cannot change its object, so that cells find each other's in ccache.

A provider or a flavor adds defines and include folders to every file's command, although few files use them.
A define that no included file names, and a folder that holds no included file, have no effect.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable

CELL_DEFINE = re.compile(r"-D((?:USE_|ENABLE_|DISABLE_CUSPARSE|ONNX_|__HIP_|ROCM_|MIOPEN_|REDUCED_OPS)\w+)")
CELL_FOLDER = re.compile(r"-I(.*(?:rocm|amdgpu|cuda|eigen/project|orttraining|tensorboard|op_reduction).*)")
# A provider reaches the core through two tables of functions, whose layout these headers set by the flavor.
# An object in which none of these names appears has not used that layout.
BRIDGE_HEADERS = ("/provider_interfaces.h", "/provider_wrappedtypes.h", "/cpu_provider_shared.h", "/run_options.h")
BRIDGE_NAMES = re.compile(rb"g_host|Provider_GetHost|RunOptions")
FLAVOR_DEFINE = re.compile(r"ENABLE_(TRAINING|STRIDED|ATEN|TRITON)")


def varies_by_cell(command: list[str]) -> bool:
    return any(CELL_DEFINE.match(word) or CELL_FOLDER.match(word) for word in command)


def shared_command(command: list[str], included: list[str], past_bridge: bool = False) -> list[str]:
    """With `past_bridge`, the object is right only if `uses_bridge` then says no."""
    defines = {found[1] for word in command if (found := CELL_DEFINE.match(word))}
    bridge = [path for path in included if past_bridge and path.endswith(BRIDGE_HEADERS)]
    used = _named_in(set(included) - set(bridge), defines)
    used |= {name for name in _named_in(bridge, defines) if not FLAVOR_DEFINE.match(name)}

    def matters(word: str) -> bool:
        if define := CELL_DEFINE.match(word):
            return define[1] in used
        if folder := CELL_FOLDER.match(word):
            return _could_supply(folder[1], included)
        return True

    return [word for word in command if matters(word)]


def uses_bridge(object_file: str) -> bool:
    with open(object_file, "rb") as file:
        return BRIDGE_NAMES.search(file.read()) is not None


def _named_in(paths: Iterable[str], names: set[str]) -> set[str]:
    files = list(paths)
    if not files or not names:
        return set()
    grep = ["grep", "--no-filename", "--only-matching", "--word-regexp", "--fixed-strings", "--text", "\n".join(names)]
    found = subprocess.run([*grep, *files], capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    return names if found.returncode > 1 else set(found.stdout.split())  # a file that is gone may have named any


def _could_supply(folder: str, included: list[str]) -> bool:
    """Whether the folder holds an included file, or one that would be found in its place."""
    entries = set(os.listdir(folder)) if os.path.isdir(folder) else set()
    for path in included:
        parts = path.split("/")
        if any(part in entries and os.path.exists("/".join([folder, *parts[at:]])) for at, part in enumerate(parts)):
            return True
    return False
