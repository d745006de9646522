"""What a user types for a binary or a plugin becomes a pip requirement, an absolute path, a URL or an image."""

import glob
import os
import re
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from ortmatrix.errors import InputError, StatusError
from ortmatrix.plan.matrix.sections import local_path
from ortmatrix.system.index import last_listing, published_versions
from ortmatrix.system.secrets import withhold
from ortmatrix.targets.releases import PACKAGES, RELEASES

FILE_ENDINGS = re.compile(r"\.(whl|so(\.\d+)*|tgz|tar(\.\w+)?|zip|nupkg|aar|deb)$", re.I)
# A version alone, or after a name as npm, conda, Docker and file names join the two.
_NAME_AND_VERSION = re.compile(r"(?:([a-z][a-z0-9_-]*?)\s*[-_@=: ]\s*)?(?:v?(\d+\.[\d.]*\d)|latest)", re.I)
_ORTS_NAME = re.compile(
    r"(onnxruntime|ort-nightly)(-(gpu|training(-cpu)?|openvino|webgpu|ep-webgpu|qnn|directml|rocm|migraphx|extensions))?"
)
DOCKER = "docker://"
_CURE = (
    "Give a pip requirement such as onnxruntime==1.19.2, a wheel, a library, a folder, an archive or docker://IMAGE."
)


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def is_requirement(located: str) -> bool:
    return "/" not in located


def locate_binary(typed: str, folder: Path) -> str:
    typed = withhold(re.sub(r"^[\w.-]+\s*@\s*(?=\w+://)", "", typed.strip()))  # pip's NAME @ URL
    if not typed:
        raise InputError("a binary's name is empty", "Check the variable that was meant to hold it.")
    if typed.lower().startswith(DOCKER):
        if not re.fullmatch(r"\w[\w./:@-]*", image := typed[len(DOCKER) :]):
            raise InputError(f"'{typed}' names no image", "Write it like docker://my-service:1.4.")
        return DOCKER + image
    if is_url(typed):
        if not re.search(r"#sha256=[0-9a-fA-F]{64}$", typed):
            raise InputError(f"{typed} has no checksum", "Add #sha256= and the file's 64 hexadecimal digits.")
        return typed
    path = local_path(typed.removeprefix("file://"), folder)
    if os.path.exists(path):
        return str(path)
    if matches := sorted(glob.glob(typed, root_dir=folder)) if "*" in typed else []:
        if matches[1:]:
            raise InputError(f"{typed} matches {len(matches)} files", f"Name one: {', '.join(matches[:20])}.")
        return str(local_path(matches[0], folder))
    if "/" in typed or "\\" in typed or FILE_ENDINGS.search(typed):
        raise InputError(f"the binary {typed} does not exist", "Check the path.")
    requirement = _requirement(typed)
    if (version := pinned_version(str(requirement))) and requirement.name in dict(PACKAGES.values()):
        check_release(version, "3.11")
    return str(requirement)


def _requirement(typed: str) -> Requirement:
    text, as_pip_has_it = typed, True
    if found := _NAME_AND_VERSION.fullmatch(typed):
        text, as_pip_has_it = (found[1] or "onnxruntime") + (f"=={found[2]}" if found[2] else ""), False
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise InputError(f"'{typed}' is neither a file nor a pip requirement", _CURE) from error
    requirement.name = canonicalize_name(requirement.name)
    if requirement.url or re.search(r"\d-\d", requirement.name):  # a version that pip would not take for one
        raise InputError(f"the version in '{typed}' is not understood", "Write it like onnxruntime==1.19.2.")
    if not _ORTS_NAME.fullmatch(requirement.name) and not (as_pip_has_it and requirement.specifier):
        cure = f"Check the path. If it is a package that holds ONNX Runtime, write {requirement.name}==VERSION."
        raise InputError(f"'{typed}' is neither a file nor one of ONNX Runtime's packages", cure)
    return requirement


def pinned_version(binary: str) -> str | None:
    """The one release that a requirement asks for."""
    found = re.fullmatch(r"[\w.-]+(?:\[.*])?===?v?(\d+\.[\d.]*\d)", binary)
    return found[1] if found else None


def check_release(version: str, python: str) -> None:
    """The index is asked only about a version that neither the table of releases nor its last answer has."""
    wanted, known = Version(version), [Version(release) for release in RELEASES]
    if wanted in known or wanted in map(Version, last_listing("onnxruntime", python).versions):
        return
    try:
        known += map(Version, published_versions("onnxruntime", python))
    except StatusError:
        if wanted > max(known):
            return  # it may be new, and without a network nobody can tell
    if wanted not in known:
        nearest = min(known, key=lambda other: abs(_position(other) - _position(wanted)))
        raise InputError(f"ONNX Runtime {version} does not exist", f"The nearest release is {nearest}.")


def _position(version: Version) -> int:
    return (version.major * 1000 + version.minor) * 1000 + version.micro
