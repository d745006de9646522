"""Finds a .NET SDK."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from ortmatrix.binaries.environments import conda_prefix
from ortmatrix.errors import Skipped, StatusError
from ortmatrix.system.tools import run_tool
from ortmatrix.targets import companions

DOTNET_ENVIRONMENT = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_EnableDiagnostics": "0",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",  # so that it needs no ICU
}


def dotnet_sdk() -> Path:
    """The folder that holds `dotnet`: the one on the PATH, else conda-forge's."""
    if found := shutil.which("dotnet"):
        with suppress(StatusError):
            listed = run_tool([found, "--list-sdks"], "list the .NET SDKs", env=DOTNET_ENVIRONMENT)
            if any(int(major) >= companions.DOTNET_MAJOR for major in re.findall(r"^(\d+)\.", listed, re.M)):
                return Path(found).resolve().parent
    try:
        return conda_prefix([f"dotnet-sdk={companions.DOTNET_MAJOR}"], "the .NET SDK") / "lib" / "dotnet"
    except StatusError as problem:
        cure = f"Put a .NET SDK ({companions.DOTNET_MAJOR} or later) on the PATH, or let micromamba reach conda-forge."
        raise Skipped(problem.cause, cure, problem.log) from problem
