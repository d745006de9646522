import os

import pytest

from ortmatrix.plan.builds.recipe import Recipe, Source
from ortmatrix.plan.matrix.sections import BuildSection
from small_source import write_small_source
from support import INFERENCE, Cli, needs, write_stand_in_source


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share fixtures, and those with an engine share its images. Each such group runs in one process."""
    for item in items:
        uses_engine = "engine" in item.fixturenames or item.get_closest_marker("engine")
        item.add_marker(pytest.mark.xdist_group("engine" if uses_engine else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def shared_cache(request, worker_id):
    """Kept between runs. Tests that run side by side have one each, or they would clean up after each other."""
    name = "ortmatrix" if worker_id in ("master", "gw0") else f"ortmatrix-{worker_id}"
    os.environ.setdefault("ORTMATRIX_CACHE", str(request.config.cache.mkdir(name)))
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in an empty folder."""
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def inference_wheel():
    from ortmatrix.binaries.obtain import obtain

    return obtain(INFERENCE, "3.11")


@pytest.fixture(scope="session")
def engine():
    import docker

    try:
        return docker.from_env()
    except docker.errors.DockerException:
        needs(False, "a Docker engine")


@pytest.fixture(scope="session")
def cpu_image(engine, tmp_path_factory):
    from ortmatrix.compiling.images import cell_image

    recipe = Recipe("inference", "cpu", "1.21.0", Source("debian"), BuildSection(dependencies="system"))
    return cell_image(recipe, tmp_path_factory.mktemp("image")).name


@pytest.fixture
def stand_in_source(tmp_path, inference_wheel, cpu_image):
    """A source tree that builds in a second, for tests of everything around the compiler."""
    return write_stand_in_source(tmp_path / "source", inference_wheel.library)


@pytest.fixture
def small_source(tmp_path, inference_wheel, cpu_image):
    return write_small_source(tmp_path / "source", inference_wheel.library)
