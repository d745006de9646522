"""The GPUs that this process may use."""

import functools
import json
import os
import subprocess
import sys
from typing import Any

from ortmatrix.system import amd, nvidia
from ortmatrix.system.gpu import Activity, Gpu
from ortmatrix.system.shipped import WORKER_FOLDER

VULKAN_VARIABLES = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES")  # the old and the new way to name its drivers
VENDORS = {"nvidia": nvidia, "amd": amd}


@functools.cache
def find(hardware: str) -> list[Gpu]:
    return {"nvidia": nvidia.find, "amd": amd.find, "vulkan": _vulkan}[hardware]()


def names(hardware: str) -> list[str]:
    return [gpu.name for gpu in find(hardware)]


def chosen(hardware: str) -> Gpu | None:
    """The one GPU that a vendor's workers get, so that it is the one that is recorded."""
    return next(iter(find(hardware)), None) if hardware in VENDORS else None


def environment(hardware: str, in_container: bool) -> dict[str, str]:
    """Hides every other GPU from a worker."""
    gpu = chosen(hardware)
    return dict(VENDORS[hardware].environment(gpu, in_container)) if gpu else {}


def activity(hardware: str) -> Activity:
    gpu = chosen(hardware)
    return Activity(*VENDORS[hardware].activity(gpu)) if gpu else Activity([], [])


def _vulkan() -> list[Gpu]:
    return [Gpu(device["name"]) for device in vulkan_devices() if not device["software"]]


@functools.cache
def vulkan_devices(manifest: str | None = None) -> list[dict[str, Any]]:
    """Those of the installed drivers, or of the one with this manifest."""
    environment = os.environ | dict.fromkeys(VULKAN_VARIABLES if manifest else (), manifest or "")
    command = [sys.executable, "-I", "-S", str(WORKER_FOLDER / "vulkan.py")]
    try:
        printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30, env=environment)
    except subprocess.SubprocessError:  # there is no loader, or a driver is broken
        return []
    return list(json.loads(printed.stdout.splitlines()[-1]))
