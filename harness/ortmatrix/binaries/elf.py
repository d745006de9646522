"""What a native file says of itself."""

import mmap
import re
from collections import Counter
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from packaging.version import Version
from pydantic import BaseModel

from ortmatrix.binaries import device_code
from ortmatrix.binaries.kernels import kernel_classes
from ortmatrix.errors import Failed
from ortmatrix.records import Platform
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import file_digest

REMAINDER = "headers and padding"
MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64", "EM_ARM": "arm", "EM_386": "x86"}


class ElfFacts(BaseModel):
    bytes: int
    sha256: str
    stripped: bool
    needs: list[str]
    sections: dict[str, int]
    platform: Platform
    version: str | None  # the release that its exported symbols are marked with
    gpu_architectures: list[str] | None  # None where it has device code that cannot be read
    ptx: dict[str, tuple[int, int]]  # the CUDA that a driver needs for each
    kernel_classes: list[str]  # from its symbols


def elf_facts(path: Path) -> ElfFacts:
    """Cached, because a large library takes seconds to read."""
    key = file_digest(path), list(ElfFacts.model_fields)
    folder = cached("sizes", key, path.name, lambda into: (into / "elf.json").write_text(_read(path).model_dump_json()))
    return ElfFacts.model_validate_json((folder / "elf.json").read_text())


def exports(path: Path, symbol: str) -> bool:
    try:
        with path.open("rb") as file:
            tables: Any = ELFFile(file).iter_sections("SHT_GNU_HASH")
            return any(table.get_symbol(symbol) for table in tables)
    except ELFError as error:
        raise _damaged(path, error) from error


def newest_versions(path: Path) -> list[str]:
    """Of the C and C++ libraries that it needs, such as GLIBC_2.38 and GLIBCXX_3.4.32."""
    with path.open("rb") as file:
        found = (re.fullmatch(r"(GLIBC|GLIBCXX|CXXABI)_([\d.]+)", name) for name in _needed_versions(ELFFile(file)))
        newest = {each[1]: each[0] for each in sorted(filter(None, found), key=lambda each: Version(each[2]))}
    return [newest[family] for family in sorted(newest)]


def _damaged(path: Path, error: ELFError) -> Failed:
    return Failed(f"{path.name} is damaged or cut off ({error})", "Download or build it again.")


def _read(path: Path) -> ElfFacts:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            elf: Any = ELFFile(file)
            sections: Counter[str] = Counter()
            for section in elf.iter_sections():
                if section["sh_type"] not in ("SHT_NOBITS", "SHT_NULL"):
                    sections[section.name] += section["sh_size"]
            needs = [tag.needed for each in elf.iter_sections("SHT_DYNAMIC") for tag in each.iter_tags("DT_NEEDED")]
            names = elf.get_section_by_name(".strtab")
            return ElfFacts(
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
            )
    except ELFError as error:
        raise _damaged(path, error) from error


def _needed_versions(elf: Any) -> list[str]:
    tables = elf.iter_sections("SHT_GNU_verneed")
    return [each.name for table in tables for _, needed in table.iter_versions() for each in needed]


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
