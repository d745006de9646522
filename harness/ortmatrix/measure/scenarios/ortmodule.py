"""Mode ortmodule: the same PyTorch model and data, with ORTModule and without."""

from ortmatrix.binaries.pytorch import torch_environment
from ortmatrix.errors import Failed, Skipped, Unsupported
from ortmatrix.launch.launcher import Launch, worker_command
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.losses import LEARNING_RATE, Learning
from ortmatrix.measure.scenarios.scenario import Context
from ortmatrix.measure.timing.operators import read_profile
from ortmatrix.plan.matrix.sections import INTEROP_WORKLOAD
from ortmatrix.records import Row
from ortmatrix.system.progress import tick
from ortmatrix.worker.messages import Hello
from ortmatrix.worker.serve import Requests

WORKER_DRIVERS = {"python": "ortmodule", "pytorch": "pytorch"}
# Left to itself, ORTModule falls back to PyTorch with only a line in its log.
ENVIRONMENT = {"ORTMODULE_FALLBACK_POLICY": "FALLBACK_DISABLE"}
# The nodes through which ORT's graph calls PyTorch.
CALLS_BACK = {"aten_fallback": ("ATen",), "custom_autograd": ("PythonOp", "PythonOpGrad")}


class OrtModule(Learning):
    def refuse_build(self, row: Row, cell: Inspected) -> None:
        if not cell.has("gradient_builder"):
            raise Unsupported("this build has no gradient builder, and so no ORTModule")
        if row.driver not in WORKER_DRIVERS:
            raise Unsupported("ORTModule exists only in the Python package")
        if row.workload == INTEROP_WORKLOAD and not cell.has("torch_interop"):
            raise Unsupported("this build cannot call a custom autograd function: it has no torch interop")

    def refuse_row(self, row: Row, cell: Inspected) -> None:
        if cell.binary and cell.binary.installed:
            raise Skipped("ORTModule needs more installed than an environment may have", "Name a training wheel.")
        if cell.binary and cell.binary.image:
            cause = "a built cell runs in its image, which has no PyTorch"
            raise Skipped(cause, "Name a training wheel that runs on this machine, with `binary:`.")
        if row.provider != "cpu":
            raise Skipped("ortmatrix installs PyTorch for the CPU only", "Use --provider cpu.")

    def prepare(self, measurement: Measurement, context: Context) -> None:
        binary, workload = context.cells[measurement.row.cell].binary, context.workload
        assert binary
        installed = torch_environment(binary)
        hello = Hello(driver=WORKER_DRIVERS[measurement.row.driver], site=installed.site)
        measurement.launch = Launch(
            worker_command(installed.python), hello, environment=ENVIRONMENT, digests=binary.digests
        )
        measurement.job = context.job(
            measurement.row,
            model=workload.spec.name,
            inputs=workload.inputs,
            labels=workload.labels,
            learning_rate=LEARNING_RATE,
        )

    def prove(self, measurements: list[Measurement], context: Context) -> None:
        for measurement in (each for each in measurements if each.row.driver == "python"):
            tick(f"{measurement.row.workload}: finding what {measurement.row.cell} runs in its graph")
            with measurement.catching_errors():
                measurement.row.checks = evidence(
                    _kernels(measurement, context), measurement.row.workload == INTEROP_WORKLOAD
                )


def _kernels(measurement: Measurement, context: Context) -> dict[str, int]:
    """How many nodes of each type ORT's own profiler saw run in one step."""
    with context.launcher.worker(measurement.launch) as worker:
        worker.ask(Requests.load, job=measurement.job | {"profile": worker.folder / "profile"})
        worker.loss()
        worker.ask(Requests.close)
        return {op: each.nodes for op, each in read_profile(list(worker.folder.glob("profile*.json"))).items()}


def evidence(kernels: dict[str, int], must_call_back: bool) -> dict[str, str]:
    if not kernels:
        raise Failed("ORT's profiler saw no node run, so ORTModule fell back to PyTorch")
    checks = {"graph": f"ORT's profiler saw {sum(kernels.values())} nodes run, forward and backward"}
    for name, ops in CALLS_BACK.items():
        if all(op in kernels for op in ops):
            checks[name] = f"{' and '.join(f'{kernels[op]} {op}' for op in ops)} nodes ran in ORT's graph"
        elif must_call_back:
            raise Failed(f"the model needs {' and '.join(ops)} nodes, and ORT's profiler did not see them run")
    return checks


SCENARIO = OrtModule()
