"""The platform on which a row ran, for a bug report."""

import platform
from contextlib import suppress

from ortmatrix.analysis.contents.sizes import cuda_of
from ortmatrix.analysis.names import software_label
from ortmatrix.analysis.result import Result
from ortmatrix.records import CellRecord
from ortmatrix.system import machine
from ortmatrix.targets.drivers import PYTHON

_APIS = {"python": "Python", "c": "C", "csharp": "C#"}


def platform_of(row: Result, cell: CellRecord, python: str) -> dict[str, str]:
    """Under the names that upstream's issue form has for them."""
    system, cuda = f"Linux {platform.release()}", cuda_of(cell)
    with suppress(OSError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    device = row.device and (software_label(row.device.name) if row.on_software else row.device.name)
    facts = {
        "Platform": platform.system(),
        "OS Version": f"{system}, in a container on it" if cell.build else system,
        "Architecture": platform.machine(),
        "Processor": machine.cpu_name(),
        "ONNX Runtime Installation": "Built from Source" if cell.build else "Released Package",
        "ONNX Runtime API": _APIS.get(row.driver),
        "Python": python if row.driver == PYTHON.name and not cell.build else None,  # an image has its own
        "Execution Provider": row.provider + (f" on {device}" if row.device and row.device.kind != "cpu" else ""),
        "Execution Provider Library Version": cuda and f"CUDA {cuda.cuda}",
    }
    return {name: value for name, value in facts.items() if value}
