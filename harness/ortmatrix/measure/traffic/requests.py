"""Has a worker serve one window of requests."""

import shutil
from pathlib import Path

from ortmatrix.launch.worker import Worker
from ortmatrix.measure.answers import steadiness
from ortmatrix.measure.measurement import Measurement
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import file_digest
from ortmatrix.system.shipped import WORKER_FOLDER
from ortmatrix.system.tools import run_tool
from ortmatrix.targets.drivers import C
from ortmatrix.worker.messages import Served, Window
from ortmatrix.worker.serve import Requests

# A window's examples are read before it begins, and count as the process's memory.
MOST_EXAMPLES, MOST_EXAMPLE_BYTES = 128, 4e6


def prepare_to_serve(measurement: Measurement) -> None:
    """A request comes from the host, and its answer goes back there."""
    measurement.job |= {"callers": measurement.row.callers, "fetch": not measurement.provider.is_ort_cpu}
    if measurement.row.driver == C.name and has_compiler():
        measurement.job["native_loop"] = _native_loop()


def has_compiler() -> bool:
    return bool(shutil.which("cc"))


def _native_loop() -> Path:
    source = WORKER_FOLDER / "native_loop.c"

    def compile_loop(folder: Path) -> None:
        run_tool(["cc", "-O2", "-shared", "-fPIC", "-o", "loop.so", source], "compile the C driver's loop", cwd=folder)

    return cached("tools", file_digest(source), "the C driver's loop", compile_loop) / "loop.so"


def examples_at_once(measurement: Measurement) -> int:
    if not (feeder := measurement.feeder):
        return 1
    fitting = int(MOST_EXAMPLE_BYTES / max(feeder.examples.mean_bytes, 1))
    return min(max(fitting, 2), MOST_EXAMPLES, len(feeder.examples))


def serve(measurement: Measurement, worker: Worker, window: Window, places: range) -> Served:
    """Its requests go through the examples at the first of these places."""
    window = window | {"feeds": measurement.scenario.feeds(measurement, places[: examples_at_once(measurement)])}
    worker.send(Requests.window, window=window)
    requests = window["requests"] + window["lead"] + measurement.row.callers
    expected = requests * (measurement.step_seconds + 1 / window.get("rate", float("inf")))
    served: Served = worker.receive(worker.timeout + 10 * expected)
    steadiness.check_turn(measurement, worker, served)
    return served
