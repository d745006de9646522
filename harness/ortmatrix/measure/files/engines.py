"""The engines that TensorRT builds for a model. They take minutes, so they are made once, before any timing."""

import shutil
from pathlib import Path

from ortmatrix.launch.launcher import Launcher
from ortmatrix.measure.measurement import Measurement
from ortmatrix.system import gpus
from ortmatrix.system.cache import cached
from ortmatrix.system.progress import say
from ortmatrix.worker.messages import Job
from ortmatrix.worker.serve import Requests

FIRST_LOAD = "first-load-seconds"


def prepare_engines(measurement: Measurement, hashes: list[str | None], launcher: Launcher) -> None:
    """`hashes` are those of all that runs. ORT tells engines apart by little more than the names in the graph, and
    would give other weights or another precision the same one. So a folder serves exactly one load."""
    row, launch, options = measurement.row, measurement.launch, measurement.provider.engine_cache
    if not options or options.keys() & measurement.job["provider_options"].keys():  # the user sees to it
        return

    def job(folder: Path) -> Job:
        engines = {name: text.replace("{folder}", str(folder)) for name, text in options.items()}
        return measurement.job | {"engines": engines}

    def build(into: Path) -> None:
        say(f"{row.cell} builds its engines for {row.workload}, which may take minutes")
        with launcher.folder() as folder:  # a container cannot write to the cache
            with launcher.worker(launch) as worker:
                seconds = worker.ask(Requests.load, job=job(folder))["seconds"]
                # With dynamic shapes, the first step builds them.
                seconds += worker.steps()["times"][0] / 1e9
            shutil.copytree(folder, into, dirs_exist_ok=True)
        (into / FIRST_LOAD).write_text(str(seconds))

    gpu = gpus.chosen(launch.hardware.name)
    # A user's environment may get another TensorRT in the same folder.
    libraries = [(path, path.stat().st_mtime_ns) for path in launch.libraries]
    surroundings = launch.image, libraries, gpu and (gpu.name, gpu.architecture, gpu.driver), launcher.settings.tf32
    key = hashes, measurement.workload.record.hashes, measurement.job, surroundings
    entry = cached("engines", key, f"engines of {row.cell} for {row.workload}", build)
    measurement.job, row.uncached_load_seconds = job(entry), float((entry / FIRST_LOAD).read_text())
