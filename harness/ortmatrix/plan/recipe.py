"""Turns a flavor, provider and version into the exact build.py command."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ortmatrix.plan.matrix import BuildSection, SourceSection, local_path
from ortmatrix.records import Build
from ortmatrix.system import machine
from ortmatrix.system.digests import digest_of
from ortmatrix.system.secrets import redact
from ortmatrix.targets.cures import CURES, Cure
from ortmatrix.targets.debian_toolkits import DEBIAN_TOOLKITS, DebianToolkit
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import hardware_of, split_providers
from ortmatrix.targets.releases import REPOSITORY, by_version, within
from ortmatrix.targets.toolkits import (
    COMMON_DEFINES,
    COMMON_FLAGS,
    CUDA_TRAINING_IN_DOUBT,
    DEBIAN_IMAGE,
    DEBIAN_SOURCE_VERSION,
    MIGRAPHX_IMPLIES_ROCM,
    TOOLKITS,
    Toolkit,
)

_SHIMS = "/opt/recipe/system"
SYSTEM_FLAGS = ["--use_full_protobuf", "--path_to_protoc_exe", "/usr/bin/protoc"]
SYSTEM_DEFINES = [
    "Protobuf_USE_STATIC_LIBS=OFF",  # Debian's archive is not position-independent
    "FETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS",
    "FETCHCONTENT_FULLY_DISCONNECTED=ON",
    f"Protobuf_DIR={_SHIMS}/protobuf",
    f"re2_DIR={_SHIMS}/re2",
    "safeint_SOURCE_DIR=/usr/include/safeint",
    f"FETCHCONTENT_SOURCE_DIR_EIGEN={_SHIMS}/eigen/project",
    f"FETCHCONTENT_SOURCE_DIR_UTF8_RANGE={_SHIMS}/utf8_range",
    "FETCHCONTENT_SOURCE_DIR_TENSORBOARD=/work/tensorboard",
]
PCH_DEFINE = "CMAKE_PROJECT_onnxruntime_INCLUDE=/opt/recipe/pch/pch.cmake"


@dataclass(frozen=True)
class Source:
    kind: Literal["git", "path", "debian"]
    location: str = ""
    ref: str = ""

    def __str__(self) -> str:
        return redact(" ".join(part for part in (self.kind, self.location, self.ref) if part))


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

    def in_container(self, word: str) -> str:
        """A flag, with the file that it names as the build sees it."""
        flag, equals, name = word.partition("=") if word.startswith("--") else ("", "", word)
        return f"{flag}{equals}/files/{self.files[name].name}" if name in self.files else word

    @property
    def toolkit(self) -> Toolkit:
        """MIGraphX's image holds ROCm too, so the last provider's serves both."""
        return TOOLKITS[split_providers(self.provider)[-1]]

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
    def packages(self) -> list[str]:
        compiler = [self.options.compiler.replace("gcc", "g++")] if self.options.compiler else []
        return sorted({*self.options.packages, *compiler})

    @property
    def identity(self) -> str:
        """Everything but the source's content, which is known only once it is fetched."""
        options = self.options.model_dump(exclude={"source", "parallel"})
        return digest_of(self.flavor, self.provider, str(self.source), options)

    def why_impossible(self) -> str | None:
        asked = [name for name in TOOLKITS if f"--use_{name}" in self.options.flags]
        if self.flavor == "training-apis" and {"--build_wheel", "--enable_pybind"} & set(self.options.flags):
            return "the training-apis flavor has no Python module: CMake refuses --build_wheel and --enable_pybind"
        flags = {*FLAVORS[self.flavor].flags, *self.options.flags}
        if FLAVORS[self.flavor].makes_wheel and "--enable_training_apis" in flags and "--enable_training" not in flags:
            return "CMake refuses --enable_training_apis beside this flavor's wheel: use the flavor training-apis"
        reason = self._not_in_this_version([*split_providers(self.provider), *asked])
        if not reason and self.debian_toolkit and not within(self.version, self.debian_toolkit.versions):
            return (
                f"Debian's toolkit for {self.provider} serves only versions {self.debian_toolkit.versions}: "
                "use `dependencies: upstream`, or name a `base_image`"
            )
        return reason

    def _not_in_this_version(self, providers: list[str]) -> str | None:
        parts = {f"the {self.flavor} flavor": FLAVORS[self.flavor].versions}
        parts |= {f"the {name} provider": TOOLKITS[name].versions for name in providers}
        lacking = ((part, versions) for part, versions in parts.items() if not within(self.version, versions))
        return next((f"{part} exists only in versions {versions}" for part, versions in lacking), None)

    @property
    def _implies_rocm(self) -> bool:
        return self.provider == "migraphx" and within(self.version, MIGRAPHX_IMPLIES_ROCM)

    def notes(self) -> list[str]:
        notes = []
        if self._implies_rocm:
            notes.append("at this version --use_migraphx also builds the ROCm provider")
        training_on_cuda = self.provider == "cuda" and self.flavor != "inference"
        if training_on_cuda and within(self.version, CUDA_TRAINING_IN_DOUBT):
            notes.append("CUDA training is reported not to compile at this version")
        if hardware_of(self.provider).name == "amd" and self.flavor != "inference":
            notes.append("it trains only on the CPU, as upstream's AMD providers have no AdamW kernel")
        return notes

    @property
    def _built_providers(self) -> list[str]:
        return [*split_providers(self.provider), *(["rocm"] if self._implies_rocm else [])]

    def cures(self) -> list[Cure]:
        return [
            cure
            for cure in CURES
            if (not cure.providers or set(cure.providers) & {self.provider, *self._built_providers})
            and (not cure.flavors or self.flavor in cure.flavors)
            and cure.dependencies in ("", self.options.dependencies)
            and within(self.version, cure.versions)
        ]

    def flags(self) -> list[str]:
        flavor, system = FLAVORS[self.flavor], self.options.dependencies == "system"
        providers = [TOOLKITS[name] for name in split_providers(self.provider)]
        switches = [flag for provider in providers for flag in provider.flags]
        if self._implies_rocm:
            switches += [flag for flag in TOOLKITS["rocm"].flags if "_home=" in flag]
        return [
            *("--config", self.options.config),
            *flavor.flags,
            *(word for flag in switches for word in flag.split("=")),
            *(["--build_wheel"] if flavor.makes_wheel else []),
            *self._known(COMMON_FLAGS),
            *(SYSTEM_FLAGS if system else []),
            *self._own_flags_and_defines()[0],
            "--cmake_extra_defines",
            *self._defines(),
        ]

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
        return [name.removeprefix("sm_").replace(".", "") for name in own] or list(self.toolkit.architectures)

    def _defines(self) -> list[str]:
        defines = self._known(COMMON_DEFINES)
        if self.options.dependencies == "system":
            defines += SYSTEM_DEFINES
        if debian := self.debian_toolkit:
            defines += [define for name in self._built_providers for define in debian.defines.get(name, ())]
        if self.options.precompiled_headers is not False:
            defines.append(PCH_DEFINE)
        if self.toolkit.architectures_define:
            defines.append(f"{self.toolkit.architectures_define}={';'.join(self.architectures)}")
        return defines + self._own_flags_and_defines()[1]

    def environment(self) -> dict[str, str]:
        environment = {"CXXFLAGS": f"-isystem {_SHIMS}/onnx"} if self.options.dependencies == "system" else {}
        if compiler := self.options.compiler:
            environment |= {"CC": compiler, "CXX": compiler.replace("clang", "clang++").replace("gcc", "g++")}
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
        threads = ["--nvcc_threads", "1"] if self.provider == "cuda" else []
        run = ["--build_dir", "/work/build", *steps, "--cmake_generator", "Ninja", "--parallel", str(self.parallel())]
        return Build(
            flags=self.flags(),
            command=["python3", "tools/ci_build/build.py", *run, *threads, *self.flags()],
            environment=self.environment(),
            source=str(self.source),
            dependencies=self.options.dependencies,
            base_image=self.base_image,
        )
