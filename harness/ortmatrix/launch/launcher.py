"""Starts a worker for a binary, a driver and a provider."""

import itertools
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Unpack

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.cuda import cuda_library_folders
from ortmatrix.binaries.device_fit import compiles_first
from ortmatrix.errors import Skipped
from ortmatrix.launch.supervisors import GPU_CODE, SupervisorLink, in_image, on_this_machine, within_quota
from ortmatrix.launch.worker import Worker
from ortmatrix.records import Settings
from ortmatrix.system import gpus, machine
from ortmatrix.system.cache import cached, working_folder
from ortmatrix.system.shipped import WORKER_FOLDER
from ortmatrix.system.tools import run_tool
from ortmatrix.targets.drivers import PYTHON, C
from ortmatrix.targets.hardware import Hardware
from ortmatrix.targets.providers import CPU, PROVIDERS, Provider
from ortmatrix.targets.settings import (
    OPTIMIZATION_LEVELS,
    SettingValue,
    config_entries,
    inter_threads,
    provider_options,
    run_options,
)
from ortmatrix.worker.messages import Greeting, Hello, Job, ProviderJob
from ortmatrix.worker.serve import Requests

STARTUP_SECONDS = 60  # --timeout is for loads and steps, not for a cold import
COMPILE_SECONDS = 3600  # nor for compiling code for a GPU
MEMORY_SHARE = 0.8
ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's thread pool would compete with ORT's
}
HOOK_SOURCE = """
void *api_base;
void *RegisterCustomOps(void *options, void *base) { api_base = base; return 0; }
"""


@dataclass(frozen=True)
class Launch:
    """All that starting a worker needs. Making one may install things; using it does not."""

    command: list[str]
    hello: Hello
    image: str | None = None
    hardware: Hardware = CPU.hardware
    libraries: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    supervisors_python: str = "python3"  # in its image
    forks: bool = False  # whether its workers may be copies of one that has not loaded the runtime yet
    digests: Mapping[Path, str] = field(default_factory=dict)  # that the binary's files must keep
    compile_seconds: float = 0  # that its workers may need for code for the GPU, as they load or first step
    cpus: float | None = None  # their quota


def default_driver(binary: Binary) -> str:
    return PYTHON.name if binary.module else C.name


def worker_command(interpreter: str | Path, leave_untouched: bool = False) -> list[str]:
    byte_code = ["-X", "pycache_prefix=../pycache"] if leave_untouched else []  # in the scratch folder
    return [str(interpreter), "-I", "-X", "utf8", *byte_code, str(WORKER_FOLDER / "start.py")]


def prepare_launch(
    binary: Binary, driver: str, provider: Provider = CPU, python: str = "3.11", device: Mapping[str, str] | None = None
) -> Launch:
    """`device` is the environment that takes the worker to the provider's device."""
    borrows = driver == C.name and not binary.library
    # A library of custom operators may be a Python extension, made for the binary's Python.
    own_python = binary.python if driver == PYTHON.name or borrows or binary.custom_ops or binary.image else None
    if binary.is_foreign and not binary.image:
        raise Skipped("it was built for another processor", "Measure it on a machine of its own kind.")
    compiles = compiles_first(binary, provider)  # which refuses before any library is fetched
    on_old_glibc = binary.build and binary.build.glibc
    python_in_image = "old-python" if on_old_glibc else "emulated-python" if binary.is_foreign else "python3"
    beside = [binary.dependencies] if binary.dependencies else []
    hello: Hello = {"driver": driver, "site": binary.site, "runtime": binary.as_loaded(binary.library or binary.main)}
    return Launch(
        command=worker_command(
            own_python or (python_in_image if binary.image else sys.executable), bool(binary.installed)
        ),
        hello=hello | {"hook": _hook() if borrows else None, "plugin": binary.plugins.get(provider.name)},
        image=binary.image,
        hardware=provider.hardware,
        libraries=[] if binary.image else [*beside, *cuda_library_folders(binary, provider.name, python)],
        environment={**(device or {}), **_code_cache(binary, provider.hardware)},
        supervisors_python=str(binary.python or "python3"),
        forks=driver in (PYTHON.name, C.name) and provider.hardware is CPU.hardware and not binary.is_foreign,
        digests=binary.digests,
        compile_seconds=COMPILE_SECONDS if compiles else 0,
    )


def _code_cache(binary: Binary, hardware: Hardware) -> dict[str, str]:
    """Where a GPU's driver keeps what it compiles, so that only a binary's first worker waits for that."""
    return {
        name: str(working_folder(GPU_CODE, binary.sha256, f"GPU code of {binary.main.name}"))
        for name in hardware.code_cache_variables
    }


