"""What the dynamic linker says of a build's libraries. Asking it needs no GPU."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

# The first comes from libonnxruntime_providers_shared.so at run time, and the others from NVIDIA's driver.
COMES_LATER = re.compile(r"Provider_GetHost|cu[A-Z]\w+|libcuda\.so.*")
TARGET = os.environ.get("TARGET_MACHINE")  # set in an image that compiles for another processor
OF_GLIBC = re.compile(r"ld-linux.*|lib(c|m|dl|rt|pthread)\.so.*")


def _ask(library: Path) -> str:
    command = ["ldd", "-r", str(library)]
    if TARGET:  # what ldd does, with that processor's dynamic linker
        linker = next(Path(f"/usr/lib/{TARGET}-linux-gnu").glob("ld-linux*.so*"))
        variables = "LD_TRACE_LOADED_OBJECTS=1,LD_BIND_NOW=1,LD_WARN=1"
        command = [f"qemu-{TARGET}", "-E", variables, str(linker), str(library)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def unresolved(library: Path) -> list[str]:
    """Symbols and libraries that would be missing when the library is loaded."""
    missing = re.findall(r"undefined symbol: ([^\s,]+)|(\S+) => not found", _ask(library))
    return sorted({name for symbol, needed in missing if not COMES_LATER.fullmatch(name := symbol or needed)})


def refusal_by_old_glibc(library: Path) -> str:
    """What the image's old system, if it has one, says against loading and calling the library."""
    if not shutil.which("old-python"):
        return ""
    call = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).OrtGetApiBase()"
    done = subprocess.run(["old-python", "-c", call, library], stderr=subprocess.PIPE, text=True)
    return (done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}") if done.returncode else ""


def needed_libraries(library: Path) -> dict[str, Path]:
    """Every shared library that is loaded with this one."""
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", _ask(library))}


def copy_libraries(libraries: dict[str, Path], folder: Path) -> None:
    """For a machine on which the image cannot run. Only glibc must be that machine's own."""
    folder.mkdir()
    for name, path in libraries.items():
        if not OF_GLIBC.fullmatch(name):
            shutil.copyfile(path, folder / name)
