"""Looks at the outputs of timed steps, outside the clock."""

from __future__ import annotations

import json
import time
import zlib
from typing import Any, Callable

from .messages import Feed, Timed
from .values import Values, write_values

SHARE = 0.5  # of the steps' own time: the most that looking may take, where outputs are large
FIRST_CREDIT = 50_000_000  # nanoseconds
JUDGING = 500_000  # about what the harness takes for unusual outputs, as all are whose last bits jitter


def digest(value: Any) -> int:
    return zlib.crc32(json.dumps(value, default=zlib.crc32).encode())


class Watch:
    def __init__(self, read: Callable[[Any], Values], digests: dict[str, int], path: str) -> None:
        """`read` gives the outputs from what a step returned. Unusual ones are left at `path`, numbered."""
        self.read, self.digests, self.path = read, digests, path
        self.credit, self.watched = float(FIRST_CREDIT), False
        self.unusual: list[int | None] = []

    def look(
        self, result: Any, taken: int, feed: Feed | None = None, read: Callable[[Any], Values] | None = None
    ) -> None:
        """`read` is that of the session that gave the result, where there are several."""
        self.credit += taken * SHARE
        digests = feed.get("digests") if feed else self.digests
        if digests and self.credit > 0:
            started, outputs = time.thread_time_ns(), (read or self.read)(result)
            self.watched = True
            if any(digest(outputs[name]) != known for name, known in digests.items()):
                write_values(f"{self.path}{len(self.unusual)}", outputs)
                self.unusual.append(feed["number"] if feed else None)
                self.credit -= JUDGING
            self.credit -= time.thread_time_ns() - started

    def end_turn(self) -> Timed:
        seen: Timed = {"watched": self.watched, "unusual": self.unusual}
        self.watched, self.unusual = False, []
        return seen
