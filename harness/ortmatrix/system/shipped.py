"""Files from the repository's top level that an installed copy carries along."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
WORKER_FOLDER = PACKAGE / "worker"


def shipped(name: str) -> Path:
    installed = PACKAGE / "shipped" / name
    return installed if installed.exists() else PACKAGE.parents[1] / name
