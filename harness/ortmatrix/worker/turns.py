"""One turn of steps: on the same inputs again and again, or each on an example of its own."""

from __future__ import annotations

import functools
from typing import Any, Callable

from .messages import Feed, Timed
from .timing import time_with_waits
from .watching import Watch


def repeat(session: Any, watch: Watch | None, warm_up: int, samples: int, steps_per_sample: int, singles: int) -> Timed:
    step, look = session.step, watch.look if watch else None
    if warm_up:
        time_with_waits(step, warm_up, steps_per_sample, look)
    timed = time_with_waits(step, samples, steps_per_sample, look)
    alone = time_with_waits(step, singles, 1, look) if singles else timed._replace(times=[])
    return {
        "times": timed.times,
        "waited": sum(timed.waits),
        "own_waits": timed.own_waits,
        "cpu": timed.cpu,
        "single_steps": alone.times,
        "step_waits": alone.waits if singles or steps_per_sample == 1 else [],
    }


def go_through(
    session: Any, watch: Watch | None, warm_up: int, feeds: list[Feed], give: Callable[[Feed], None]
) -> Timed:
    """Reading an example is outside the clock. A decoder's step has two parts."""
    steps = []
    for feed in feeds:
        give(feed)
        look = functools.partial(watch.look, feed=feed) if watch else None
        *first, last = getattr(session, "parts", [session.step])
        steps.append([*(time_with_waits(part, 1, 1) for part in first), time_with_waits(last, 1, 1, look)])
    steps = steps[warm_up:]
    waits = [sum(part.waits[0] for part in step) for step in steps]
    return {
        "times": [sum(part.times[0] for part in step) for step in steps],
        "waited": sum(waits),
        "step_waits": waits,
        "own_waits": sum(part.own_waits for step in steps for part in step),
        "cpu": sum(part.cpu for step in steps for part in step),
        "first_tokens": [part.times[0] for step in steps for part in step[:-1]],
        "first_token_waits": [part.waits[0] for step in steps for part in step[:-1]],
    }
