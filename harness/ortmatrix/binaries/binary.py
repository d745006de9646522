"""A binary, wherever it came from, and how its parts are found."""

import mmap
import platform
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix.records import Build
from ortmatrix.system.digests import file_digest

LIBRARY_NAME = re.compile(r"libonnxruntime\.so(\.\d+)*")
ANY_LIBRARY_NAME = re.compile(rf"{LIBRARY_NAME.pattern}|onnxruntime\.dll|libonnxruntime(\.\d+)*\.dylib")
PROVIDER_NAME = re.compile(r"(?:lib)?onnxruntime_providers_(\w+)\.(?:so|dll|dylib)")
RUNTIME_PACKAGE = r"(?:onnxruntime|ort_nightly)(?!_extensions|_genai|_ep_|_tools)\w*"
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


@dataclass(frozen=True)
class Installation:
    """A package that someone else has installed, and that is measured where it lies."""

    site: Path  # the folder that holds it on this machine: for an image, a copy
    image: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Binary:
    sha256: str
    files: list[Path]  # all that the package installs, without its dependencies
    module: Path | None = None
    library: Path | None = None
    package: Path | None = None
    python: Path | None = None  # of its own environment
    site: Path | None = None  # where the worker finds the package, if its Python would not
    build: Build | None = None
    components: dict[str, dict[str, int]] = field(default_factory=dict)  # by role, from the linker's maps
    kernel_classes: list[str] | None = None  # from the same maps
    plugins: dict[str, Path] = field(default_factory=dict)  # by the name of the provider that each brings
    custom_ops: tuple[Path, ...] = ()
    installed: Installation | None = None
    program: Path | None = None  # of a static build: the smallest that links its archive
    linked_symbols: Path | None = None  # of a built cell
    dependencies: Path | None = None  # the libraries that a cross build needs, where its image cannot run
    digests: dict[Path, str] = field(default_factory=dict)  # of the files that its stored hashes stand for

    def __post_init__(self) -> None:
        if not self.digests:
            self.digests.update(digests_of(self.files))

    @property
    def image(self) -> str | None:
        if self.build:
            return self.build.image if self.build.image_machine in (None, platform.machine()) else None
        return self.installed.image if self.installed else None

    @property
    def is_foreign(self) -> bool:
        """It was built for another processor. In its image it is emulated."""
        return self.build is not None and self.build.machine not in (None, platform.machine())

    def as_loaded(self, file: Path) -> Path:
        """Where a worker finds one of its files."""
        return self.site / file.relative_to(self.installed.site) if self.installed and self.site else file

    @property
    def main(self) -> Path:
        """The file that holds the runtime."""
        main = self.module or self.library
        assert main
        return main

    @property
    def provider_libraries(self) -> dict[str, Path]:
        """By the provider's name. The one named `shared` is only their way into the runtime."""
        beside = (path for path in self.files if path.parent == self.main.parent)
        found = {named[1]: path for path in beside if (named := PROVIDER_NAME.fullmatch(path.name))}
        return {name: path for name, path in found.items() if name != "shared"} | self.plugins


def digests_of(files: Iterable[Path]) -> dict[Path, str]:
    return {path: file_digest(path) for path in files}


def with_providers(library: Path) -> list[Path]:
    return [library, *sorted(path for path in library.parent.iterdir() if PROVIDER_NAME.fullmatch(path.name))]


def elf_machine(path: Path) -> int | None:
    with path.open("rb") as file:
        header = file.read(20)
    return int.from_bytes(header[18:20], "little") if header.startswith(b"\x7fELF") else None


def runs_here(path: Path) -> bool:
    machine = elf_machine(path)
    return machine is not None and machine == ELF_MACHINES.get(platform.machine(), machine)


def holds_text(path: Path, text: str) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text.encode()) >= 0


def distinct_files(folder: Path) -> list[Path]:
    """Each file once, however many links lead to it, without Python's byte code and the cache's label."""
    files: dict[Path, Path] = {}
    for path in sorted(folder.rglob("*"), key=lambda each: (each.is_symlink(), each)):
        if path.is_file() and "__pycache__" not in path.parts and ".ortmatrix" not in path.name:
            files.setdefault(path.resolve(), path)
    return list(files.values())


def libraries_in(files: Iterable[Path]) -> list[Path]:
    return [path for path in files if LIBRARY_NAME.fullmatch(path.name) and runs_here(path)]


def find_library(files: list[Path]) -> Path | None:
    """Among the files of one package. For anything that may hold several, see `choices`."""
    return min(libraries_in(files), key=lambda path: len(path.parts), default=None)


def find_module(files: list[Path]) -> Path | None:
    return next((path for path in files if re.fullmatch(r"onnxruntime_pybind11_state.*\.(so|pyd)", path.name)), None)
