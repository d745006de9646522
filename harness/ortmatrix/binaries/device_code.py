"""Which GPU architectures a provider's library holds code for."""

import re
import struct
from collections.abc import Iterator
from mmap import mmap

FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
_FATBIN_HEADER = struct.Struct("<6xHQ")  # its own size, and that of its entries
# Its kind, its header's size, its code's size, the minor and major version of its format, the architecture, flags.
_FATBIN_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
PTX, ONLY_THAT_ARCHITECTURE = 1, 1 << 20
_HIP_TARGET = re.compile(rb"hip(?:v\d)?-amdgcn-amd-amdhsa--(gfx[0-9a-z-]*[0-9a-z])")


def cuda_architectures(data: mmap | bytes, start: int, end: int) -> list[str]:
    """From the section .nv_fatbin. PTX is named only where its architecture has no machine code."""
    entries = {(kind, name) for kind, name, _ in _fatbin_entries(data, start, end)}
    compiled = {name for kind, name in entries if kind != PTX}
    names = sorted({name for _, name in entries}, key=lambda name: (int(name.rstrip("a")), name))
    return [f"{'sm' if name in compiled else 'compute'}_{name}" for name in names]


def ptx_needs(data: mmap | bytes, start: int, end: int) -> dict[str, tuple[int, int]]:
    """The CUDA that a driver must know to compile each architecture's PTX. PTX 8.5 served both CUDA 12.5 and 12.6."""
    entries = sorted({(name, version) for kind, name, version in _fatbin_entries(data, start, end) if kind == PTX})
    return {f"compute_{name}": (major + 4, minor + (major == 8 and minor > 5)) for name, (major, minor) in entries}


def _fatbin_entries(data: mmap | bytes, at: int, end: int) -> Iterator[tuple[int, str, tuple[int, int]]]:
    while (at := data.find(FATBIN_MAGIC, at, end - _FATBIN_HEADER.size)) >= 0:
        header_size, size = _FATBIN_HEADER.unpack_from(data, at)
        at += max(header_size, len(FATBIN_MAGIC))
        last = min(at + size, end)
        while at + _FATBIN_ENTRY.size <= last:
            kind, header_size, size, minor, major, number, flags = _FATBIN_ENTRY.unpack_from(data, at)
            yield kind, f"{number}{'a' if flags & ONLY_THAT_ARCHITECTURE else ''}", (major, minor)
            at += max(header_size + size, _FATBIN_ENTRY.size)
        at = last


def hip_architectures(data: mmap | bytes, start: int, end: int) -> list[str]:
    """From the section .hip_fatbin. Empty where its bundles are compressed."""
    return sorted({name.decode() for name in _HIP_TARGET.findall(data, start, end)})


READERS = {".nv_fatbin": cuda_architectures, ".hip_fatbin": hip_architectures}
