"""Compiles the C# worker with upstream's managed binding."""

import re
import shutil
from pathlib import Path

from packaging.version import Version

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.dotnet import DOTNET_ENVIRONMENT, dotnet_sdk
from ortmatrix.compiling.source import Tree, fetch_source
from ortmatrix.errors import Failed, PrerequisiteError, Skipped, StatusError, Unsupported
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.system.cache import cached
from ortmatrix.system.digests import file_digest, folder_digest
from ortmatrix.system.progress import say
from ortmatrix.system.shipped import WORKER_FOLDER
from ortmatrix.system.tools import ToolError, run_tool
from ortmatrix.targets import companions
from ortmatrix.targets.releases import REPOSITORY, within

PROGRAM = WORKER_FOLDER / "csharp"
BINDING = "csharp/src/Microsoft.ML.OnnxRuntime"


def csharp_worker(binary: Binary, version: str, source: Source | None, scratch: Path) -> tuple[list[str], str | None]:
    """The command that starts it, and the image in which to. `source` is the cell's own, where it has one."""
    if not within(version, companions.CSHARP_VERSIONS):
        raise Unsupported(f"the C# worker needs a library of version {companions.CSHARP_VERSIONS}")
    sdk = dotnet_sdk()
    program = str(_compile(sdk, _binding_tree(source, version, scratch), Version(version).minor))
    if not binary.image:
        return [str(sdk / "dotnet"), program], None
    from ortmatrix.compiling.images import DOTNET_IN_IMAGE, dotnet_image

    return [DOTNET_IN_IMAGE, program], dotnet_image(binary.image, sdk, scratch)


def _binding_tree(source: Source | None, version: str, scratch: Path) -> Tree:
    try:
        try:
            return fetch_source(source or Source("debian"), scratch)
        except PrerequisiteError:  # Debian's source is fetched in a container
            return fetch_source(Source("git", REPOSITORY, f"v{version}"), scratch)
    except StatusError as problem:
        raise Skipped(
            f"the C# binding is compiled from source: {problem.cause}", problem.cure, problem.log
        ) from problem


def _compile(sdk: Path, tree: Tree, api_level: int) -> Path:
    def make(folder: Path) -> None:
        say("Compiling the C# worker")
        project = shutil.copytree(PROGRAM, folder / "project")
        _copy_binding(tree.path / BINDING, project / "binding", api_level)
        command = [str(sdk / "dotnet"), "build", "-c", "Release", "-o", "../program", "--disable-build-servers"]
        home = {"DOTNET_CLI_HOME": str(project / ".home"), "DOTNET_ROOT": str(sdk)}
        try:
            run_tool(command, "compile the C# worker", env=DOTNET_ENVIRONMENT | home, cwd=project)
        except ToolError as error:
            first = re.search(r"error \w+: .*?(?= \[/|$)", error.log, re.M)
            cause = f"could not compile the C# worker: {first[0].strip()}" if first else error.cause
            raise Failed(cause, "Try the binding in `source: debian`.", error.log) from error
        shutil.rmtree(project)

    key = folder_digest(PROGRAM), file_digest(Path(__file__)), tree.digest, api_level, sorted(sdk.glob("sdk/*"))
    return cached("tools", key, "the C# worker", make) / "program" / "Worker.dll"


def _copy_binding(source: Path, target: Path, api_level: int) -> None:
    files = list(source.rglob("*.shared.cs"))
    if not files:
        raise Skipped(f"the source has no C# binding in {BINDING}", "Build from a whole source tree.")
    for file in files:
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(fit_to_library(file.read_bytes(), api_level))


def fit_to_library(code: bytes, api_level: int) -> bytes:
    """A binding that is newer than the library would ask for an API that it refuses, and read past its table."""
    asked = rb"(?<=const uint ORT_API_VERSION = )\d+"
    code = re.sub(asked, lambda level: b"%d" % min(int(level[0]), api_level), code)
    if api_level < companions.LORA_API_LEVEL:
        code = re.sub(rb"Marshal\.GetDelegateForFunctionPointer\s*\(\s*api_\.\w*Lora[^;]*", b"null", code)
    return code
