"""Reads the map that the linker writes for each library."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortmatrix.binaries.symbols import Symbols, with_operators

Section = tuple[str, int, str]  # its name, its size and its object

NOT_IN_THE_FILE = (".bss", ".tbss", ".lbss", ".debug", ".comment", ".gnu.build")
LINKER_MADE = (".rela", ".dyn", ".gnu.hash", ".gnu.version", ".hash", ".plt", ".got", ".eh_frame_hdr", ".note")
_SECTION_KIND = re.compile(
    r"^\.(text(\.(unlikely|startup|hot))?|rodata|data(\.rel(\.ro)?(\.local)?)?|gcc_except_table)\.(?=_Z)"
)
_PIECE = re.compile(r"^ (\S+)?\s+0x([0-9a-f]+)\s+0x([0-9a-f]+) (\S.*\.o\)?)$")


def linked_sections(linker_map: Path) -> Iterator[Section]:
    """Each input section that is in the file."""
    counted, section, end = False, "", 0
    with linker_map.open(errors="replace") as lines:
        for line in lines:
            if line.startswith("Linker script and memory map"):
                break
        for line in lines:
            if line.startswith("."):
                counted, end = not line.startswith(NOT_IN_THE_FILE + LINKER_MADE), 0
            elif counted and (piece := _PIECE.match(line)):
                address, size = int(piece[2], 16), int(piece[3], 16)
                if address >= end:  # a merged piece is listed at an address that is already taken
                    end = address + size
                    yield piece[1] or section, size, piece[4]
            elif line.startswith(" ."):  # a long name stands on a line of its own
                section = line.strip()


def linked_symbols(sections: Iterable[Section]) -> Symbols:
    """ORT compiles each function and variable into a section of its own, which is named after it."""
    return with_operators((_SECTION_KIND.sub("", name) or name, size, origin) for name, size, origin in sections)
