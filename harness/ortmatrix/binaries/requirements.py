"""What a binary asks of the machine that runs it."""

from packaging.version import Version

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.native import native_facts
from ortmatrix.records import Platform


def platform_of(binary: Binary) -> Platform:
    main, *providers = (native_facts(path).platform for path in (binary.main, *binary.provider_libraries.values()))
    versions = [each.glibc for each in (main, *providers) if each.glibc]
    return main.model_copy(update={"glibc": max(versions, key=Version, default=None)})


def gpu_architectures(binary: Binary) -> list[str] | None:
    """Empty for a binary without device code; None where it cannot be read."""
    found = [native_facts(path).gpu_architectures for path in (binary.main, *binary.provider_libraries.values())]
    return None if None in found else list(dict.fromkeys(name for names in found for name in names or []))
