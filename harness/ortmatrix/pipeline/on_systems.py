"""`--on` a system."""

import re
from dataclasses import replace

from packaging.version import Version

from ortmatrix.binaries.binary import RUNTIME_PACKAGE, Binary
from ortmatrix.binaries.system_fit import fit, newest_release
from ortmatrix.plan.plan import Plan
from ortmatrix.records import CellRecord
from ortmatrix.targets.platforms import SYSROOTS
from ortmatrix.targets.systems import SYSTEMS


def read_systems(record: CellRecord, binary: Binary, plan: Plan) -> None:
    assert record.platform
    named = re.match(RUNTIME_PACKAGE, binary.package.name if binary.package and binary.module else "")
    package = named[0].replace("_", "-") if named else "onnxruntime"
    for name, system in ((name, SYSTEMS[name]) for name in plan.runs_on if name in SYSTEMS and not record.reference):
        found = record.runs_on[name] = fit(binary, record.provider, system)
        if found.outcome != "fails" or not system.glibc or record.platform.os != "linux":
            continue
        if fit(replace(binary, custom_ops=(), plugins={}), record.provider, system).outcome != "fails":
            continue  # another ORT is no cure
        found.newest_release = newest_release(package, plan.python, system, record.platform.machine)
        if binary.build and record.provider == "cpu" and Version(system.glibc).minor >= SYSROOTS[0]:
            found.reason += f'. Build it with `glibc: "{system.glibc}"`'
        elif found.newest_release:
            found.reason += f". The newest {package} for it is {found.newest_release}"
