"""Reads the map that the linker writes for each library."""

import re
from collections.abc import Iterator
from pathlib import Path

NOT_IN_THE_FILE = (".bss", ".tbss", ".lbss", ".debug", ".comment", ".gnu.build")
LINKER_MADE = (".rela", ".dyn", ".gnu.hash", ".gnu.version", ".hash", ".plt", ".got", ".eh_frame_hdr", ".note")
_PIECE = re.compile(r"^ (\S+)?\s+0x([0-9a-f]+)\s+0x([0-9a-f]+) (\S.*\.o\)?)$")


def linked_sections(linker_map: Path) -> Iterator[tuple[str, int, str]]:
    """Each input section that is in the file: its name, its size and its object."""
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
