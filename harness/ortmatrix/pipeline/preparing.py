"""Makes a plan's workloads ready. Most can be before any binary is installed, so that bad input is refused at once."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ortmatrix.errors import InputError, StatusError
from ortmatrix.launch.launcher import Launcher, default_driver, prepare_launch
from ortmatrix.measure.inspected import Inspected
from ortmatrix.plan.plan import Plan
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.signature import Input
from ortmatrix.workloads.workload import Workload, needs_a_binary, prepare_workload

Describe = Callable[[Path], list[Input]]


def prepare_workloads(plan: Plan, ready: dict[str, Workload], describe: Describe | None = None) -> dict[str, Workload]:
    """Adds to those that are ready. Models that are compared get the first one's inputs, and so they wait for it."""
    ready = dict(ready)
    for first, *others in plan.workload_groups:
        for spec in (first, *others):
            waits = (spec is not first and first.name not in ready) or (not describe and needs_a_binary(spec))
            if spec.name not in ready and not waits:
                with suppress(StatusError):  # no binary works, which the cells already say
                    ready[spec.name] = prepare_workload(spec, describe, ready.get(first.name))
    return ready


def signature(cells: dict[str, Inspected], launcher: Launcher, model: Path) -> list[Input]:
    refusal = None
    for binary in (cell.binary for cell in cells.values() if cell.binary):
        try:
            with launcher.worker(prepare_launch(binary, default_driver(binary))) as worker:
                job = launcher.job(model=model, custom_ops=binary.custom_ops)
                return [Input(**each) for each in worker.ask(Requests.signature, job=job)["inputs"]]
        except StatusError as problem:
            refusal = problem
    if refusal:
        raise InputError(f"no binary can read the .ort model: {refusal}", "Convert it again from its .onnx file.")
    raise StatusError("no binary")
