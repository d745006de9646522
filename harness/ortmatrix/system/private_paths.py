"""Results get published, so they do not say more of a path than they must."""

import os
import re
from pathlib import Path

from ortmatrix.system.cache import cache_root


def without_home(text: str) -> str:
    """For names and commands, which have to mean the same from any folder."""
    home = os.path.expanduser("~")
    return _renamed(_renamed(text, home, "~"), os.path.realpath(home), "~")


def without_private_paths(text: str) -> str:
    """For what is only read, such as a log."""
    text = _renamed(text, str(cache_root()), "$ORTMATRIX_CACHE")
    here = Path.cwd()
    if not Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(here):
        text = _renamed(text, str(here), ".")
    return without_home(text)


def _renamed(text: str, folder: str, name: str) -> str:
    folder = folder.rstrip("/")
    if not folder or folder not in text:
        return text
    # Not the end of a longer path. A compiler's -I may stand before it, and file://.
    starts = r"(?:(?<![\w.~+/-])|(?<=\s-[IL])|(?<=file://))"
    return re.sub(rf"{starts}{re.escape(folder)}(?![\w+-]|\.\w)", name, text)