def _hook() -> Path:
    def compile_hook(folder: Path) -> None:
        if not shutil.which("cc"):
            cause = "this wheel has no libonnxruntime.so, and reaching the C API in its module takes a C compiler"
            raise Skipped(cause, "Install gcc or clang.")
        (folder / "hook.c").write_text(HOOK_SOURCE)
        run_tool(["cc", "-shared", "-fPIC", "-o", "hook.so", "hook.c"], "compile the C API hook", cwd=folder)

    return cached("tools", HOOK_SOURCE, "the hook into a wheel's C API", compile_hook) / "hook.so"


class Launcher:
    def __init__(self, scratch: Path, settings: Settings) -> None:
        self.scratch, self.settings = scratch, settings
        self.supervisors: dict[object, SupervisorLink] = {}
        self.numbers = itertools.count()

    def job(
        self, provider: Provider = CPU, /, settings: Mapping[str, SettingValue] | None = None, **more: Unpack[Job]
    ) -> Job:
        """A load request. It tells the worker all that the worker needs to know of the provider."""
        settings = settings or {}
        threads = int(settings.get("threads", 1))

        def how_to_start(each: Provider, chosen: Mapping[str, str]) -> ProviderJob:
            c_api = {"name": each.c_name, "function": each.c_function, "options": each.c_options}
            return {
                "provider": each.ort_name,
                "provider_options": {**each.started_with(threads), **chosen},
                "c_api": c_api,
            }

        job: Job = {
            "rest": how_to_start(PROVIDERS[provider.leaves_rest_to], {}) if provider.leaves_rest_to else None,
            "device_memory": asdict(provider.memory) if provider.memory else None,
            "threads": threads,
            "seed": self.settings.seed,
            "inter_threads": inter_threads(settings),
            "optimization": OPTIMIZATION_LEVELS[str(settings.get("optimization", "all"))],
            "parallel": settings.get("execution") == "parallel",
            "arena": settings.get("arena") != "off",
            "memory_pattern": settings.get("memory_pattern") != "off",
            "config": config_entries(settings),
            "run_options": run_options(settings),
            "sessions": int(settings.get("sessions", 1)),
        }
        return {**job, **how_to_start(provider, provider_options(settings)), **more}

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A temporary folder that workers can write to, in a container too."""
        folder = self.scratch / str(next(self.numbers))
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def supervisor(self, launch: Launch) -> SupervisorLink:
        """Workers with one quota share it, as only one of them runs at a time."""
        image, hardware, cpus = launch.image, launch.hardware.name, launch.cpus
        key = (image, cpus, hardware if image or cpus else "")
        if key not in self.supervisors or not self.supervisors[key].alive:
            self.supervisors[key] = (
                in_image(self.scratch, image, hardware, launch.supervisors_python, cpus)
                if image
                else within_quota(self.scratch, hardware, cpus)
                if cpus
                else on_this_machine(self.scratch)
            )
        return self.supervisors[key]

    @contextmanager
    def spawned(self, launch: Launch) -> Iterator[Worker]:
        """A worker that has been asked nothing yet."""
        # A GPU's driver maps far more than it uses.
        limit = self.settings.max_memory_bytes or int(machine.available_memory() * MEMORY_SHARE)
        with self.folder() as folder:
            environment = ENVIRONMENT | {"HOME": str(folder), "TMPDIR": str(folder)} | launch.environment
            environment |= gpus.environment(launch.hardware.name, bool(launch.image))
            if not self.settings.tf32:
                environment["NVIDIA_TF32_OVERRIDE"] = "0"
            start = {
                "command": launch.command,
                "env": environment,
                "libraries": launch.libraries,
                "max_memory": limit if launch.hardware is CPU.hardware else None,
            }
            supervisor, timeout = self.supervisor(launch), self.settings.timeout
            with Worker(supervisor, start, folder, timeout, launch.digests, launch.compile_seconds) as worker:
                yield worker

    @contextmanager
    def forked(self, original: Worker) -> Iterator[Worker]:
        with (
            self.folder() as folder,
            Worker(original.supervisor, original, folder, original.timeout, original.watch.digests) as worker,
        ):
            yield worker

    @contextmanager
    def starting(self, launch: Launch) -> Iterator[Worker]:
        """A worker that is still importing, so that several can at once. `greeting` waits for it."""
        with self.spawned(launch) as worker:
            worker.send(Requests.hello, **launch.hello)
            yield worker

    @staticmethod
    def greeting(worker: Worker) -> Greeting:
        greeting: Greeting = worker.receive(STARTUP_SECONDS)
        return greeting

    @contextmanager
    def worker(self, launch: Launch) -> Iterator[Worker]:
        with self.starting(launch) as worker:
            self.greeting(worker)
            yield worker

    def close(self) -> None:
        for supervisor in self.supervisors.values():
            supervisor.close()
