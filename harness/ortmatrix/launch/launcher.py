"""Starts a worker for a binary, a driver and a provider."""

import itertools
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ortmatrix import upstream
from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.cuda import cuda_library_folders
from ortmatrix.errors import Skipped
from ortmatrix.launch.channel import Message
from ortmatrix.launch.places import GPU_CODE, WORKER_FOLDER, Place, in_image, on_this_machine
from ortmatrix.launch.worker import Worker
from ortmatrix.records import Settings
from ortmatrix.system import machine
from ortmatrix.system.cache import cached
from ortmatrix.system.tools import run_tool

STARTUP_SECONDS = 60  # --timeout is for loads and steps, not for a cold import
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
    hello: Message
    image: str | None = None
    hardware: str = "cpu"
    libraries: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


def default_driver(binary: Binary) -> str:
    return "python" if binary.module else "c"


def worker_command(interpreter: str | Path) -> list[str]:
    return [str(interpreter), "-I", "-X", "utf8", str(WORKER_FOLDER / "start.py")]


def prepare_launch(binary: Binary, driver: str, provider: str = "cpu", python: str = "3.11") -> Launch:
    borrows = driver == "c" and not binary.library
    own_python = binary.python if driver == "python" or borrows else None
    runtime = binary.library or binary.module
    return Launch(
        command=worker_command("python3" if binary.image else own_python or sys.executable),
        hello={"driver": driver, "site": binary.site, "runtime": runtime, "hook": _hook() if borrows else None},
        image=binary.image,
        hardware=upstream.PROVIDERS[provider].hardware,
        libraries=cuda_library_folders(binary, python) if provider == "cuda" and not binary.image else [],
        environment=_gpu_code_cache(binary) if provider != "cpu" else {},
    )


def _gpu_code_cache(binary: Binary) -> dict[str, str]:
    """Where NVIDIA's driver and MIOpen keep what they compile, so that only a binary's first worker waits for it."""
    folder = str(cached(GPU_CODE, binary.sha256, f"GPU code of {binary.main.name}", lambda folder: None))
    places = dict.fromkeys(("CUDA_CACHE_PATH", "MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"), folder)
    return places | {"CUDA_CACHE_MAXSIZE": str(2**32)}  # the most that it allows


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
        self.places: dict[tuple[str | None, str], Place] = {}
        self.numbers = itertools.count()

    def job(self, provider: str = "cpu", **more: object) -> Message:
        """A load request with the settings that every binary gets alike."""
        facts = upstream.PROVIDERS[provider]
        settings = {"threads": self.settings.threads, "seed": self.settings.seed}
        return {"provider": facts.ort_name, "provider_options": facts.options, **settings, **more}

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A temporary folder that workers can write to, in a container too."""
        folder = self.scratch / str(next(self.numbers))
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def place(self, launch: Launch) -> Place:
        key = (launch.image, launch.hardware if launch.image else "")
        if key not in self.places or not self.places[key].alive:
            image = launch.image
            self.places[key] = (
                in_image(self.scratch, image, launch.hardware) if image else on_this_machine(self.scratch)
            )
        return self.places[key]

    @contextmanager
    def starting(self, launch: Launch) -> Iterator[Worker]:
        """A worker that is still importing, so that several can at once. `greeting` waits for it."""
        # A GPU's driver maps far more than it uses.
        limit = self.settings.max_memory_bytes or int(machine.available_memory() * MEMORY_SHARE)
        with self.folder() as folder:
            environment = ENVIRONMENT | {"HOME": str(folder), "TMPDIR": str(folder)} | launch.environment
            if not self.settings.tf32:
                environment["NVIDIA_TF32_OVERRIDE"] = "0"
            start = {
                "command": launch.command,
                "env": environment,
                "libraries": launch.libraries,
                "max_memory": limit if launch.hardware == "cpu" else None,
            }
            with Worker(self.place(launch), start, folder, self.settings.timeout) as worker:
                worker.send("hello", **launch.hello)
                yield worker

    @staticmethod
    def greeting(worker: Worker) -> Message:
        return worker.receive(STARTUP_SECONDS)

    @contextmanager
    def worker(self, launch: Launch) -> Iterator[Worker]:
        with self.starting(launch) as worker:
            self.greeting(worker)
            yield worker

    def close(self) -> None:
        for place in self.places.values():
            place.close()
