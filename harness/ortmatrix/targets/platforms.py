"""The processors that a build can be for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    machine: str  # as Python and the GNU tools name it
    debian: str
    converter: str  # its name in upstream's converter to the .ort format
    conda: str


PLATFORMS = {
    "linux-x86_64": Target("x86_64", "amd64", "amd64", "linux-64"),
    "linux-aarch64": Target("aarch64", "arm64", "arm", "linux-aarch64"),
}
MACHINES = {each.machine: each for each in PLATFORMS.values()}

GLIBCS = ("2.28", "2.34")  # that conda-forge has to build against, and that ORT compiles with


def old_system_packages(machine: str, glibc: str) -> list[str]:
    """conda-forge's C++ library is itself built for an old glibc, and is that of Debian's g++."""
    own = MACHINES[machine].conda
    return [f"sysroot_{own}={glibc}", f"libstdcxx-devel_{own}=14", f"libgcc-devel_{own}=14", "python=3.11"]
