"""How stages say what they are doing. Only the command line decides how that is shown."""

import logging
import time
from collections.abc import Iterator

LOGGER = logging.getLogger("ortmatrix")
BAR_WIDTH, BAR_SECONDS = 20, 0.1


def say(message: str) -> None:
    LOGGER.info("%s", message)


def warn(message: str) -> None:
    LOGGER.warning("%s", message)


def tick(message: str) -> None:
    """A line that the next one replaces."""
    LOGGER.info("%s", message, extra={"transient": True})


def counting(total: int, doing: str) -> Iterator[int]:
    """The numbers below `total`, with a progress bar."""
    shown = 0.0
    for number in range(total):
        if time.monotonic() - shown > BAR_SECONDS:
            tick(f"{doing} [{'#' * (BAR_WIDTH * number // total):<{BAR_WIDTH}}] {number:,} of {total:,}")
            shown = time.monotonic()
        yield number
