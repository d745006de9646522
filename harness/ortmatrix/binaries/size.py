"""How big a binary is, and which of its files a process loads."""

import re
from pathlib import Path
from typing import Literal

from ortmatrix.binaries.binary import PROVIDER_NAME, Binary, elf_machine
from ortmatrix.binaries.native import native_facts
from ortmatrix.binaries.native.facts import system_of
from ortmatrix.records import NativeFile, Size
from ortmatrix.targets.providers import provider_named, started_providers

UNATTRIBUTED = "linker tables and padding"
# glibc, the compiler's own libraries and a GPU vendor's: whoever ships ORT does not ship these.
ALWAYS_THERE = re.compile(
    r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|log|android|stdc\+\+|gcc_s|cu(da|dart|blas.*|dnn.*|fft|rand)|nv.*|amdhip64|roc.*|hip.*))"
    r"\.so.*|/usr/lib/.*|/System/.*"
)


def measure_size(binary: Binary, provider: str) -> Size:
    """A static build has the size of the program that links it."""
    loaded, files, library = loaded_files(binary, provider), [], binary.program or binary.library
    for path in dict.fromkeys([*binary.files, *binary.plugins.values()]):
        if path in (binary.module, binary.library) or _is_library_like(path, binary.main):
            role, sized = _role(path, binary), library if library and path == binary.library else path
            components = _with_remainder(binary.components[role], sized) if role in binary.components else None
            facts = native_facts(sized).model_dump(include=set(NativeFile.model_fields))
            files.append(NativeFile(name=sized.name, role=role, loaded=path in loaded, components=components, **facts))
    return Size(
        runtime_bytes=sum(file.bytes for file in files if file.loaded),
        library_bytes=library.stat().st_size if library else None,
        package_bytes=binary.package.stat().st_size if binary.package else None,
        installed_bytes=sum(path.stat().st_size for path in binary.files),
        provider_bytes={name: path.stat().st_size for name, path in binary.provider_libraries.items()},
        dependency_bytes=_dependency_bytes(binary),
        files=sorted(files, key=lambda file: (not file.loaded, -file.bytes)),
    )


def _is_library_like(path: Path, main: Path) -> bool:
    named = {".so", ".dll", ".dylib"} & {*path.suffixes} and path.name != main.name
    return bool(named) and (system_of(path), elf_machine(path)) == (system_of(main), elf_machine(main))


def _role(path: Path, binary: Binary) -> Literal["module", "library", "provider", "other"]:
    if path == binary.module:
        return "module"
    if path == binary.library:
        return "library"
    return "provider" if PROVIDER_NAME.fullmatch(path.name) or path in binary.plugins.values() else "other"


def _with_remainder(parts: dict[str, int], path: Path) -> dict[str, int]:
    return parts | {UNATTRIBUTED: path.stat().st_size - sum(parts.values())}


def _dependency_bytes(binary: Binary) -> int | None:
    """None where a library that it needs is neither in its package nor known from its build."""
    if binary.build and binary.build.needed_libraries is not None:
        return sum(size for name, size in binary.build.needed_libraries.items() if not ALWAYS_THERE.fullmatch(name))
    needed, lacking = _with_needed([binary.main], binary)
    return None if lacking else sum(path.stat().st_size for path in needed[1:])


def loaded_files(binary: Binary, provider: str) -> list[Path]:
    providers = started_providers(provider)
    own = [path for name, path in binary.provider_libraries.items() if name in providers]
    bridge = [path for path in binary.files if path.parent == binary.main.parent and "providers_shared." in path.name]
    needs_bridge = any(path not in binary.plugins.values() for path in own)
    opened = [path for path in binary.files if any(path.name in provider_named(name).opens for name in providers)]
    return _with_needed([binary.main, *own, *opened, *(bridge if needs_bridge else [])], binary)[0]


def _with_needed(paths: list[Path], binary: Binary) -> tuple[list[Path], list[str]]:
    """These files and the package's libraries that load with them; and the needed libraries that it lacks."""
    packaged, found, lacking = {path.name: path for path in binary.files}, list(paths), []
    for path in found:  # which grows
        for name in (name for name in native_facts(path).needs if not ALWAYS_THERE.fullmatch(name)):
            if name not in packaged:
                lacking.append(name)
            elif packaged[name] not in found:
                found.append(packaged[name])
    return found, lacking
