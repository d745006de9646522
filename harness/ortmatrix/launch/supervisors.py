"""The harness's links to the supervisors that start its workers: one on this machine, and one in each image."""

import os
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from ortmatrix.errors import CutOff, Failed, PrerequisiteError, Skipped
from ortmatrix.launch.channel import Channel, Message
from ortmatrix.system.cache import cache_folder, cache_root
from ortmatrix.system.gpus import VULKAN_VARIABLES
from ortmatrix.system.quota import PERIOD_MICROSECONDS, make_cgroup, quota_microseconds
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
# Of this machine's folders, a container has its own of the first, and needs only a little of them.
NOT_LENT = ("boot", "dev", "etc", "lost+found", "proc", "run", "sbin", "sys", "var")
ALSO_LENT = ("/etc/ld.so.cache", "/etc/alternatives", "/var/home")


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


def on_this_machine(scratch: Path, cgroup: Path | None = None) -> SupervisorLink:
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

        if cgroup:  # it starts no worker before it is asked to
            (cgroup / "cgroup.procs").write_text(str(process.pid))
        return clean_up

    return SupervisorLink(scratch, start, "the process that supervises the workers was killed")


def within_quota(scratch: Path, hardware: str, cpus: float) -> SupervisorLink:
    """In a cgroup or, where this user may make none, in a container that sees this machine's own programs."""
    with suppress(OSError):
        return on_this_machine(scratch, make_cgroup(cpus, scratch))
    cause = f"a quota of cpus={cpus:g} needs a cgroup, which cannot be made here"
    elsewhere = f"leave cpus out and start ortmatrix with `systemd-run --user --scope -p CPUQuota={cpus:.0%}`"
    if hardware != "cpu":
        raise Skipped(cause, f"Use a docker:// binary, or {elsewhere}.")
    from ortmatrix.system import engine

    try:
        image = engine.empty_image()
    except PrerequisiteError as error:
        raise Skipped(f"{cause}, or a container, and {error.cause}", f"{error.cure} Or {elsewhere}.") from error
    folders = [path for path in Path("/").iterdir() if path.name not in NOT_LENT and path.is_dir()]
    lent = [*folders, *filter(Path.exists, map(Path, ALSO_LENT))]
    return in_image(scratch, image, hardware, sys.executable, cpus, lent, HOST_VARIABLES)


def in_image(
    scratch: Path,
    image: str,
    hardware: str,
    python: str,
    cpus: float | None,
    lent: Sequence[Path] = (),
    variables: Sequence[str] = GPU_VARIABLES,
) -> SupervisorLink:
    from ortmatrix.system import engine

    quota = {"cpu_period": PERIOD_MICROSECONDS, "cpu_quota": quota_microseconds(cpus)} if cpus else {}

    def start(address: str) -> Callable[[], None]:
        container = engine.start_container(
            image,
            [python, "-I", "-S", SUPERVISOR, address],
            scratch,
            # The same paths inside as outside, so that requests need no translation.
            read_only={path: path for path in (*lent, cache_root(), WORKER_FOLDER)},
            writable={path: path for path in (scratch, *([cache_folder(GPU_CODE)] if hardware != "cpu" else []))},
            working_dir=str(scratch),
            environment=allowed_environment(variables) | CONTAINER_ENVIRONMENT,
            auto_remove=True,
            **engine.gpu_access(hardware) | quota,
        )
        return lambda: engine.remove_container(container)

    return SupervisorLink(scratch, start, f"the worker's container stopped. {engine.STOPPED_CURE}")
