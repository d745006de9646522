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

SYSROOTS = (28, 34, 39)  # the versions of glibc 2 that conda-forge has to build against
NEWEST_SYSROOT = f"2.{SYSROOTS[-1]}"
SHIPPING_GLIBC = "2.28"
IMAGES_GLIBC = "image"  # in place of a version: whichever the image has


def wheel_tags(glibc: str, machine: str) -> tuple[str, ...]:
    """Of the wheels that pip installs there."""
    minors = range(int(glibc.partition(".")[2]), 16, -1)
    return *(f"manylinux_2_{each}_{machine}" for each in minors), f"manylinux2014_{machine}"


def sysroot_for(glibc: str) -> str:
    """The newest that is no newer."""
    return f"2.{max(each for each in SYSROOTS if each <= int(glibc.partition('.')[2]))}"


def old_system_packages(machine: str, glibc: str) -> list[str]:
    """conda-forge's C++ library is itself built for an old glibc, and is that of Debian's g++."""
    own = MACHINES[machine].conda
    return [f"sysroot_{own}={glibc}", f"libstdcxx-devel_{own}=14", f"libgcc-devel_{own}=14", "python=3.11"]
