"""Expands a matrix into cells."""

import fnmatch
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ortmatrix.errors import InputError, suggest
from ortmatrix.plan.binary_names import check_release, locate_binary, pinned_version
from ortmatrix.plan.builds.flags import check_flags
from ortmatrix.plan.builds.recipe import Recipe, locate_source, own_version
from ortmatrix.plan.matrix.sections import BuildSection, ExcludeSection, IncludeSection, Matrix, local_path
from ortmatrix.plan.matrix.yaml_file import Document, Location
from ortmatrix.plan.workloads import WorkloadSpec, workload_of
from ortmatrix.system.private_paths import without_home
from ortmatrix.system.progress import warn
from ortmatrix.system.secrets import withhold
from ortmatrix.targets.providers import CPU, split_providers
from ortmatrix.targets.releases import DEFAULT_VERSION, PACKAGES, published_requirement
from ortmatrix.targets.toolkits import BUILT_PROVIDERS

MAX_CELLS = 2000


@dataclass(frozen=True)
class Cell:
    id: str
    provider: str = "cpu"
    flavor: str | None = None  # None: as probed
    version: str | None = None
    binary: str | None = None  # a pip requirement, an absolute path or a URL
    published: bool = False  # the binary is upstream's own for this flavor, provider and version
    recipe: Recipe | None = None
    reference: bool = False
    version_is_assumed: bool = False  # nobody stated it: it is the matrix's default
    plugins: tuple[str, ...] = ()  # each named as a binary is


def _id_of(typed: str) -> str:
    return without_home(str(withhold(typed)))


def given_cells(binaries: Sequence[str], provider: str) -> list[Cell]:
    cells, names = [], [_id_of(typed) for typed in binaries]
    for index, typed in enumerate(binaries):
        repeat = names[: index + 1].count(names[index])
        name = names[index] + (f"#{repeat}" if repeat > 1 else "")
        binary = locate_binary(typed, Path.cwd())
        cells.append(Cell(name, provider, version=pinned_version(binary), binary=binary))
    return cells


def matches(cell_id: str, pattern: str) -> bool:
    """A glob without '@' ignores the version."""
    name, wanted = (
        text.strip().lower().replace("_", "-").replace("@v", "@") for text in (cell_id, without_home(pattern))
    )
    names = [name] if "@" in wanted else [name, name.rpartition("@")[0] or name]
    return any(each == wanted or fnmatch.fnmatchcase(each, wanted) for each in names)


def select(cells: list[Cell], only: Sequence[str], skip: Sequence[str]) -> list[Cell]:
    for pattern in (*only, *skip):
        if any(matches(cell.id, pattern) for cell in cells):
            continue
        if pattern in only:
            raise InputError(f"--only '{pattern}' matches no cell", suggest(pattern, (cell.id for cell in cells)))
        warn(f"--skip '{pattern}' matches no cell.")
    chosen = [
        cell
        for cell in cells
        if (cell.reference or not only or any(matches(cell.id, pattern) for pattern in only))
        and not any(matches(cell.id, pattern) for pattern in skip)
    ]
    if not chosen:
        raise InputError("--only and --skip leave no cell", "`ortmatrix plan` lists the cells.")
    return chosen


def _package_provider(binary: str | None) -> str | None:
    providers = {package: provider for (_, provider), (package, _) in PACKAGES.items()}
    return providers.get(str(binary).partition("==")[0])


def may_join(reference: Cell, cells: Iterable[Cell]) -> bool:
    """Only a probe can tell the provider of a reference that is not one of upstream's packages."""
    provider = _package_provider(reference.binary)
    others = (cell for cell in cells if not cell.reference)
    return provider is None or any(provider in split_providers(cell.provider) for cell in others)


