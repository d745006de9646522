"""Starts a worker under qemu-user."""

import platform
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ortmatrix.binaries.archives import unpacked
from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.binaries.environments import conda_prefix
from ortmatrix.errors import Skipped
from ortmatrix.launch.launcher import Launch
from ortmatrix.system.tools import run_tool
from ortmatrix.targets.drivers import PYTHON
from ortmatrix.targets.platforms import MACHINES, NEWEST_SYSROOT, wheel_tags
from ortmatrix.targets.releases import NEEDS_NUMPY_1, within
from ortmatrix.targets.systems import Processor

OLDEST_QEMU = (7, 2)  # an earlier one has no AVX, and would show every x86 processor as an old one
STEP_SECONDS = 600  # an emulated step takes hundreds of times as long
CURE = "Install qemu-user 7.2 or later."


def emulated(launch: Launch, binary: Binary, version: str | None, processor: Processor, scratch: Path) -> Launch:
    python, *arguments = launch.command
    environment, launch = {"QEMU_CPU": processor.qemu}, replace(launch, forks=False, compile_seconds=STEP_SECONDS)
    if launch.image and binary.is_foreign:  # its Python is emulated as it is
        return replace(launch, environment=launch.environment | environment)
    if launch.image:
        from ortmatrix.compiling.images import emulator_image

        command = [f"qemu-{processor.machine}", str(binary.python or "/usr/bin/python3"), *arguments]
        launch = replace(launch, image=emulator_image(launch.image, scratch))
    elif processor.machine == platform.machine():
        command = [_qemu(processor.machine), python, *arguments]
    else:
        qemu, system = _qemu(processor.machine), _system_for(binary, processor.machine)
        sysroot = system / f"{processor.machine}-conda-linux-gnu" / "sysroot"
        command = [qemu, "-L", str(sysroot), str(system / "bin" / "python3"), *arguments]
        module = binary.module if launch.hello["driver"] == PYTHON.name else None
        site = module and _site_for(module, _python_of(binary), version, processor.machine, scratch)
        launch = replace(launch, hello=launch.hello | {"site": site}, libraries=[*launch.libraries, system / "lib"])
    return replace(launch, command=command, environment=launch.environment | environment)


def _qemu(machine: str) -> str:
    if not (qemu := shutil.which(f"qemu-{machine}") or shutil.which(f"qemu-{machine}-static")):
        raise Skipped(f"qemu-{machine} is not installed", CURE)
    found = re.search(r"version (\d+)\.(\d+)", run_tool([qemu, "--version"], "run qemu"))
    if found and (int(found[1]), int(found[2])) < OLDEST_QEMU:
        raise Skipped(f"qemu-{machine} has {found[0]}", CURE)
    return qemu


def _python_of(binary: Binary) -> str:
    made_for = re.search(r"cpython-3(\d+)", binary.module.name) if binary.module else None
    return f"3.{made_for[1] if made_for else 11}"


def _system_for(binary: Binary, machine: str) -> Path:
    """That processor's C and C++ libraries, and the Python that the binary needs."""
    own = MACHINES[machine].conda
    packages = [f"sysroot_{own}={NEWEST_SYSROOT}", "libstdcxx", f"python={_python_of(binary)}"]
    return conda_prefix(packages, f"Python for {machine}", own, NEWEST_SYSROOT)


def _site_for(module: Path, python: str, version: str | None, machine: str, scratch: Path) -> Path:
    """A folder with the binary's package, and with NumPy."""
    numpy = "numpy<2" if within(version, NEEDS_NUMPY_1) else "numpy"
    beside = unpacked(*download_wheel(numpy, python, wheel_tags(NEWEST_SYSROOT, machine)))
    site = Path(tempfile.mkdtemp(dir=scratch))
    for package in (module.parents[1], *beside.glob("numpy*")):
        (site / package.name).symlink_to(package)
    return site
