"""How big a binary is, and which of its files a process loads."""

import re
from pathlib import Path
from typing import Literal

from ortmatrix.binaries.binary import PROVIDER_PREFIX, Binary, elf_machine
from ortmatrix.binaries.elf import elf_facts
from ortmatrix.records import NativeFile, Size
from ortmatrix.targets.providers import provider_named, started_providers

UNATTRIBUTED = "linker tables and padding"
# glibc, the compiler's own libraries and a GPU vendor's: whoever ships ORT does not ship these.
ALWAYS_THERE = re.compile(
    r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|log|android|stdc\+\+|gcc_s|cu(da|dart|blas.*|dnn.*|fft|rand)|nv.*|amdhip64|roc.*|hip.*))"
    r"\.so.*"
)


def measure_size(binary: Binary, provider: str) -> Size:
    loaded, files = _loaded(binary, started_providers(provider)), []
    for path in dict.fromkeys([*binary.files, *binary.plugins.values()]):
        if path in (binary.module, binary.library) or (
            ".so" in path.suffixes and elf_machine(path) == elf_machine(binary.main)
        ):
            role = _role(path, binary)
            components = _with_remainder(binary.components[role], path) if role in binary.components else None
            facts = elf_facts(path).model_dump(include=set(NativeFile.model_fields))
            files.append(NativeFile(name=path.name, role=role, loaded=path in loaded, components=components, **facts))
    return Size(
        runtime_bytes=sum(file.bytes for file in files if file.loaded),
        library_bytes=binary.library.stat().st_size if binary.library else None,
        package_bytes=binary.package.stat().st_size if binary.package else None,
        installed_bytes=sum(path.stat().st_size for path in binary.files),
        provider_bytes={name: path.stat().st_size for name, path in binary.provider_libraries.items()},
        dependency_bytes=_dependency_bytes(binary),
        files=sorted(files, key=lambda file: (not file.loaded, -file.bytes)),
    )


def _role(path: Path, binary: Binary) -> Literal["module", "library", "provider", "other"]:
    if path == binary.module:
        return "module"
    if path == binary.library:
        return "library"
    return "provider" if path.name.startswith(PROVIDER_PREFIX) or path in binary.plugins.values() else "other"


def _with_remainder(parts: dict[str, int], path: Path) -> dict[str, int]:
    return parts | {UNATTRIBUTED: path.stat().st_size - sum(parts.values())}


def _dependency_bytes(binary: Binary) -> int | None:
    """None where a library that it needs is neither in its package nor known from its build."""
    if binary.build and binary.build.needed_libraries is not None:
        return sum(size for name, size in binary.build.needed_libraries.items() if not ALWAYS_THERE.fullmatch(name))
    needed, lacking = _with_needed([binary.main], binary)
    return None if lacking else sum(path.stat().st_size for path in needed[1:])


def _loaded(binary: Binary, providers: list[str]) -> list[Path]:
    own = [path for name, path in binary.provider_libraries.items() if name in providers]
    bridge = binary.main.with_name(f"{PROVIDER_PREFIX}shared.so")
    needs_bridge = bridge in binary.files and any(path not in binary.plugins.values() for path in own)
    opened = [path for path in binary.files if any(path.name in provider_named(name).opens for name in providers)]
    return _with_needed([binary.main, *own, *opened, *([bridge] if needs_bridge else [])], binary)[0]


def _with_needed(paths: list[Path], binary: Binary) -> tuple[list[Path], list[str]]:
    """These files and the package's libraries that load with them; and the needed libraries that it lacks."""
    packaged, found, lacking = {path.name: path for path in binary.files}, list(paths), []
    for path in found:  # which grows
        for name in (name for name in elf_facts(path).needs if not ALWAYS_THERE.fullmatch(name)):
            if name not in packaged:
                lacking.append(name)
            elif packaged[name] not in found:
                found.append(packaged[name])
    return found, lacking
