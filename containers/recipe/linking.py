"""What the dynamic linker says of a build's libraries. Asking it needs no GPU."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

# The first comes from libonnxruntime_providers_shared.so at run time, and the others from NVIDIA's driver.
COMES_LATER = re.compile(r"Provider_GetHost|cu[A-Z]\w+|libcuda\.so.*")


def _ask(library: Path) -> str:
    done = subprocess.run(["ldd", "-r", library], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.stdout


def unresolved(library: Path) -> list[str]:
    """Symbols and libraries that would be missing when the library is loaded."""
    missing = re.findall(r"undefined symbol: ([^\s,]+)|(\S+) => not found", _ask(library))
    return sorted({name for symbol, needed in missing if not COMES_LATER.fullmatch(name := symbol or needed)})


def needed_libraries(library: Path) -> dict[str, int]:
    """Every shared library that is loaded with this one, and its size."""
    return {name: Path(path).stat().st_size for name, path in re.findall(r"(\S+) => (/\S+)", _ask(library))}
