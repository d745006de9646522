"""Which GPU architectures a provider's library holds code for."""

import re
import struct
from collections.abc import Iterator
from mmap import mmap

FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
_FATBIN_HEADER = struct.Struct("<6xHQ")  # its own size, and that of its entries
_FATBIN_ENTRY = struct.Struct("<H2xIQ12xI")  # its kind, its header's size, its code's size, the architecture
PTX = 1
_HIP_TARGET = re.compile(rb"hip(?:v\d)?-amdgcn-amd-amdhsa--(gfx[0-9a-z-]*[0-9a-z])")


def cuda_architectures(data: mmap | bytes, start: int, end: int) -> list[str]:
    """From the section .nv_fatbin. PTX is named only where its architecture has no machine code."""
    entries = set(_fatbin_entries(data, start, end))
    compiled = {number for kind, number in entries if kind != PTX}
    return [f"{'sm' if number in compiled else 'compute'}_{number}" for number in sorted({n for _, n in entries})]


def _fatbin_entries(data: mmap | bytes, at: int, end: int) -> Iterator[tuple[int, int]]:
    while (at := data.find(FATBIN_MAGIC, at, end - _FATBIN_HEADER.size)) >= 0:
        header_size, size = _FATBIN_HEADER.unpack_from(data, at)
        at += max(header_size, len(FATBIN_MAGIC))
        last = min(at + size, end)
        while at + _FATBIN_ENTRY.size <= last:
            kind, header_size, size, number = _FATBIN_ENTRY.unpack_from(data, at)
            yield kind, number
            at += max(header_size + size, _FATBIN_ENTRY.size)
        at = last


def hip_architectures(data: mmap | bytes, start: int, end: int) -> list[str]:
    """From the section .hip_fatbin. Empty where its bundles are compressed."""
    return sorted({name.decode() for name in _HIP_TARGET.findall(data, start, end)})


READERS = {".nv_fatbin": cuda_architectures, ".hip_fatbin": hip_architectures}
