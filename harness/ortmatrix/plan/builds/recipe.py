"""Turns a flavor, provider and version into the exact build.py command."""

import platform
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ortmatrix.plan.builds.local_gpu import fitted
from ortmatrix.plan.builds.obstacles import obstacles, remarks
from ortmatrix.plan.matrix.sections import BuildSection, SourceSection, local_path
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Build
from ortmatrix.system import machine
from ortmatrix.system.digests import digest_of, file_digest
from ortmatrix.targets.debian_toolkits import (
    DEBIAN_LIBRARIES,
    DEBIAN_TOOLKITS,
    SYSTEM_DEFINES,
    SYSTEM_ENVIRONMENT,
    SYSTEM_FLAGS,
    SYSTEM_MINIMAL_DEFINES,
    SYSTEM_SOURCE_DEFINES,
    DebianLibrary,
    DebianToolkit,
)
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.patches import PATCHES, Patch
from ortmatrix.targets.platforms import IMAGES_GLIBC, PLATFORMS, sysroot_for
from ortmatrix.targets.providers import hardware_of, provider_named, split_providers
from ortmatrix.targets.releases import REPOSITORY, by_version, within
from ortmatrix.targets.toolkits import (
    CK_TILE_ARCHITECTURES,
    CK_TILE_VERSIONS,
    COMMON_DEFINES,
    COMMON_FLAGS,
    DEBIAN_IMAGE,
    DEBIAN_SOURCE_VERSION,
    MIGRAPHX_IMPLIES_ROCM,
    NO_CK_TILE,
    TOOLKITS,
    Toolkit,
)

MINIMAL_FLAGS = ["--disable_exceptions", "--disable_rtti"]
CROSS_DEFINE = "CMAKE_TOOLCHAIN_FILE=/opt/recipe/cross.cmake"
GLIBC_DEFINE = "CMAKE_TOOLCHAIN_FILE=/opt/recipe/glibc.cmake"
NO_ZLIB = "protobuf_WITH_ZLIB=OFF"  # ORT does not use it, and the image's would be one more library to need
OPERATOR_LIST = "operators.config"
PCH_DEFINE = "CMAKE_PROJECT_onnxruntime_INCLUDE=/opt/recipe/pch/pch.cmake"


@dataclass(frozen=True)
class Source:
    kind: Literal["git", "path", "debian"]
    location: str = ""
    ref: str = ""
    one_tree: bool = False  # all its commits are built in one tree, so that only what differs compiles

    def __str__(self) -> str:
        return " ".join(part for part in (self.kind, self.location, self.ref) if part)


def tree_version(tree: Path) -> str | None:
    try:
        found = re.match(r"\s*(\d+\.\d+\.\d+)", (tree / "VERSION_NUMBER").read_text())
    except (OSError, UnicodeDecodeError):
        return None
    return found[1] if found else None


def own_version(source: SourceSection, folder: Path) -> str | None:
    """The version that a source is known to have before it is fetched."""
    if source.debian:
        return DEBIAN_SOURCE_VERSION
    if source.path:
        return tree_version(local_path(source.path, folder))
    found = re.fullmatch(r"(?:v|rel-)(\d+\.\d+\.\d+)", source.ref or "")
    return found[1] if found else None


def locate_source(source: SourceSection, version: str | None, folder: Path) -> Source:
    if source.debian:
        return Source("debian")
    if source.path:
        return Source("path", str(local_path(source.path, folder).resolve()))
    url = source.git or REPOSITORY
    if ":" not in url:
        url = str(local_path(url, folder).resolve())
    return Source("git", url, source.ref or "v" + ".".join([*str(version).split("."), "0"][:3]))


