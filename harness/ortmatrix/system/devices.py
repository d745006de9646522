"""The device that a provider's rows would run on here."""

import os
from dataclasses import dataclass, field

from ortmatrix.errors import Skipped
from ortmatrix.records import Device
from ortmatrix.system import gpus, machine
from ortmatrix.targets.hardware import CPU, Hardware, SoftwareDevice


@dataclass(frozen=True)
class ChosenDevice:
    device: Device | None  # None for a provider whose hardware is not known
    environment: dict[str, str] = field(default_factory=dict)  # takes a worker there


def choose_device(hardware: Hardware, allow_software: bool = False) -> ChosenDevice:
    """Raises Skipped where the machine has none."""
    if not hardware.needs:
        return ChosenDevice(Device(name=machine.cpu_name(), kind="cpu") if hardware is CPU else None)
    for gpu in gpus.find(hardware.name):
        return ChosenDevice(Device(name=gpu.name, kind="gpu", driver=gpu.driver), hardware.environment)
    if hardware.software and allow_software:
        return _software(hardware.software)
    cure = f"--software-gpu runs it on {hardware.software.name}, a software device." if hardware.software else ""
    raise Skipped(f"needs {hardware.needs}, and this machine has none", cure)


def has_hardware(hardware: Hardware) -> bool:
    return not hardware.needs or bool(gpus.find(hardware.name))


def _software(software: SoftwareDevice) -> ChosenDevice:
    for manifest in filter(os.path.exists, software.manifests):
        if gpus.vulkan_devices(manifest):
            environment = software.environment | dict.fromkeys(gpus.VULKAN_VARIABLES, manifest)
            return ChosenDevice(Device(name=software.name, kind="software"), environment)
    raise Skipped(f"{software.name} is not installed", software.cure)
