"""What a native file says of itself, whichever system it is for."""

from pathlib import Path

from ortmatrix.binaries.native.facts import NativeFacts, system_of
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import file_digest


def native_facts(path: Path) -> NativeFacts:
    """Cached, because a large library takes seconds to read."""

    def read(folder: Path) -> None:
        if system_of(path) in ("windows", "macos"):
            from ortmatrix.binaries.native.others import read_facts
        else:
            from ortmatrix.binaries.native.elf import read_facts
        (folder / "facts.json").write_text(read_facts(path).model_dump_json())

    folder = cached("sizes", (file_digest(path), list(NativeFacts.model_fields)), path.name, read)
    return NativeFacts.model_validate_json((folder / "facts.json").read_text())
