"""Which binary a folder or an archive stands for. Where it holds several, the user has to choose."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ortmatrix.binaries.binary import RUNTIME_PACKAGE, libraries_in, with_providers
from ortmatrix.binaries.wheels import holds_library, other_platform
from ortmatrix.errors import InputError
from ortmatrix.system.digests import file_digest

MOST_LISTED = 20
_OTHER_LINUX = re.compile(r"(android|linux-musl)[\w-]*")  # as NuGet names a platform's folder


def the_runtime(files: list[Path], folder: Path, named: Path) -> Path | None:
    """The one library or wheel. One for another platform counts only where there is nothing else."""
    libraries = libraries_in(files)
    wheels = [path for path in files if re.fullmatch(rf"{RUNTIME_PACKAGE}-.*\.whl", path.name)]
    native = [path for path in libraries if not any(map(_OTHER_LINUX.fullmatch, path.relative_to(folder).parts))]
    fitting = [path for path in wheels if not other_platform(path)]
    if not native and not fitting:
        return next(iter([*libraries, *wheels]), None)
    choices = [*different_builds(native), *different_files(fitting)]
    if native and fitting and len(choices) == 2 and holds_library(choices[1], choices[0]):
        return choices[0]
    return only_one(choices, "builds of ONNX Runtime", folder, named)


def different_files(paths: list[Path]) -> list[Path]:
    return list({file_digest(path): path for path in reversed(paths)}.values())[::-1] if paths[1:] else paths


def different_builds(libraries: list[Path]) -> list[Path]:
    """A copy of a library is no other build, unless a provider beside it differs."""
    digests = {library: set(map(file_digest, with_providers(library))) for library in libraries}
    kept: list[Path] = []
    for library in sorted(libraries, key=lambda each: (-len(digests[each]), len(each.parts))):
        if not any(digests[library] <= digests[other] for other in kept):
            kept.append(library)
    return sorted(kept)


def only_one(choices: Sequence[Path], what: str, folder: Path, named: Path) -> Path:
    if choices[1:]:
        listed = ", ".join(os.path.relpath(path, folder) for path in choices[:MOST_LISTED])
        cause = f"{named} holds {len(choices)} {what}: {listed}{', ...' if choices[MOST_LISTED:] else ''}"
        raise InputError(cause, "Name one of them." if named.is_dir() else "Unpack it, and name one of them.")
    return choices[0]
