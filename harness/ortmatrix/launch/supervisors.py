"""The harness's links to the supervisors that start its workers: one on this machine, and one in each image."""

import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from ortmatrix.errors import CutOff, Failed
from ortmatrix.launch.channel import Channel, Message
from ortmatrix.system.cache import cache_folder, cache_root
from ortmatrix.system.gpus import VULKAN_VARIABLES
from ortmatrix.system.shipped import WORKER_FOLDER

SUPERVISOR = str(WORKER_FOLDER / "supervisor.py")
PATIENCE_SECONDS = 60
GPU_CODE = "gpu-code"  # the part of the cache that GPU drivers write to

# Nothing else of the harness's environment reaches a binary under test: it may hold tokens.
GPU_VARIABLES = ("HSA_OVERRIDE_GFX_VERSION",)
HOST_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "TZ"),
    # For a provider without an entry. Any other's worker is given one GPU.
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    *GPU_VARIABLES,
    *VULKAN_VARIABLES,
)
# NVIDIA's images would refuse most drivers of an earlier minor CUDA. The binary's own needs have been checked.
CONTAINER_ENVIRONMENT = {"NVIDIA_DISABLE_REQUIRE": "1"}


class SupervisorLink:
    def __init__(self, scratch: Path, start: Callable[[str], Callable[[], None]], lost: str) -> None:
        """`start` takes a socket's name in the scratch folder, and gives back how to clean up."""
        name = f"{uuid.uuid4().hex[:8]}.sock"
        self.lost, self.alive = lost, True
        folder = os.open(scratch, os.O_RDONLY)
        with closing(socket.socket(socket.AF_UNIX)) as listener:
            try:
                listener.bind(f"/proc/self/fd/{folder}/{name}")  # a socket's path may have only 107 bytes
            finally:
                os.close(folder)
            listener.listen(1)
            listener.settimeout(PATIENCE_SECONDS)
            self.clean_up = start(name)
            try:
                self.channel = Channel(listener.accept()[0])
            except TimeoutError as error:
                self.clean_up()
                raise CutOff(lost) from error

    def ask(self, request: Message, descriptors: Sequence[int] = ()) -> Message:
        answered = False
        try:
            self.channel.send(request, descriptors)
            reply = self.channel.receive(PATIENCE_SECONDS)
            answered = True
        except OSError as error:
            raise CutOff(self.lost) from error
        finally:
            if not answered:  # a late reply would be taken for the next one
                self.close()
        if "error" in reply:
            raise Failed(f"could not {request['do']} the worker: {reply['error']}")
        return reply

    def close(self) -> None:
        if self.alive:
            self.alive = False
            self.channel.close()
            self.clean_up()


def allowed_environment(names: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def on_this_machine(scratch: Path) -> SupervisorLink:
    def start(address: str) -> Callable[[], None]:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", SUPERVISOR, address],
            cwd=scratch,
            env=allowed_environment(HOST_VARIABLES),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the harness, which then ends its workers in order
        )

        def clean_up() -> None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()

        return clean_up

    return SupervisorLink(scratch, start, "the process that supervises the workers was killed")


def in_image(scratch: Path, image: str, hardware: str, python: str) -> SupervisorLink:
    from ortmatrix.system import engine

    def start(address: str) -> Callable[[], None]:
        container = engine.start_container(
            image,
            [python, "-I", "-S", SUPERVISOR, address],
            scratch,
            # The same paths inside as outside, so that requests need no translation.
            read_only={path: path for path in (cache_root(), WORKER_FOLDER)},
            writable={path: path for path in (scratch, *([cache_folder(GPU_CODE)] if hardware != "cpu" else []))},
            working_dir=str(scratch),
            environment=allowed_environment(GPU_VARIABLES) | CONTAINER_ENVIRONMENT,
            auto_remove=True,
            **engine.gpu_access(hardware),
        )
        return lambda: engine.remove_container(container)

    return SupervisorLink(scratch, start, f"the worker's container stopped. {engine.STOPPED_CURE}")
