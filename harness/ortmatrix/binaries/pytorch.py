"""PyTorch, and a training wheel with ORTModule's C++ extensions compiled against it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.environments import conda_prefix, site_packages
from ortmatrix.binaries.obtain import obtain
from ortmatrix.errors import Skipped
from ortmatrix.system.cache import cached
from ortmatrix.system.progress import say
from ortmatrix.system.tools import run_tool
from ortmatrix.targets import companions

INSTALLER = "onnxruntime.training.ortmodule.torch_cpp_extensions.install"


@dataclass(frozen=True)
class TorchEnvironment:
    python: Path  # has PyTorch
    site: Path  # has the wheel, what it requires, and its extensions


def torch_environment(binary: Binary) -> TorchEnvironment:
    assert binary.python and binary.package
    version = site_packages(binary.python).parent.name.removeprefix("python")
    python = conda_prefix([f"python={version}", *companions.TORCH_PACKAGES], "PyTorch") / "bin" / "python"

    def compile_extensions(folder: Path) -> None:
        if not shutil.which("g++"):
            raise Skipped("ORTModule compiles C++ extensions for PyTorch, and g++ is not installed", "Install g++.")
        installed = obtain(str(binary.package), version, companions.ORTMODULE_REQUIREMENTS)
        assert installed.python
        # A copy, because the installer writes into the package.
        site = shutil.copytree(site_packages(installed.python), folder / "site")
        say("Compiling ORTModule's PyTorch extensions. This takes a few minutes, once")
        settings = {"PYTHONPATH": str(site), "PYTHONNOUSERSITE": "1", "ORT_DISABLE_TELEMETRY": "1"}
        compiler = {"CC": "gcc", "CXX": "g++", "CFLAGS": "-g0", "CXXFLAGS": "-g0"}
        doing, cure = "compile ORTModule's extensions", "They need a g++ that knows C++17."
        run_tool([python, "-m", INSTALLER], doing, cure, settings | compiler, cwd=folder)
        shutil.rmtree(site / "onnxruntime/training/ortmodule/torch_cpp_extensions/build")

    key = binary.sha256, companions.TORCH_PACKAGES, companions.ORTMODULE_REQUIREMENTS
    folder = cached("ortmodule", key, f"ORTModule's extensions for {binary.package.name}", compile_extensions)
    return TorchEnvironment(python, folder / "site")
