"""How big a binary is, and which of its files a process loads."""

import re
from pathlib import Path
from typing import Literal

from ortmatrix import upstream
from ortmatrix.binaries.binary import PROVIDER_PREFIX, Binary, runs_here
from ortmatrix.binaries.elf import elf_facts
from ortmatrix.records import NativeFile, Size

UNATTRIBUTED = "linker tables and padding"
# glibc, the compiler's own libraries and a GPU vendor's: whoever ships ORT does not ship these.
ALWAYS_THERE = re.compile(
    r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|stdc\+\+|gcc_s|cu(da|dart|blas.*|dnn.*|fft|rand)|nv.*|amdhip64|roc.*|hip.*))"
    r"\.so.*"
)


def measure_size(binary: Binary, provider: str) -> Size:
    gpus = [name for name in upstream.split_providers(provider) if name != "cpu"]
    wanted = {f"{PROVIDER_PREFIX}{name}.so" for name in [*gpus, *(["shared"] if gpus else [])]}
    files = []
    for path in binary.files:
        if path in (binary.module, binary.library) or (".so" in path.suffixes and runs_here(path)):
            role = _role(path, binary)
            loaded = path == binary.main or (path.name in wanted and path.parent == binary.main.parent)
            components = _with_remainder(binary.components[role], path) if role in binary.components else None
            facts = elf_facts(path, binary).model_dump(include=set(NativeFile.model_fields))
            files.append(NativeFile(name=path.name, role=role, loaded=loaded, components=components, **facts))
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
    return "provider" if path.name.startswith(PROVIDER_PREFIX) else "other"


def _with_remainder(parts: dict[str, int], path: Path) -> dict[str, int]:
    return parts | {UNATTRIBUTED: path.stat().st_size - sum(parts.values())}


def _dependency_bytes(binary: Binary) -> int | None:
    """None where a library that it needs is neither in its package nor known from its build."""
    if binary.build and binary.build.needed_libraries is not None:
        return sum(size for name, size in binary.build.needed_libraries.items() if not ALWAYS_THERE.fullmatch(name))
    packaged, needed = {path.name: path for path in binary.files}, [binary.main]
    for path in needed:  # which grows
        for name in elf_facts(path, binary).needs:
            if ALWAYS_THERE.fullmatch(name):
                continue
            if name not in packaged:
                return None
            if packaged[name] not in needed:
                needed.append(packaged[name])
    return sum(path.stat().st_size for path in needed[1:])