@dataclass(frozen=True)
class Expansion:
    matrix: Matrix
    document: Document
    folder: Path

    def cells(self) -> list[Cell]:
        for index, version in enumerate(self.matrix.versions):
            if not (self.matrix.build.source.path or self.matrix.build.source.git):
                self._check_release(version, ("versions", index))
        cells = {cell.id: cell for cell in self._without_excluded(self._product())}
        added: list[tuple[Location, Cell]] = [
            (("include", index), replace(cell, plugins=self._plugins(entry, ("include", index, "plugin"))))
            for index, entry in enumerate(self.matrix.include)
            for cell in self._included(entry, ("include", index))
        ]
        for index, typed in enumerate(self.matrix.reference):
            binary = self.locate(typed, ("reference", index))
            added.append(
                (
                    ("reference", index),
                    Cell(_id_of(typed), _package_provider(binary) or "cpu", binary=binary, reference=True),
                )
            )
        self._check_count(len(cells) + len(added), ("include",))
        for location, cell in added:
            if cells.setdefault(cell.id, cell) is not cell:
                cure = "Give this one an `id` of its own, or exclude the other."
                raise self.document.error(location, f"two cells have the id '{cell.id}'", cure)
        if not cells:
            raise self.document.error((), "the matrix has no cells", "List a flavor and a provider, or include a cell.")
        return list(cells.values())

    def _check_count(self, count: int, location: Location) -> None:
        if count > MAX_CELLS:
            cause = f"the matrix has {count:,} cells, over the limit of {MAX_CELLS:,}"
            raise self.document.error(location, cause, "Split it into several files.")

    def _check_release(self, version: str, location: Location) -> None:
        try:
            check_release(version, self.matrix.python)
        except InputError as error:
            raise self.document.error(location, error.cause, error.cure) from error

    def locate(self, typed: str, location: Location) -> str:
        try:
            return locate_binary(typed, self.folder)
        except InputError as error:
            raise self.document.error(location, error.cause, error.cure) from error

    def _plugins(self, entry: IncludeSection, location: Location) -> tuple[str, ...]:
        return tuple(self.locate(typed, location) for typed in entry.plugin)

    def _versions(self, build: BuildSection, asked: Iterable[str], location: Location) -> list[str | None]:
        source, versions = build.source, list({Version(version): version for version in asked}.values())
        own = own_version(source, self.folder)
        if source.path and own is None:
            cause = f"{source.path} is not an ONNX Runtime source tree: it has no VERSION_NUMBER"
            raise self.document.error((*location, "source"), cause, "Name the top folder of a checkout.")
        if (own or source.ref) and (len(versions) > 1 or (own and versions and Version(versions[0]) != Version(own))):
            cause = f"this source is {own or source.ref}, but the matrix asks for {', '.join(versions)}"
            raise self.document.error((*location, "source"), cause, "Leave the version out: the source has its own.")
        return [*versions] or [own if own or source.ref else DEFAULT_VERSION]

    def _cell(
        self, flavor: str, provider: str, version: str | None, build: BuildSection, name: str | None, location: Location
    ) -> Cell:
        try:
            files = check_flags(build, self.folder)
        except ValueError as error:
            raise self.document.error((*location, "flags"), *error.args) from error
        source = locate_source(build.source, version, self.folder)
        source = replace(source, location=withhold(source.location))
        built = provider if provider in BUILT_PROVIDERS else CPU.name  # a plugin brings the others
        # A published wheel stands in only for a plain build of a release.
        plain = BuildSection(
            source=build.source, dependencies=build.dependencies, parallel=build.parallel, mirror=build.mirror
        )
        stock = build.model_dump() == plain.model_dump() and not (build.source.git or build.source.ref)
        has_wheel = version and stock and source.kind != "path"
        binary = published_requirement(flavor, built, str(version)) if has_wheel else None
        mirror = local_path(build.mirror, self.folder) if build.mirror else None
        recipe = Recipe(flavor, built, version, source, build, files, self._models(build, location), mirror=mirror)
        name = name or f"{flavor}-{provider}@{version or source.ref}"
        return Cell(name, provider, flavor, version, binary, published=bool(binary), recipe=recipe)

    def _models(self, build: BuildSection, location: Location) -> tuple[WorkloadSpec, ...]:
        specs = [workload_of(section, self.folder, False) for section in build.models]
        for spec in specs:
            if spec.model and spec.model.startswith("/") and not Path(spec.model).is_file():
                cause = f"the model {spec.model} does not exist"
                raise self.document.error((*location, "models"), cause, "Give its path from the matrix's folder.")
        # Sizes do not change which kernels a model needs, so any one of them will do.
        shapes = [{name: sizes[0] for name, sizes in section.shapes.items()} for section in build.models]
        return tuple(replace(spec, shapes=each) for spec, each in zip(specs, shapes, strict=True))

    def _product(self) -> list[Cell]:
        matrix = self.matrix
        # The default gives way to a source's own version even where the file spells it out.
        asked = [] if matrix.versions == [DEFAULT_VERSION] else matrix.versions
        versions = self._versions(matrix.build, asked, ("build",))
        flavors, providers = dict.fromkeys(matrix.flavors), dict.fromkeys(matrix.providers)
        self._check_count(len(versions) * len(flavors) * len(providers), ("versions",))
        return [
            self._cell(flavor, provider, version, matrix.build, None, ("build",))
            for version, flavor, provider in itertools.product(versions, flavors, providers)
        ]

    def _without_excluded(self, cells: list[Cell]) -> list[Cell]:
        excluded: set[str] = set()
        for index, rule in enumerate(self.matrix.exclude):
            hit = {cell.id for cell in cells if _excludes(rule, cell)}
            if not hit or not rule.model_fields_set:
                cure = "Remove it, or correct it: it can match only the listed versions, flavors and providers."
                raise self.document.error(("exclude", index), "this exclude matches no cell", cure)
            excluded |= hit
        return [cell for cell in cells if cell.id not in excluded]

    def _included(self, entry: IncludeSection, location: Location) -> list[Cell]:
        if entry.binary:
            binary, name, version = self.locate(entry.binary, (*location, "binary")), entry.id, entry.version
            assumed = not (version or version_in(binary))
            if entry.flavor and not name:
                version = version or version_in(binary) or next(iter(self.matrix.versions), DEFAULT_VERSION)
                name = f"{entry.flavor}-{entry.provider}@{version}"
            return [
                Cell(
                    _id_of(name or entry.binary),
                    entry.provider,
                    entry.flavor,
                    version,
                    binary,
                    version_is_assumed=assumed,
                )
            ]
        build = entry.build.over(self.matrix.build) if entry.build else self.matrix.build
        source = build.source
        inherited = [] if source.debian or source.path or source.ref else self.matrix.versions
        if entry.version and not (source.path or source.git):
            self._check_release(entry.version, (*location, "version"))
        versions = self._versions(build, [entry.version] if entry.version else inherited, (*location, "build"))
        cells = []
        for each in versions:
            name_with_version = f"{entry.id}@{each}" if entry.id and len(versions) > 1 else entry.id
            cell = self._cell(str(entry.flavor), entry.provider, each, build, name_with_version, (*location, "build"))
            cells.append(Cell(cell.id, cell.provider, cell.flavor, each, recipe=cell.recipe) if entry.build else cell)
        return cells


def version_in(binary: str) -> str | None:
    """As a requirement or the name of a file has it."""
    found = re.search(r"(?:==|[-.]v?)(1\.\d+\.\d+)", binary.rpartition("/")[2])
    return found[1] if found else None


def _excludes(rule: ExcludeSection, cell: Cell) -> bool:
    return (
        (not rule.id or matches(cell.id, rule.id))
        and (not rule.flavor or cell.flavor in rule.flavor)
        and (not rule.provider or cell.provider in rule.provider)
        and (not rule.version or (cell.version is not None and Version(cell.version) in map(Version, rule.version)))
    )
