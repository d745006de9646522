"""Reads a file for Linux or Android."""

import mmap
import re
from collections import Counter
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from packaging.version import Version

from ortmatrix.binaries import device_code
from ortmatrix.binaries.kernels import kernel_classes
from ortmatrix.binaries.native.facts import REMAINDER, NativeFacts, damaged
from ortmatrix.records import Platform
from ortmatrix.system.digests import file_digest

EXECUTABLE, WEAK = 1, 2
MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_ARM": "arm", "EM_386": "x86"}


def exports(path: Path, symbol: str) -> bool:
    try:
        with path.open("rb") as file:
            tables: Any = ELFFile(file).iter_sections("SHT_GNU_HASH")
            return any(table.get_symbol(symbol) for table in tables)
    except ELFError as error:
        raise damaged(path, error) from error


def newest_versions(path: Path) -> list[str]:
    """Of the C and C++ libraries that it needs, such as GLIBC_2.38 and GLIBCXX_3.4.32."""
    with path.open("rb") as file:
        found = (re.fullmatch(r"(GLIBC|GLIBCXX|CXXABI)_([\d.]+)", name) for name in _needed_versions(ELFFile(file)))
        newest = {each[1]: each[0] for each in sorted(filter(None, found), key=lambda each: Version(each[2]))}
    return [newest[family] for family in sorted(newest)]


def read_facts(path: Path) -> NativeFacts:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            elf: Any = ELFFile(file)
            sections: Counter[str] = Counter()
            for section in elf.iter_sections():
                if section["sh_type"] not in ("SHT_NOBITS", "SHT_NULL"):
                    sections[section.name] += section["sh_size"]
            needs = [tag.needed for each in elf.iter_sections("SHT_DYNAMIC") for tag in each.iter_tags("DT_NEEDED")]
            names = elf.get_section_by_name(".strtab")
            return NativeFacts(
                bytes=len(data),
                sha256=file_digest(path),
                stripped=not any(name == ".symtab" or name.startswith(".debug_") for name in sections),
                needs=needs,
                sections=dict(sections) | {REMAINDER: len(data) - sum(sections.values())},
                platform=_platform(elf, needs),
                version=_version(elf),
                gpu_architectures=_gpu_architectures(elf, data),
                ptx=_ptx(elf, data),
                kernel_classes=kernel_classes(names.data().decode("latin-1").split("\0")) if names else [],
                symbol_versions=_versions_by_library(elf),
                page_bytes=min((each["p_align"] for each in elf.iter_segments("PT_LOAD")), default=0),
                executable_stack=any(each["p_flags"] & EXECUTABLE for each in elf.iter_segments("PT_GNU_STACK")),
            )
    except ELFError as error:
        raise damaged(path, error) from error


def _needed_versions(elf: Any) -> list[str]:
    return [name for names in _versions_by_library(elf).values() for name in names]


def _versions_by_library(elf: Any) -> dict[str, list[str]]:
    """The loader lets a weak one be missing."""
    libraries = (each for table in elf.iter_sections("SHT_GNU_verneed") for each in table.iter_versions())
    return {
        library.name: [each.name for each in needed if not each["vna_flags"] & WEAK] for library, needed in libraries
    }


def _platform(elf: Any, needs: list[str]) -> Platform:
    glibc = [name.removeprefix("GLIBC_") for name in _needed_versions(elf) if name.startswith("GLIBC_2")]
    return Platform(
        machine=MACHINES.get(elf["e_machine"], str(elf["e_machine"]).removeprefix("EM_").lower()),
        os="android" if elf.get_section_by_name(".note.android.ident") or "liblog.so" in needs else "linux",
        glibc=max(glibc, key=Version, default=None),
    )


def _version(elf: Any) -> str | None:
    tables = elf.iter_sections("SHT_GNU_verdef")
    names = (each.name for table in tables for _, defined in table.iter_versions() for each in defined)
    return next((found[1] for name in names if (found := re.fullmatch(r"VERS_(1\.\d+\.\d+)", name))), None)


def _ptx(elf: Any, data: mmap.mmap) -> dict[str, tuple[int, int]]:
    section = elf.get_section_by_name(".nv_fatbin")
    return device_code.ptx_needs(data, *_span(section, data)) if section else {}


def _span(section: Any, data: mmap.mmap) -> tuple[int, int]:
    return section["sh_offset"], min(section["sh_offset"] + section["sh_size"], len(data))


def _gpu_architectures(elf: Any, data: mmap.mmap) -> list[str] | None:
    for name, read in device_code.READERS.items():
        if section := elf.get_section_by_name(name):
            return read(data, *_span(section, data)) or None
    return []
