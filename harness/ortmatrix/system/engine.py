"""The Docker engine, through its SDK."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

import docker
import requests
import urllib3

from ortmatrix.errors import DISK_FULL_CURE, CutOff, Failed, PrerequisiteError, Skipped
from ortmatrix.system import amd, gpus
from ortmatrix.system.progress import say
from ortmatrix.system.scratch import USED_CONTAINERS

OWNER_LABEL = "ortmatrix.owner"
EMPTY_IMAGE = "ortmatrix-empty:1"
STOPPED_CURE = "Check that the Docker engine is running."
ENGINE_ERRORS = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


@functools.cache
def client() -> Any:
    try:
        # The default of 60 s is too short for importing or saving an image.
        connected = docker.from_env(timeout=3600)
    except ENGINE_ERRORS as error:
        denied = "Permission denied" in str(error)
        cure = "Join the `docker` group." if denied else "Install Docker and start it, or set DOCKER_HOST."
        raise PrerequisiteError(
            f"the Docker engine {'refuses this user' if denied else 'does not answer'}", cure
        ) from error
    return connected


@contextmanager
def talking(doing: str) -> Iterator[None]:
    """Turns the SDK's errors into ours."""
    try:
        yield
    except docker.errors.APIError as error:
        said = str(error.explanation or error)
        raise Failed(
            f"Docker could not {doing}: {said}", DISK_FULL_CURE if "no space" in said.lower() else ""
        ) from error
    except (*ENGINE_ERRORS, ConnectionError) as error:
        raise CutOff(f"the Docker engine stopped answering when asked to {doing}", STOPPED_CURE) from error


def find_image(name: str) -> Any:
    with talking(f"look for the image {name}"), suppress(docker.errors.ImageNotFound):
        return client().images.get(name)
    return None


def pull(name: str, cure: str = "Pull or load it yourself.") -> Any:
    say(f"Pulling {name}")
    with talking(f"pull {name}"):
        try:
            return client().images.pull(name)
        except docker.errors.APIError as error:
            raise Skipped(f"the image {name} could not be pulled: {error.explanation}", cure) from error


def empty_image() -> str:
    """For a container that brings all its files along."""
    if not find_image(EMPTY_IMAGE):
        with talking("make an empty image"):
            client().api.import_image_from_data(bytes(1024), *EMPTY_IMAGE.split(":"))  # a tar file with no member
    return EMPTY_IMAGE


def gpu_access(hardware: str) -> dict[str, Any]:
    """What a container needs to reach the chosen GPU, and no other: the engine stands outside a Slurm job."""
    devices = [gpu.device] if (gpu := gpus.chosen(hardware)) else []
    if hardware == "nvidia":
        if "podman" in str(client().version().get("Components", "")).lower():
            raise Skipped("Podman ignores requests for an NVIDIA GPU", "Use Docker with the NVIDIA Container Toolkit.")
        return {"device_requests": [docker.types.DeviceRequest(device_ids=devices, capabilities=[["gpu"]])]}
    if hardware == "amd":
        # By number: the image's own `video` and `render` groups have other numbers than the host's.
        nodes = [amd.COMPUTE, *map(Path, devices)]
        groups = sorted({str(path.stat().st_gid) for path in nodes if path.exists()} - {"0"})
        return {"devices": [f"{node}:{node}" for node in nodes], "group_add": ["video", *groups]}
    return {}


@functools.cache
def _has(protection: str) -> bool:
    return any(protection in option for option in client().info().get("SecurityOptions") or [])


def own_user() -> str:
    """Who to be in a container, so that its files belong to this user. Under a rootless engine that is root."""
    return "0:0" if _has("rootless") else f"{os.getuid()}:{os.getgid()}"


def start_container(
    image: str,
    command: Sequence[str],
    scratch: Path,
    read_only: Mapping[Path, PurePath | str],
    writable: Mapping[Path, PurePath | str],
    **options: Any,
) -> Any:
    """Without a network or privileges unless the options say otherwise. Mounts map host paths to the container's."""
    mounts = [
        docker.types.Mount(str(inside), str(outside), type="bind", read_only=locked)
        for paths, locked in ((read_only, True), (writable, False))
        for outside, inside in paths.items()
    ]
    (scratch / USED_CONTAINERS).touch()
    with talking(f"start a container from {image}"):
        # SELinux would deny it the mounts and the supervisor's socket, and relabelling would change the user's files.
        unlabelled = ["label=disable"] if mounts and _has("selinux") else []
        defaults = {
            "network_mode": "none",
            "user": own_user(),
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges", *unlabelled],
        }
        container = client().containers.create(
            image,
            entrypoint=list(command),  # a vendor's own entry point prints a banner and checks for a GPU
            mounts=mounts,
            labels={OWNER_LABEL: scratch.name},
            init=True,
            use_config_proxy=options.get("network_mode", "none") != "none",
            **defaults | options,
        )
        container.start()
    return container


def remove_container(container: Any) -> None:
    with suppress(*ENGINE_ERRORS):  # it has gone, or the engine has
        try:
            container.remove(force=True)
        except docker.errors.APIError:  # it is removing itself
            container.wait(condition="removed", timeout=30)


def remove_containers_of(scratch: Path) -> bool:
    """False where the engine could not be asked."""
    try:
        owned = {"label": f"{OWNER_LABEL}={scratch.name}"}
        for container in client().containers.list(all=True, filters=owned, ignore_removed=True):
            remove_container(container)
    except (PrerequisiteError, *ENGINE_ERRORS):
        return False
    return True


def follow(container: Any, doing: str) -> Iterator[str]:
    """The container's output, line by line, until it ends."""
    pending = b""
    with talking(doing):
        for chunk in container.logs(stream=True, follow=True):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines)
    yield from [pending.decode(errors="replace")] if pending else []


def exit_status(container: Any, doing: str) -> int:
    with talking(doing):
        return int(container.wait()["StatusCode"])
