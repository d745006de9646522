"""What is read of a native file."""

from pathlib import Path

from pydantic import BaseModel

from ortmatrix.errors import Failed
from ortmatrix.records import Platform

REMAINDER = "headers and padding"
SEVERAL_PROCESSORS = b"\xca\xfe\xba\xbe"
_STARTS = {b"\x7fELF": "linux", b"MZ": "windows", b"\xcf\xfa\xed\xfe": "macos", SEVERAL_PROCESSORS: "macos"}


class NativeFacts(BaseModel):
    bytes: int
    sha256: str
    stripped: bool
    needs: list[str]
    sections: dict[str, int]
    platform: Platform
    version: str | None = None  # the release that it is marked with
    gpu_architectures: list[str] | None = []  # None where it has device code that cannot be read
    ptx: dict[str, tuple[int, int]] = {}  # the CUDA that a driver needs for each
    kernel_classes: list[str] = []  # from its symbols
    symbol_versions: dict[str, list[str]] = {}  # that it needs of each library
    page_bytes: int = 0  # the largest pages that its segments are aligned to
    executable_stack: bool = False


def system_of(path: Path) -> str | None:
    """By how the file starts. Android's start as Linux's do."""
    with path.open("rb") as file:
        start = file.read(4)
    return next((system for magic, system in _STARTS.items() if start.startswith(magic)), None)


def damaged(path: Path, how: object) -> Failed:
    return Failed(f"{path.name} is damaged or cut off ({how})", "Download or build it again.")
