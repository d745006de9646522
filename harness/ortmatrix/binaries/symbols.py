"""The size of each function and variable of a binary, and the operator that it belongs to."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.kernels import kernel_classes, operators_by_provider
from ortmatrix.binaries.native.facts import system_of

Symbols = dict[str, tuple[int, str]]  # by mangled name: the bytes, and the operator or ""

# A class of ORT's, as the compiler writes its name: after its length.
_CLASS = re.compile(r"11onnxruntime(?:7contrib|2ml)?(\d+)(\w+)")


def with_operators(pieces: Iterable[tuple[str, int, str]]) -> Symbols:
    """Each piece is a symbol, its size and its object file, if that is known.

    A symbol is an operator's if it is of a class of that name, or lies in an object that registers only that operator.
    """
    listed, registered = list(pieces), defaultdict[str, set[str]](set)
    own = {name: _registered_by(name) for name, _, _ in listed if "BuildKernelCreateInfo" in name}
    for name, _, origin in listed:
        registered[origin] |= own.get(name, set())
    operators, symbols = set().union(*registered.values()), Symbols()
    for name, size, origin in listed:
        found = _CLASS.search(name)
        candidates = (
            own.get(name, set()),
            operators & {found and found[2][: int(found[1])]},
            origin and registered[origin],
        )
        operator = next((min(each) for each in candidates if len(each) == 1), "")
        symbols[name] = symbols.get(name, (0, ""))[0] + size, operator if name.startswith("_Z") else ""
    return symbols


def _registered_by(symbol: str) -> set[str]:
    providers = operators_by_provider(kernel_classes([symbol])).values()
    return {name.partition("::")[2] for names in providers for name in names}


def symbols_of(binary: Binary, file: Path) -> Symbols | None:
    """From its build's link map, or else from its own table. None for a stripped file."""
    if binary.linked_symbols:
        by_role = json.loads(binary.linked_symbols.read_text())
        return by_role.get("module" if file == binary.module else "library")  # type: ignore[no-any-return]
    if system_of(file) != "linux":
        return None
    with file.open("rb") as opened:
        table: Any = ELFFile(opened).get_section_by_name(".symtab")
        if table is None:
            return None
        in_file = {at for at, each in enumerate(table.elffile.iter_sections()) if each["sh_type"] != "SHT_NOBITS"}
        # Several names may stand for one piece of code.
        sized = (each for each in table.iter_symbols() if each["st_size"] and each["st_shndx"] in in_file)
        by_address = {each["st_value"]: each for each in sorted(sized, key=lambda each: each.name)}
        return with_operators((each.name, each["st_size"], "") for each in by_address.values())
