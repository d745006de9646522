"""What is known of a GPU of any vendor."""

import os
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Gpu:
    name: str
    architecture: str = ""  # such as sm_80 or gfx90a
    device: str = ""  # what a container asks for: NVIDIA's UUID, or AMD's render node
    id: str = ""  # what its vendor's runtime knows it by: a UUID where it has one, else its number
    driver: str | None = None
    cuda: tuple[int, int] = (0, 0)  # the newest that the driver knows
    bus: str = ""

    @property
    def capability(self) -> int:
        """Of an NVIDIA GPU, such as 80."""
        return int(self.architecture.removeprefix("sm_"))


class Activity(NamedTuple):
    """At one moment. What the vendor's library cannot tell is left out."""

    processes: list[tuple[int, int | None]]  # the id of each that computes on it, and the bytes that it holds there
    throttled: list[str]  # by what


def selected(gpus: list[tuple[Gpu, list[str]]], variable: str) -> list[Gpu]:
    """Those that the variable lists, each by one of its names. As for the runtimes, a wrong entry ends the list."""
    if variable not in os.environ:
        return [gpu for gpu, _ in gpus]
    chosen = []
    for entry in (each.strip().lower() for each in os.environ[variable].split(",")):
        fits = str.startswith if entry.startswith(("gpu-", "mig-")) else str.__eq__  # a UUID may be cut short
        meant = [gpu for gpu, names in gpus if any(fits(name.lower(), entry) for name in names)]
        if len(meant) != 1:
            break
        chosen += meant
    return chosen
