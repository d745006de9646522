"""`ortmatrix doctor`: what this machine can build and run, and the cure for what it cannot."""

import os
import shutil
import sys
from collections.abc import Callable

from pydantic import BaseModel
from uv import find_uv_bin

from ortmatrix.errors import OrtmatrixError, PrerequisiteError
from ortmatrix.system import gpus, machine
from ortmatrix.system.cache import cache_folder
from ortmatrix.system.index import published_versions
from ortmatrix.system.tools import ToolError, run_tool

NEEDED_GIGABYTES = 5


class Check(BaseModel):
    name: str
    needed_for: str
    required: bool
    ok: bool
    detail: str


def _system() -> str:
    machine.require_linux()
    this = machine.this_machine()
    return f"{this.cpu}, {this.cores} cores, {this.memory_bytes / 1e9:.0f} GB"


def _cache() -> str:
    root = cache_folder("scratch").parent
    free = shutil.disk_usage(root).free / 1e9
    if not os.access(root, os.W_OK) or free < NEEDED_GIGABYTES:
        cause = f"{root} is read-only or has under {NEEDED_GIGABYTES} GB free"
        raise PrerequisiteError(cause, "Run `ortmatrix cache prune`, or set ORTMATRIX_CACHE.")
    return f"{root}, {free:.0f} GB free"


def _python() -> str:
    if sys.version_info[:2] == (3, 11):
        return "this one"
    try:
        return run_tool([find_uv_bin(), "python", "find", "--no-project", "3.11"], "find Python 3.11").strip()
    except ToolError:
        return "not installed; the first run fetches it"


def _index() -> str:
    return f"its newest onnxruntime is {published_versions('onnxruntime', '3.11')[-1]}"


def _docker() -> str:
    from ortmatrix.system import engine

    with engine.talking("give its version"):
        return f"engine {engine.client().version()['Version']}"


def _gpu(hardware: str, cure: str) -> str:
    gpu = gpus.chosen(hardware)
    if not gpu:
        raise PrerequisiteError("none found, so these cells get size and features but no times", cure)
    driver = f", driver {gpu.driver} for CUDA up to {gpu.cuda[0]}.{gpu.cuda[1]}" if gpu.driver else ""
    return f"{gpu.name} ({gpu.architecture}){driver}"


def _program(name: str, cure: str) -> str:
    if found := shutil.which(name):
        return found
    raise PrerequisiteError("not installed", cure)


CHECKS: list[tuple[str, str, bool, Callable[[], str]]] = [
    ("Linux", "measuring", True, _system),
    ("cache", "everything", True, _cache),
    ("Python 3.11", "published wheels", False, _python),
    ("package index", "wheels that are not cached", False, _index),
    ("Docker", "--build, and built cells", False, _docker),
    ("git", "building from git", False, lambda: _program("git", "Install git, or use `source: debian`.")),
    (
        "NVIDIA GPU",
        "timing cuda and tensorrt",
        False,
        lambda: _gpu("nvidia", "With one, install its driver: `nvidia-smi` must work."),
    ),
    (
        "NVIDIA container toolkit",
        "timing built cuda cells",
        False,
        lambda: _program("nvidia-ctk", "Install nvidia-container-toolkit."),
    ),
    (
        "AMD GPU",
        "timing rocm and migraphx",
        False,
        lambda: _gpu("amd", "With one, install amdgpu: /dev/kfd must exist."),
    ),
    ("C++ compiler", "ortmodule; --driver c on a training wheel", False, lambda: _program("c++", "Install g++.")),
    ("qemu-user", "--on a processor", False, lambda: _program("qemu-aarch64", "Install qemu-user.")),
    (
        "micromamba",
        "ortmodule; csharp without a .NET SDK; build.glibc; --on another kind of processor",
        False,
        lambda: _program("micromamba", "Install micromamba."),
    ),
]


def examine() -> list[Check]:
    checks = []
    for name, needed_for, required, probe in CHECKS:
        try:
            ok, detail = True, probe()
        except (OrtmatrixError, OSError) as error:
            ok, detail = False, str(error)
        checks.append(Check(name=name, needed_for=needed_for, required=required, ok=ok, detail=detail))
    return checks
