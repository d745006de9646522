"""The systems and processors that `--on` knows. A new one is an entry here."""

from dataclasses import dataclass

OS_NAMES = {"linux": "Linux", "android": "Android", "windows": "Windows", "macos": "macOS"}
REFUSES_EXECUTABLE_STACKS = "2.41"  # the glibc from which no library may ask for one


@dataclass(frozen=True)
class System:
    """What it has of the C and C++ libraries is what auditwheel's policy for its glibc lists."""

    glibc: str | None = None  # a Linux without one has musl
    also: tuple[str, ...] = ()  # symbol versions that it has beyond what all systems with that glibc have
    os: str = "linux"
    page_bytes: int = 4096


@dataclass(frozen=True)
class Processor:
    machine: str
    qemu: str  # its name for `-cpu`


SYSTEMS = {
    "ubuntu-20.04": System("2.31"),
    "ubuntu-22.04": System("2.35"),
    "ubuntu-24.04": System("2.39"),
    "debian-11": System("2.31"),
    "debian-12": System("2.36"),
    "debian-13": System("2.41"),
    "rhel-7": System("2.17"),
    "rhel-8": System("2.28", ("GLIBCXX_3.4.25",)),
    "rhel-9": System("2.34"),
    "amazon-linux-2": System("2.26", ("GLIBCXX_3.4.23", "GLIBCXX_3.4.24", "CXXABI_1.3.11", "GCC_7.0.0")),
    "amazon-linux-2023": System("2.34"),
    "alpine": System(),
    "android-16k": System(os="android", page_bytes=16384),
}
PROCESSORS = {
    "nehalem": Processor("x86_64", "Nehalem"),  # SSE 4.2
    "sandybridge": Processor("x86_64", "SandyBridge"),  # AVX
    "haswell": Processor("x86_64", "Haswell"),  # AVX2, and no VNNI
    "raspberry-pi-4": Processor("aarch64", "cortex-a72"),
    "graviton-2": Processor("aarch64", "neoverse-n1"),
}
TARGETS = [*SYSTEMS, *PROCESSORS]
ALL = "all"
