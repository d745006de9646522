"""Reads a file for Windows or macOS."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import lief
from packaging.version import Version

from ortmatrix.binaries import device_code
from ortmatrix.binaries.native.facts import REMAINDER, NativeFacts, damaged, system_of
from ortmatrix.records import Platform
from ortmatrix.system.cache import made_from
from ortmatrix.system.digests import file_digest

MACHINES = {"AMD64": "x86_64", "ARM64": "aarch64", "I386": "x86", "ARMNT": "arm"}
# A header says Vista whatever the file needs. These libraries and functions came with later versions of Windows.
SINCE_WINDOWS = {
    "8": ("api-ms-win-core-path-l1-1-0.dll", "CreateFile2", "GetSystemTimePreciseAsFileTime"),
    "10": ("d3d12.dll", "dxcore.dll", "directml.dll", "SetThreadDescription", "GetSystemCpuSetInformation"),
}
WINDOWS_NAMES = {"6.0": "Vista", "6.1": "7", "6.2": "8", "6.3": "8.1", "10.0": "10"}

lief.logging.disable()


def read_facts(path: Path) -> NativeFacts:
    size = path.stat().st_size
    facts = (_of_windows if system_of(path) == "windows" else _of_macos)(path)
    if (rest := size - sum(facts["sections"].values())) < 0:
        raise damaged(path, "it is shorter than its sections")
    facts["sections"][REMAINDER] = rest
    return NativeFacts(bytes=size, sha256=file_digest(path), **facts)


def slices(path: Path) -> list[Path]:
    """Of a file for several processors: one for each, in a folder of its own."""
    whole = _parsed_for_macos(path)
    spans = [(each.fat_offset, each.original_size) for each in whole]

    def write(offset: int, size: int, folder: Path) -> None:
        with path.open("rb") as file:
            file.seek(offset)
            (folder / path.name).write_bytes(file.read(size))

    return [made_from("unpacked", path, file_digest(path), partial(write, *span), *span) / path.name for span in spans]


def _machine(kind: Any) -> str:
    return MACHINES.get(kind.name, str(kind.name).lower())


def _parsed_for_macos(path: Path) -> Any:
    """Its binaries last only as long as it does."""
    if not (whole := lief.MachO.parse(str(path), config=lief.MachO.ParserConfig.quick)):
        raise damaged(path, "it is no Mach-O file")
    return whole


def _of_windows(path: Path) -> dict[str, Any]:
    file: Any = lief.PE.parse(str(path))
    if file is None:
        raise damaged(path, "it is no PE file")
    sections = Counter[str]()
    for section in file.sections:
        sections[section.name] += section.sizeof_raw_data
    header, imports = file.optional_header, list(file.imports)
    used = {name for each in imports for name in (each.name.lower(), *(entry.name for entry in each.entries))}
    stated = WINDOWS_NAMES.get(f"{header.major_subsystem_version}.{header.minor_subsystem_version}", "Vista")
    oldest = max(
        [stated, *(name for name, since in SINCE_WINDOWS.items() if used & {*since})],
        key=[*WINDOWS_NAMES.values()].index,
    )
    code = next((bytes(each.content) for each in file.sections if each.name == ".nv_fatb"), None)
    return {
        "stripped": not file.header.numberof_symbols,
        "needs": [each.name for each in (*imports, *file.delay_imports)],
        "sections": dict(sections),
        "platform": Platform(machine=_machine(file.header.machine), os="windows", oldest_system=f"Windows {oldest}"),
        "gpu_architectures": device_code.cuda_architectures(code, 0, len(code)) or None if code else [],
    }


def _of_macos(path: Path) -> dict[str, Any]:
    whole = _parsed_for_macos(path)
    file = whole.at(0)
    if not file.has_segment("__LINKEDIT"):
        raise damaged(path, "its last segment is missing")
    built, symbols = file.build_version, file.dynamic_symbol_command
    oldest = built.minos if built else file.version_min.version if file.version_min else None
    system = (
        {"MACOS": "macOS", "IOS": "iOS"}.get(built.platform.name, built.platform.name.lower()) if built else "macOS"
    )
    own = [each for each in file.libraries if each.command.name == "ID_DYLIB"]
    marked = Version(".".join(map(str, own[0].current_version))) if own else Version("0")
    return {
        "stripped": not symbols or symbols.nb_local_symbols <= 1,  # strip leaves a note of its own
        "needs": [each.name for each in file.libraries if each.command.name != "ID_DYLIB"],
        "sections": {each.name: each.file_size for each in file.segments if each.file_size},
        "platform": Platform(
            machine=_machine(file.header.cpu_type),
            os="macos",
            oldest_system=oldest and f"{system} {oldest[0]}.{oldest[1]}",
        ),
        "version": str(marked) if marked.major == 1 and marked.minor else None,
    }
