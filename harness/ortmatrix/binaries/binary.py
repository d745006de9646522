"""A binary, wherever it came from, and how its parts are found."""

import platform
import re
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.records import Build

LIBRARY_NAME = re.compile(r"libonnxruntime\.so(\.\d+)*")
PROVIDER_PREFIX = "libonnxruntime_providers_"
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


@dataclass(frozen=True)
class Binary:
    sha256: str
    files: list[Path]  # all that the package installs, without its dependencies
    module: Path | None = None
    library: Path | None = None
    package: Path | None = None
    python: Path | None = None  # of its own environment
    site: Path | None = None  # where a built cell's wheel is unpacked
    build: Build | None = None
    components: dict[str, dict[str, int]] = field(default_factory=dict)  # by role, from the linker's maps
    kernel_classes: list[str] | None = None  # from the same maps
    plugins: dict[str, Path] = field(default_factory=dict)  # by the name of the provider that each brings

    @property
    def image(self) -> str | None:
        return self.build.image if self.build else None

    @property
    def main(self) -> Path:
        """The file that holds the runtime."""
        main = self.module or self.library
        assert main
        return main

    @property
    def provider_libraries(self) -> dict[str, Path]:
        """By the provider's name. The one named `shared` is only their way into the runtime."""
        beside = [path for path in self.files if path.parent == self.main.parent and path.suffix == ".so"]
        found = {path.stem.removeprefix(PROVIDER_PREFIX): path for path in beside if PROVIDER_PREFIX in path.name}
        return {name: path for name, path in found.items() if name != "shared"} | self.plugins


def elf_machine(path: Path) -> int | None:
    with path.open("rb") as file:
        header = file.read(20)
    return int.from_bytes(header[18:20], "little") if header.startswith(b"\x7fELF") else None


def runs_here(path: Path) -> bool:
    machine = elf_machine(path)
    return machine is not None and machine == ELF_MACHINES.get(platform.machine(), machine)


def distinct_files(folder: Path) -> list[Path]:
    """Each file once, however many links lead to it, without Python's byte code and the cache's label."""
    files: dict[Path, Path] = {}
    for path in sorted(folder.rglob("*"), key=lambda each: (each.is_symlink(), each)):
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".ortmatrix"):
            files.setdefault(path.resolve(), path)
    return list(files.values())


def find_library(files: list[Path]) -> Path | None:
    """A NuGet package holds one for each platform, Android's among them."""
    found = [path for path in files if LIBRARY_NAME.fullmatch(path.name) and runs_here(path)]
    return min(found, key=lambda path: ("android" in path.parent.parent.name, len(path.parts)), default=None)


def find_module(files: list[Path]) -> Path | None:
    return next((path for path in files if re.fullmatch(r"onnxruntime_pybind11_state.*\.so", path.name)), None)
