"""ONNX Runtime's releases, and the packages that upstream publishes of them."""

import functools
from typing import TypeVar

from packaging.specifiers import SpecifierSet
from packaging.version import Version

T = TypeVar("T")

REPOSITORY = "https://github.com/microsoft/onnxruntime.git"
DEFAULT_VERSION = "1.19.2"

# A version that is not listed is looked up in the package index.
_RELEASES = """
    1.10.0 1.11.0 1.11.1 1.12.0 1.12.1 1.13.1 1.14.0 1.14.1 1.15.0 1.15.1 1.16.0 1.16.1 1.16.2 1.16.3
    1.17.0 1.17.1 1.17.2 1.17.3 1.18.0 1.18.1 1.18.2 1.19.0 1.19.1 1.19.2 1.20.0 1.20.1 1.20.2 1.21.0 1.21.1
    1.22.0 1.22.1 1.22.2 1.23.0 1.23.1 1.23.2 1.24.1 1.24.2 1.24.3 1.24.4 1.25.0 1.25.1 1.26.0 1.27.0
    1.28.0 1.29.0 1.30.0 1.31.0 1.31.1 1.32.0
"""
RELEASES = _RELEASES.split()

PACKAGES = {
    ("inference", "cpu"): ("onnxruntime", "!=1.17.2,!=1.18.2,!=1.19.1,!=1.20.2,!=1.22.2"),
    ("inference", "cuda"): (
        "onnxruntime-gpu",
        "!=1.17.2,!=1.17.3,!=1.18.2,!=1.19.1,!=1.22.1,!=1.22.2,!=1.23.1,!=1.24.2,!=1.24.3",
    ),
    ("training", "cpu"): ("onnxruntime-training-cpu", ">=1.17.3,<=1.19.2,!=1.18.1,!=1.18.2,!=1.19.0"),
    ("training", "cuda"): (
        "onnxruntime-training",
        ">=1.15,<=1.19.2,!=1.16.1,!=1.17.0,!=1.17.2,!=1.17.3,!=1.18.1,!=1.18.2,!=1.19.0",
    ),
}
ALSO_HOLDS = {("inference", "tensorrt"): ("inference", "cuda")}  # what comes in the package of another
PLUGIN_VERSIONS = ">=1.23"
NEEDS_NUMPY_1 = "<1.19"


@functools.cache
def within(version: str | None, versions: str) -> bool:
    """Whether a version is in a range. An unknown one, such as a branch's, counts as the newest."""
    return Version(Version(version or RELEASES[-1]).base_version) in SpecifierSet(versions)


def same_release(stated: str | None, found: str) -> bool:
    return stated is not None and within(found, f"=={Version(stated).base_version}")


def by_version(table: dict[str, T], version: str | None) -> T | None:
    return next((value for versions, value in table.items() if within(version, versions)), None)


def published_package(flavor: str, provider: str) -> tuple[str | None, str]:
    """Its name and its versions."""
    return PACKAGES.get(ALSO_HOLDS.get((flavor, provider), (flavor, provider)), (None, ""))


def published_requirement(flavor: str, provider: str, version: str) -> str | None:
    package, versions = published_package(flavor, provider)
    return f"{package}=={version}" if package and within(version, versions) else None
