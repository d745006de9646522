"""Which ONNX Runtime a checkout uses. The pull request's workflow runs this on each side."""

import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ortmatrix.errors import InputError

PINNING_FILES = ["uv.lock", "poetry.lock", "requirements.txt", "requirements.in", "pyproject.toml", "setup.cfg"]
_RUNTIMES = re.compile(r"onnxruntime(-(gpu|training|training-cpu|openvino))?")


def runtime_of(checkout: Path, setting: str) -> str:
    """A BIN. The setting is a requirement, or a pattern for one binary or for one file that requires the runtime."""
    found = sorted(checkout.glob(setting))
    if not found and any(_runtimes([setting])):
        return setting
    if len(found) != 1:
        raise InputError(f"{checkout / setting} matches {len(found)} files", "RUNTIME must name one on each branch.")
    if found[0].suffix not in (".txt", ".in", ".cfg", ".toml", ".lock"):
        return f"./{found[0]}"
    pins = list(dict.fromkeys(_runtimes(_requirements(found[0]))))
    if len(pins) != 1:
        cause = f"requires both {' and '.join(pins)}" if pins else "does not require onnxruntime"
        raise InputError(f"{found[0]} {cause}", "RUNTIME must name a file that requires one, such as a lock file.")
    return pins[0]


def _requirements(path: Path) -> list[str]:
    text = path.read_text("utf-8-sig", errors="replace")
    if path.suffix not in (".toml", ".lock"):
        return [re.sub(r"\s(#|--|\\).*", "", line) for line in text.splitlines()]
    try:
        return _of_toml(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, KeyError) as error:
        raise InputError(f"{path} cannot be read: {error}", "Mend it.") from error


def _of_toml(document: dict[str, Any]) -> list[str]:
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {}).get("dependencies", {})
    locked = [f"{each['name']}=={each.get('version')}" for each in document.get("package", [])]
    # Poetry's own ranges, such as ^1.19, are no requirements. Its lock file says what they come to.
    exact = [f"{name}=={version}" for name, version in poetry.items()]
    needed = [*locked, *exact, *project.get("dependencies", [])]
    extras = [each for extra in project.get("optional-dependencies", {}).values() for each in extra]
    return needed if any(_runtimes(needed)) else extras


def _runtimes(requirements: list[str]) -> Iterator[str]:
    for text in requirements:
        with suppress(InvalidRequirement):
            found = Requirement(text)
            if _RUNTIMES.fullmatch(canonicalize_name(found.name)) and (not found.marker or found.marker.evaluate()):
                yield found.url or f"{found.name}{found.specifier}"


if __name__ == "__main__":
    try:
        print(runtime_of(Path(sys.argv[1]), sys.argv[2]))
    except InputError as refusal:
        sys.exit(str(refusal))
