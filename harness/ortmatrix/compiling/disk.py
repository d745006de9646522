"""Says that the disk is too small before gigabytes are downloaded."""

import shutil
from contextlib import suppress

from ortmatrix.errors import Skipped
from ortmatrix.system import engine


def require_room(gigabytes: int, image: str) -> None:
    with engine.talking("say where it keeps images"):
        folder = engine.client().info()["DockerRootDir"]
    with suppress(OSError):  # the engine keeps them inside a virtual machine
        free = shutil.disk_usage(folder).free / 1e9
        if free < gigabytes:
            cause = f"{image} needs about {gigabytes} GB in {folder}, which has {free:.0f} GB free"
            raise Skipped(cause, "Free some space (`docker system prune`), or move Docker's data-root.")
