"""What is timed has the hash that is stored."""

import shutil

import pytest

from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import CutOff
from ortmatrix.launch.launcher import prepare_launch
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Settings
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.workload import prepare_workload


def damage(path):
    """In place, and where a library still loads: its last byte belongs to the table of sections."""
    with path.open("r+b") as file:
        file.seek(-1, 2)
        last = file.read(1)[0]
        file.seek(-1, 2)
        file.write(bytes([last ^ 1]))


@pytest.fixture
def launcher():
    with workspace(Settings()) as found:
        yield found


@pytest.fixture
def library(tmp_path, inference_wheel):
    return obtain(shutil.copy(inference_wheel.library, str(tmp_path)), "3.11")


def test_a_library_that_changes_after_its_template_has_started_is_refused(library, launcher):
    launch = prepare_launch(library, "c")
    with launcher.spawned(launch) as template:
        template.ask(Requests.preload, driver="c", site=None)
        library.library.touch()
        with launcher.forked(template) as worker:
            assert worker.ask(Requests.hello, **launch.hello)["version"] == "1.19.2"
        damage(library.library)
        with launcher.forked(template) as worker, pytest.raises(CutOff, match=r"libonnxruntime\.so\S* changed"):
            worker.ask(Requests.hello, **launch.hello)


def test_a_library_that_is_deleted_is_not_blamed(library, launcher):
    library.library.unlink()
    with pytest.raises(CutOff, match="changed during the run"), launcher.worker(prepare_launch(library, "c")):
        pass


@pytest.mark.parametrize("part", ["model", "inputs"])
def test_a_cached_model_or_its_inputs_that_change_in_a_run_are_refused(library, launcher, part, monkeypatch, tmp_path):
    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path / "cache"))
    workload = prepare_workload(WorkloadSpec("mlp"))
    damage(getattr(workload, part))
    with launcher.worker(prepare_launch(library, "c")) as worker, pytest.raises(CutOff, match="cached copy"):
        worker.ask(Requests.load, job=launcher.job(model=workload.model, inputs=workload.inputs))
    assert prepare_workload(WorkloadSpec("mlp")).record == workload.record
