"""Whether a system has what a binary, and all that loads with it, needs. Nothing is run."""

import functools
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from packaging.version import Version

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.native import native_facts
from ortmatrix.binaries.requirements import platform_of
from ortmatrix.binaries.size import ALWAYS_THERE, loaded_files
from ortmatrix.errors import StatusError
from ortmatrix.records import RunsOn
from ortmatrix.system.index import listing
from ortmatrix.targets.platforms import wheel_tags
from ortmatrix.targets.systems import OS_NAMES, REFUSES_EXECUTABLE_STACKS, System
from ortmatrix.units import listed

_OF_MUSL = re.compile(r"libc\.so|(libc\.|ld-)musl-.*")
_OF_GLIBC = re.compile(r"lib[cm]\.so\.6|ld-linux.*")


def fit(binary: Binary, provider: str, system: System) -> RunsOn:
    platform = platform_of(binary)
    if platform.os != system.os:
        return RunsOn(outcome="fails", how="read", reason=f"it is for {OS_NAMES[platform.os]}")
    loaded, others = _all_that_loads(binary, provider)
    if lacks := list(dict.fromkeys(_lacks(loaded, system, platform.machine))) or list(_refusal_by_pip(binary, system)):
        return RunsOn(outcome="fails", how="read", reason="; ".join(lacks[:3]))
    if bare := [path.name for path in loaded if ".dynamic" not in native_facts(path).sections]:
        reason = f"{listed(bare)} has no section headers, from which its needs are read"
        return RunsOn(outcome="unknown", how="read", reason=reason)
    policy = _policy(system, platform.machine)
    if policy is None:
        return RunsOn(outcome="unknown", how="read", reason=f"auditwheel has no policy for {platform.machine} there")
    if doubtful := [
        name for name in others if name not in policy["lib_whitelist"] and not ALWAYS_THERE.fullmatch(name)
    ]:
        reason = f"it needs {listed(doubtful, 4)}, which it does not bring and the system may lack"
        return RunsOn(outcome="unknown", how="read", reason=reason)
    has = (
        f"it needs glibc {platform.glibc}, of {system.glibc}" if platform.glibc else "it needs nothing that is missing"
    )
    more = [name for name in others if name not in policy["lib_whitelist"] and system.os == "linux"]
    return RunsOn(outcome="runs", how="read", reason=has + (f", once {listed(more, 4)} are installed" if more else ""))


def _is_libc(name: str) -> bool:
    return bool(_OF_GLIBC.fullmatch(name) or _OF_MUSL.fullmatch(name))


def _all_that_loads(binary: Binary, provider: str) -> tuple[list[Path], list[str]]:
    """Its own files, and the names of the other libraries. A bare library may have some beside it."""
    loaded = list(dict.fromkeys([*loaded_files(binary, provider), *filter(None, [binary.library]), *binary.custom_ops]))
    # Java loads its own way into the runtime first.
    loaded += [path for path in binary.files if path.match("*4j_jni.so") and path.parent == binary.main.parent]
    brought, others = {path.name: path for path in binary.files}, []
    for path in loaded:  # which grows
        for name in native_facts(path).needs:
            beside = path.with_name(Path(name).name)
            if found := brought.get(name) or (beside.is_file() and not ALWAYS_THERE.fullmatch(name) and beside):
                loaded += [found] if found not in loaded else []
            elif name not in others and not _is_libc(name):
                others.append(name)
    return loaded, others


def _lacks(loaded: list[Path], system: System, machine: str) -> Iterator[str]:
    policy, own = _policy(system, machine), {path.name for path in loaded}
    missing: dict[tuple[str, str], list[tuple[str, str, str]]] = {}
    for path, facts in zip(loaded, map(native_facts, loaded), strict=True):
        if system.os == "linux" and any(map((_OF_MUSL if system.glibc else _OF_GLIBC).fullmatch, facts.needs)):
            wanted, has = ("musl", "glibc") if system.glibc else ("glibc", "musl")
            yield f"it is linked against {wanted}, and the system has {has}"
        elif facts.page_bytes < system.page_bytes and "64" in machine:
            yield f"{path.name} is aligned to pages of {facts.page_bytes // 1024} KB, not {system.page_bytes // 1024}"
        elif facts.executable_stack and Version(system.glibc or "0") >= Version(REFUSES_EXECUTABLE_STACKS):
            yield f"{path.name} asks for an executable stack, which glibc {system.glibc} refuses"
        for library, names in facts.symbol_versions.items() if system.glibc and policy else ():
            for name in (name for name in names if library not in own and name not in system.also):
                family, _, version = name.partition("_")
                if policy and version not in policy["symbol_versions"][machine].get(family, [version]):
                    kind = family, library if family != "GLIBC" else ""
                    missing.setdefault(kind, []).append((version, library, path.name))
    newest: dict[tuple[str, str], list[str]] = {}
    for (family, _), versions in missing.items():
        version, library, file = max(versions, key=lambda each: [int(part) for part in re.findall(r"\d+", each[0])])
        newest.setdefault((library, file), []).append(f"{family}_{version}")
    for (library, file), names in newest.items():
        yield f"the system's {library} lacks {listed(names)}" + f", which {file} needs" * (file != loaded[0].name)


def _refusal_by_pip(binary: Binary, system: System) -> Iterator[str]:
    """A wheel's name may ask for more than its files need."""
    name = binary.package.name if binary.package and binary.package.suffix == ".whl" else ""
    asked = [int(each) for each in re.findall(r"manylinux_2_(\d+)", name)]
    if system.glibc and asked and min(asked) > Version(system.glibc).minor:
        yield f"pip installs this wheel only with glibc 2.{min(asked)}"


@functools.cache
def _policy(system: System, machine: str) -> dict[str, Any] | None:
    if not system.glibc:
        return {"lib_whitelist": []}
    policies = json.loads((files("auditwheel") / "policy" / "manylinux-policy.json").read_bytes())
    name = f"manylinux_{system.glibc.replace('.', '_')}"
    return next((each for each in policies if each["name"] == name and machine in each["symbol_versions"]), None)


def newest_release(package: str, python: str, system: System, machine: str) -> str | None:
    """By the tags of its wheels, which auditwheel has held against the same policies. None without an index too."""
    if not system.glibc:
        return None
    with suppress(StatusError):
        return listing(package, python, wheel_tags(system.glibc, machine)).versions[-1]
    return None
