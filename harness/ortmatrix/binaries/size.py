"""How big a binary is, and which of its files a process loads."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ortmatrix import upstream
from ortmatrix.binaries.binary import Binary, runs_here
from ortmatrix.errors import Failed
from ortmatrix.records import NativeFile, Size
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import file_digest

PROVIDER_PREFIX = "libonnxruntime_providers_"
REMAINDER = "headers and padding"
UNATTRIBUTED = "linker tables and padding"


def measure_size(binary: Binary, provider: str) -> Size:
    gpus = [name for name in upstream.split_providers(provider) if name != "cpu"]
    wanted = {f"{PROVIDER_PREFIX}{name}.so" for name in [*gpus, *(["shared"] if gpus else [])]}
    files = []
    for path in binary.files:
        if path in (binary.module, binary.library) or (".so" in path.suffixes and runs_here(path)):
            role = _role(path, binary)
            loaded = path == binary.main or (path.name in wanted and path.parent == binary.main.parent)
            components = _with_remainder(binary.components[role], path) if role in binary.components else None
            facts = elf_facts(path, binary)
            files.append(NativeFile(name=path.name, role=role, loaded=loaded, components=components, **facts))
    return Size(
        runtime_bytes=sum(file.bytes for file in files if file.loaded),
        library_bytes=binary.library.stat().st_size if binary.library else None,
        package_bytes=binary.package.stat().st_size if binary.package else None,
        installed_bytes=sum(path.stat().st_size for path in binary.files),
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


def elf_facts(path: Path, binary: Binary) -> dict[str, Any]:
    """Cached, because a provider's library takes seconds to hash."""
    key = binary.sha256, path.parts[-3:], path.stat().st_size
    folder = cached("sizes", key, path.name, lambda into: (into / "elf.json").write_text(json.dumps(_read_elf(path))))
    return dict(json.loads((folder / "elf.json").read_text()))


def _read_elf(path: Path) -> dict[str, Any]:
    sections: Counter[str] = Counter()
    needs = []
    try:
        with path.open("rb") as file:
            for section in ELFFile(file).iter_sections():
                if section["sh_type"] not in ("SHT_NOBITS", "SHT_NULL"):
                    sections[section.name] += section["sh_size"]
                if section["sh_type"] == "SHT_DYNAMIC":
                    needs += [tag.needed for tag in section.iter_tags("DT_NEEDED")]  # type: ignore[attr-defined]
    except ELFError as error:
        raise Failed(f"{path.name} is damaged or cut off ({error})", "Download or build it again.") from error
    size = path.stat().st_size
    return {
        "bytes": size,
        "sha256": file_digest(path),
        "stripped": not any(name == ".symtab" or name.startswith(".debug_") for name in sections),
        "needs": needs,
        "sections": dict(sections) | {REMAINDER: size - sum(sections.values())},
    }
