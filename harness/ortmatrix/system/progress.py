"""How stages say what they are doing. Only the command line decides how that is shown."""

import logging

LOGGER = logging.getLogger("ortmatrix")


def say(message: str) -> None:
    LOGGER.info("%s", message)


def warn(message: str) -> None:
    LOGGER.warning("%s", message)


def tick(message: str) -> None:
    """A line that the next one replaces."""
    LOGGER.info("%s", message, extra={"transient": True})
