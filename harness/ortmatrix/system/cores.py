"""Keeps two runs on one machine off each other's cores."""

import socket
from contextlib import ExitStack


def claim_cores(candidates: list[int], count: int, stack: ExitStack) -> tuple[list[int], bool]:
    """The first cores that no other run holds, until the stack ends; and whether there were enough of those."""
    free: list[int] = []
    for core in candidates:
        if len(free) < count:
            # A name in the kernel, which is let go however the process ends.
            claim = stack.enter_context(socket.socket(socket.AF_UNIX))
            try:
                claim.bind(f"\0ortmatrix-core-{core}")
            except OSError:
                continue
            free.append(core)
    taken = [core for core in candidates if core not in free]
    return [*free, *taken][:count], len(free) >= min(count, len(candidates))
