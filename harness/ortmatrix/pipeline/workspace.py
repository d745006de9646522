"""What a command holds while it starts workers and containers, and gives back however it ends."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ortmatrix.launch.launcher import Launcher
from ortmatrix.records import Settings
from ortmatrix.system import machine
from ortmatrix.system.quota import remove_cgroups_of
from ortmatrix.system.scratch import USED_CONTAINERS, census, scratch_folder


@contextmanager
def workspace(settings: Settings) -> Iterator[Launcher]:
    machine.require_linux()
    clear_leftovers()
    with scratch_folder() as scratch:
        try:
            with closing(Launcher(scratch, settings)) as launcher:
                yield launcher
        finally:
            remove_cgroups_of(scratch)
            _remove_containers(scratch)


def clear_leftovers() -> None:
    """A command that was killed leaves its scratch folder, and perhaps a cgroup, or a container that is compiling."""
    for scratch in census()[1]:
        if remove_cgroups_of(scratch) & _remove_containers(scratch):
            shutil.rmtree(scratch, ignore_errors=True)


def _remove_containers(scratch: Path) -> bool:
    """False where the engine does not answer. A later command then tries again."""
    marker = scratch / USED_CONTAINERS
    if marker.exists():
        from ortmatrix.system import engine

        if engine.remove_containers_of(scratch):
            marker.unlink(missing_ok=True)
    return not marker.exists()
