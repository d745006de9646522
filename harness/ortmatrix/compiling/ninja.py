"""Progress and time left, from the counts that ninja prints."""

import re
import time
from collections import deque

WINDOW = 150  # steps; the pace differs between parts of the tree, and between ccache's hits and misses


class NinjaProgress:
    def __init__(self) -> None:
        self.recent: deque[tuple[float, int]] = deque(maxlen=WINDOW)

    def read(self, line: str, now: float | None = None) -> str | None:
        count = re.match(r"\[(\d+)/(\d+)] ", line)
        if not count:
            return None
        done, total, now = int(count[1]), int(count[2]), time.monotonic() if now is None else now
        if self.recent and done < self.recent[-1][1]:
            self.recent.clear()  # another run of ninja has begun
        self.recent.append((now, done))
        since, before = self.recent[0]
        if done - before < 5:
            return f"step {done} of {total}"
        left = (total - done) * (now - since) / (done - before)
        return f"step {done} of {total}, about {f'{left / 60:.0f} min' if left > 90 else f'{left:.0f} s'} left"
