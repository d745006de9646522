"""The processors that a build can be for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    machine: str  # as Python and the GNU tools name it
    debian: str
    converter: str  # its name in upstream's converter to the .ort format


PLATFORMS = {"linux-x86_64": Target("x86_64", "amd64", "amd64"), "linux-aarch64": Target("aarch64", "arm64", "arm")}
MACHINES = {each.machine: each for each in PLATFORMS.values()}