@dataclass(frozen=True)
class Recipe:
    flavor: str
    provider: str
    version: str | None  # None until a branch or commit has been fetched
    source: Source
    options: BuildSection
    files: dict[str, Path] = field(default_factory=dict)  # of this machine, by the word of the flags that names each
    models: tuple[WorkloadSpec, ...] = ()
    operator_list: Path | None = None  # of those models, once they have been converted
    mirror: Path | None = None
    falls_back: bool = False  # to g++

    @property
    def is_minimal(self) -> bool:
        return bool(self.options.minimal) or "--minimal_build" in self.options.flags

    @property
    def machine(self) -> str:
        return PLATFORMS[self.options.platform].machine if self.options.platform else platform.machine()

    @property
    def is_cross(self) -> bool:
        return self.machine != platform.machine()

    @property
    def glibc(self) -> str | None:
        """The old one that it is built against."""
        return None if self.options.glibc in (None, IMAGES_GLIBC) else sysroot_for(str(self.options.glibc))

    @property
    def is_self_contained(self) -> bool:
        """It needs no library but glibc."""
        return bool(self.glibc) or self.options.link == "static"

    @property
    def compiles_system_sources(self) -> bool:
        return self.options.dependencies == "system" and self.is_self_contained

    @property
    def makes_wheel(self) -> bool:
        """Builds for shipping are libraries: a wheel would be for the image's own Python and processor."""
        for_shipping = self.models or self.is_minimal or self.is_cross or self.is_self_contained
        return FLAVORS[self.flavor].makes_wheel and not for_shipping

    @property
    def mounts(self) -> dict[Path, str]:
        """The files of this machine that the build reads, and where it sees them."""
        listed = {self.operator_list: f"/files/{OPERATOR_LIST}"} if self.operator_list else {}
        return {path: self.in_container(word) for word, path in self.files.items()} | listed

    @property
    def files_digest(self) -> str:
        """Of what the matrix names, as it is now."""
        paths = [*self.files.values(), *(each for spec in self.models for each in (spec.model, spec.inputs) if each)]
        names = [(spec.name if spec.model is None else "", spec.train) for spec in self.models]
        contents = [file_digest(Path(each)) if Path(each).is_file() else str(each) for each in paths]
        return digest_of(names, contents) if names or contents else ""

    def in_container(self, word: str) -> str:
        """A flag, with the file that it names as the build sees it."""
        return self._with_path(word, lambda path: f"/files/{path.name}")

    def on_this_machine(self, word: str) -> str:
        return self._with_path(word, str)

    def _with_path(self, word: str, spell: Callable[[Path], str]) -> str:
        flag, equals, name = word.partition("=") if word.startswith("--") else ("", "", word)
        return f"{flag}{equals}{spell(self.files[name])}" if name in self.files else word

    @property
    def toolkit(self) -> Toolkit:
        """MIGraphX's image holds ROCm too, so the last provider's serves both."""
        return fitted(TOOLKITS[split_providers(self.provider)[-1]], self.version)

    @property
    def debian_toolkit(self) -> DebianToolkit | None:
        """A base image that the user names is taken to bring its own toolkit."""
        from_debian = self.options.dependencies == "system" and not self.options.base_image
        return DEBIAN_TOOLKITS.get(hardware_of(self.provider).name) if from_debian else None

    @property
    def base_image(self) -> str:
        if self.options.dependencies == "system":
            return self.options.base_image or DEBIAN_IMAGE
        return self.options.base_image or str(by_version(self.toolkit.base_images, self.version))

    @property
    def cuda_version(self) -> str | None:
        """Where the image is known to have it."""
        if self.debian_toolkit:
            return self.debian_toolkit.cuda
        found = re.search(r"nvidia/cuda:(\d+\.\d+)", self.base_image)
        return found[1] if found and "cuda" in self.built_providers else None

    @property
    def _debian_library(self) -> DebianLibrary | None:
        return DEBIAN_LIBRARIES.get(self.provider) if self.options.dependencies == "system" else None

    @property
    def in_vendors_image(self) -> bool:
        return bool(hardware_of(self.provider).needs) and not self.debian_toolkit

    @property
    def may_fall_back(self) -> bool:
        """Whether it has clang only by default, in an image whose g++ could do the same."""
        return not (self.options.compiler or hardware_of(self.provider).needs or self.is_cross)

    @property
    def compiler(self) -> str:
        return self.options.compiler or ("gcc" if self.falls_back or self.in_vendors_image else "clang-19")

    @property
    def packages(self) -> list[str]:
        chosen = self.options.compiler
        compiler = [chosen.replace("gcc", "g++")] if chosen and chosen != "gcc" else []  # every image has that one
        # Without LLVM's archiver, CMake drops link-time optimization with only a warning.
        needs_archiver = "--enable_lto" in self.options.flags and "clang" in self.compiler
        archiver = [self.compiler.replace("clang", "llvm")] if needs_archiver else []
        toolkit = None if self.options.base_image else by_version(self.toolkit.packages, self.version)
        library = self._debian_library.package if self._debian_library else None
        named = [*filter(None, [toolkit, library]), *compiler, *archiver, *self.options.packages]
        return sorted({each.partition("=")[0]: each for each in named}.values())  # the user's version counts

    @property
    def digest(self) -> str:
        """Of all that decides what is built, but for the content of the source and of the files."""
        flags = replace(self, operator_list=None).flags()  # the list follows from the models' content
        image = self.base_image, self.packages, self.machine, *filter(None, [self.glibc])
        return digest_of(str(self.source), flags, self.environment(), self.patches(), image)

    @property
    def identity(self) -> str:
        """Known before the source has told its version. Builds that share it share a build tree."""
        source = replace(self.source, ref="") if self.source.one_tree else self.source
        return digest_of(replace(self, source=source, version=None).digest, self.options.base_image)

    @property
    def request(self) -> str:
        """Of what the matrix asks for, which reads the same on the machine that a bundle travels to."""
        options = self.options.model_dump(exclude={"source", "models", "parallel", "mirror"})
        return digest_of(self.flavor, self.provider, self.source.kind, self.source.ref, options)

    def why_impossible(self) -> str | None:
        return next(obstacles(self), None)

    def notes(self) -> list[str]:
        return list(remarks(self))

    @property
    def implies_rocm(self) -> bool:
        return self.provider == "migraphx" and within(self.version, MIGRAPHX_IMPLIES_ROCM)

    @property
    def built_providers(self) -> list[str]:
        """The cell's own, and those that come with them."""
        own = split_providers(self.provider)
        helpers = [helper for name in own if (helper := provider_named(name).leaves_rest_to)]
        return [*own, *helpers, *(["rocm"] if self.implies_rocm else [])]

    def patches(self) -> list[Patch]:
        return [
            patch
            for patch in PATCHES
            if (not patch.providers or set(patch.providers) & {self.provider, *self.built_providers})
            and (not patch.flavors or self.flavor in patch.flavors)
            and patch.dependencies in ("", self.options.dependencies)
            and within(self.version, patch.versions)
        ]

    def flags(self) -> list[str]:
        flavor, system = FLAVORS[self.flavor], self.options.dependencies == "system"
        providers = [TOOLKITS[name] for name in split_providers(self.provider)]
        switches = [flag for provider in providers for flag in provider.flags]
        if self.implies_rocm:
            switches += [flag for flag in TOOLKITS["rocm"].flags if "_home=" in flag]
        return [
            *("--config", self._config),
            *flavor.flags,
            *(word for flag in switches for word in flag.split("=")),
            *(["--build_wheel"] if self.makes_wheel else []),
            *self._known(COMMON_FLAGS),
            *(["--use_full_protobuf"] if system and not (self.is_minimal or self.is_self_contained) else []),
            *(SYSTEM_FLAGS if system else []),
            *self._small_flags(),
            *self._own_flags_and_defines()[0],
            "--cmake_extra_defines",
            *self._defines(),
        ]

    @property
    def _config(self) -> str:
        chosen = "config" in self.options.model_fields_set
        return "MinSizeRel" if self.options.minimal and not chosen else self.options.config

    def _small_flags(self) -> list[str]:
        flags = []
        if self.models:
            flags += ["--include_ops_by_config", f"/files/{OPERATOR_LIST}", "--enable_reduced_operator_type_support"]
        if self.options.minimal:
            needs_ml = not self.models or (self.operator_list and "ai.onnx.ml;" in self.operator_list.read_text())
            flags += ["--minimal_build", *(["extended"] if self.options.minimal == "extended" else []), *MINIMAL_FLAGS]
            flags += [] if needs_ml else ["--disable_ml_ops"]
        return flags

    def _known(self, table: dict[str, str]) -> list[str]:
        return [entry for entry, versions in table.items() if within(self.version, versions)]

    def _own_flags_and_defines(self) -> tuple[list[str], list[str]]:
        """In old tags a second --cmake_extra_defines replaces the first, so the user's join ours."""
        flags: list[str] = []
        defines: list[str] = []
        target = flags
        for word in self.options.flags:
            if word.startswith("--"):
                target = defines if word == "--cmake_extra_defines" else flags
            if word != "--cmake_extra_defines":
                target.append(self.in_container(word))
        return flags, defines + [f"{name}={value}" for name, value in self.options.defines.items()]

    @property
    def architectures(self) -> list[str]:
        """One list serves a matrix with both vendors, and AMD's names are the ones that start with gfx."""
        amd = hardware_of(self.provider).name == "amd"
        own = [name for name in map(str.lower, self.options.architectures) if name.startswith("gfx") == amd]
        default = by_version(self.toolkit.architectures, self.version) or ()
        return [name.removeprefix("sm_").replace(".", "") for name in own] or list(default)

    def _defines(self) -> list[str]:
        defines = self._known(COMMON_DEFINES)
        if self.options.dependencies == "system":
            minimal = SYSTEM_MINIMAL_DEFINES if self.is_minimal else []
            defines += SYSTEM_DEFINES + (SYSTEM_SOURCE_DEFINES if self.is_self_contained else minimal)
        if self.is_self_contained:
            defines.append(NO_ZLIB)
        if self.glibc or self.is_cross:
            defines.append(GLIBC_DEFINE if self.glibc else CROSS_DEFINE)
        if debian := self.debian_toolkit:
            defines += [define for name in self.built_providers for define in debian.defines.get(name, ())]
        if library := self._debian_library:
            defines += library.defines
        has_ck_tile = "rocm" in self.built_providers and within(self.version, CK_TILE_VERSIONS)
        if has_ck_tile and not any(name.startswith(CK_TILE_ARCHITECTURES) for name in self.architectures):
            defines.append(NO_CK_TILE)
        if self.options.precompiled_headers is not False:
            defines.append(PCH_DEFINE)
        if self.toolkit.architectures_define:
            defines.append(f"{self.toolkit.architectures_define}={';'.join(self.architectures)}")
        return defines + self._own_flags_and_defines()[1]

    def environment(self) -> dict[str, str]:
        debians = self.options.dependencies == "system" and not self.is_self_contained
        environment = dict(SYSTEM_ENVIRONMENT) if debians else {}
        if self.options.link == "static":
            environment["LINK"] = "static"
        if self.options.compiler or self.falls_back:
            environment |= {"CC": self.compiler, "CXX": self.compiler.replace("clang", "clang++").replace("gcc", "g++")}
        if not self.options.share_objects:
            environment["SHARE_OBJECTS"] = "0"
        return environment

    def parallel(self) -> int:
        providers = [TOOLKITS[name] for name in split_providers(self.provider)]
        fit = machine.available_memory() / 1e9 // max(provider.gigabytes_per_job for provider in providers)
        return self.options.parallel or max(1, min(len(machine.cores()), int(fit)))

    def describe(self, configure_only: bool = False) -> Build:
        steps = ["--update"] if configure_only else ["--update", "--build"]
        # build.py would otherwise give each job as many nvcc threads as it thinks fit.
        threads = ["--nvcc_threads", "1"] if "cuda" in self.built_providers else []
        run = ["--build_dir", "/work/build", *steps, "--cmake_generator", "Ninja", "--parallel", str(self.parallel())]
        return Build(
            flags=self.flags(),
            command=["python3", "tools/ci_build/build.py", *run, *threads, *self.flags()],
            environment=self.environment(),
            source=str(self.source),
            dependencies=self.options.dependencies,
            base_image=self.base_image,
            compiler=self.compiler,
            glibc=self.glibc,
            machine=self.machine,
            image_machine=platform.machine(),
        )
