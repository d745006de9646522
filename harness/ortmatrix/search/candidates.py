"""What bisect searches: published releases, or a repository's commits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ortmatrix.compiling.repository import Repository
from ortmatrix.errors import InputError
from ortmatrix.plan.binary_names import check_release
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.plan.cells import Cell
from ortmatrix.plan.matrix.sections import IncludeSection, SourceSection
from ortmatrix.plan.plan import Options, Plan, plan_binaries, plan_matrix, plan_of, read_matrix
from ortmatrix.system.index import published_versions
from ortmatrix.targets.drivers import INFERENCE, ORTMODULE, PYTHON
from ortmatrix.targets.providers import CPU
from ortmatrix.targets.releases import published_package

LATEST = "latest"


@dataclass(frozen=True)
class Candidates:
    names: list[str]  # from GOOD to BAD
    plan: Plan  # all of a trial but its cells
    cell: Callable[[str], Cell]
    for_a_fix: bool  # GOOD is the later one
    repository: Repository | None = None


def _trains(options: Options) -> bool:
    return options.train or any(mode != INFERENCE.name for mode in options.modes)


def releases(good: str, bad: str, options: Options) -> Candidates:
    python = options.python or "3.11"
    for version in (each for each in (good, bad) if each != LATEST):
        check_release(version, python)
    key = "training" if _trains(options) else "inference", "+".join(options.providers) or CPU.name
    if not (package := published_package(*key)[0]):
        raise InputError(f"upstream publishes no {key[1]} wheels to search", "Use --provider cpu or cuda.")
    published = published_versions(package, python)
    good, bad = (published[-1] if each == LATEST else each for each in (good, bad))
    low, high = sorted([Version(good), Version(bad)])
    if low == high:
        raise InputError(f"GOOD and BAD are the same release, {good}", "Name two.")

    def plan(version: str) -> Plan:
        return plan_binaries([f"{package}=={version}"], replace(options, across=None))

    between, for_a_fix = [each for each in published if low < Version(each) < high], high == Version(good)
    names = [good, *(reversed(between) if for_a_fix else between), bad]
    return Candidates(names, plan(good), lambda version: plan(version).cells[0], for_a_fix)


def commits(good: str, bad: str, source: str, options: Options) -> Candidates:
    plan = _plan_of_one_cell(replace(options, build=True, across=None), source)
    (cell,), repository = plan.cells, Repository.at(source, Path.cwd())
    names = repository.first_parents(good, bad)

    def at(commit: str) -> Cell:
        assert cell.recipe
        version, tree = repository.version(commit), Source("git", repository.location, commit, one_tree=True)
        recipe = replace(cell.recipe, source=tree, version=version)
        return Cell(commit[:12], cell.provider, cell.flavor, version, recipe=recipe, plugins=cell.plugins)

    return Candidates(names, plan, at, repository.descends(names[0], names[1]), repository)


def with_only_their_kernels(candidates: Candidates) -> Candidates:
    """Commits as reduced builds, in which only the kernels of the plan's workloads are linked."""

    def at(commit: str) -> Cell:
        cell = candidates.cell(commit)
        assert cell.recipe
        return replace(cell, recipe=replace(cell.recipe, models=tuple(candidates.plan.workloads)))

    return replace(candidates, cell=at)


def _plan_of_one_cell(options: Options, source: str) -> Plan:
    """The matrix's cell that --only names; else the plainest flavor that can run what was asked."""
    if options.only:
        plan = plan_matrix(options)
        cells = [cell for cell in plan.cells if not cell.reference]
        if len(cells) != 1 or not cells[0].recipe:
            raise InputError("--only must name one cell that is compiled", "`ortmatrix plan` lists the cells.")
        return replace(plan, cells=cells)
    if options.providers[1:]:
        raise InputError("bisect follows one provider at a time", "Give --provider once.")
    matrix, document, folder = read_matrix(options)
    needs_module = PYTHON.name in options.drivers or ORTMODULE.name in options.modes
    flavor = "inference" if not _trains(options) else "training" if needs_module else "training-apis"
    provider = next(iter(options.providers), CPU.name)
    entry = IncludeSection.model_construct(flavor=flavor, provider=provider, plugin=[], build=None)
    build = matrix.build.model_copy(update={"source": SourceSection(git=source, ref="HEAD")})
    one = {"flavors": [], "versions": [], "exclude": [], "include": [entry], "reference": [], "baseline": None}
    return plan_of(matrix.model_copy(update=one | {"build": build, "across": None}), document, folder, options)
