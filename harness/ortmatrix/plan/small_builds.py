"""The three builds of `ortmatrix shrink`, as a plan."""

import shutil
from dataclasses import replace

from ortmatrix.plan.matrix.sections import BuildSection, IncludeSection, Matrix
from ortmatrix.plan.plan import Options, Plan, plan_of, read_matrix
from ortmatrix.system.progress import warn
from ortmatrix.targets.drivers import INFERENCE, TRAINING, C
from ortmatrix.targets.platforms import SHIPPING_GLIBC
from ortmatrix.targets.releases import DEFAULT_VERSION

EXTENTS = FULL, REDUCED, MINIMAL = "full", "reduced", "minimal"


def _can_be_for_an_old_glibc(build: BuildSection) -> bool:
    """An image or packages of the user's own bring libraries for the image's glibc."""
    if not (found := shutil.which("micromamba")):
        warn(f"Without micromamba, the library is built for the image's glibc, and not for {SHIPPING_GLIBC}.")
    return bool(found) and not (build.base_image or build.packages)


def plan_small_builds(options: Options, platform: str | None) -> Plan:
    """Of the matrix, only its version and its `build` count."""
    matrix, document, folder = read_matrix(options)
    if matrix.versions[1:]:
        raise document.error(("versions",), "shrink builds one version", "Keep one.")
    if matrix.build.models:
        raise document.error(("build", "models"), "shrink chooses the kernels itself", "Name the models with --model.")
    flavor = "training-apis" if options.train else "inference"
    general = matrix.build.model_copy(update={"minimal": None, "platform": platform or matrix.build.platform})
    if not general.glibc and _can_be_for_an_old_glibc(general):
        general = general.model_copy(update={"glibc": SHIPPING_GLIBC})
    own = {
        FULL: BuildSection(),
        REDUCED: BuildSection(),
        MINIMAL: BuildSection(minimal=matrix.build.minimal or "basic"),
    }
    builds = Matrix(flavors=[], build=general, python=matrix.python, runs_on=matrix.runs_on)
    builds.versions = [] if matrix.versions == [DEFAULT_VERSION] else matrix.versions
    builds.include = [IncludeSection(id=name, flavor=flavor, build=build) for name, build in own.items()]
    mode = TRAINING if options.train else INFERENCE
    plan = plan_of(
        builds, document, folder, replace(options, modes=[mode.name], drivers=[C.name], across="binary", build=True)
    )
    models = tuple({spec.family: spec for spec in plan.workloads}.values())
    cells = [
        replace(cell, recipe=replace(cell.recipe, models=models)) if cell.recipe and cell.id != FULL else cell
        for cell in plan.cells
    ]
    return replace(plan, cells=cells)
