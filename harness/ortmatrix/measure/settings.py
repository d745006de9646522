"""Whether a row's settings can take effect. ORT takes any config key in silence, so its binary is searched."""

import difflib
import functools
import re
from collections.abc import Sequence
from pathlib import Path

from ortmatrix.binaries.binary import holds_text
from ortmatrix.errors import Unsupported
from ortmatrix.measure.inspected import Inspected
from ortmatrix.plan.sweeps import RowSettings
from ortmatrix.records import Row
from ortmatrix.targets.drivers import DRIVERS, INFERENCE, MODES, C
from ortmatrix.targets.settings import (
    OF_REQUESTS,
    PROVIDER_PREFIX,
    SPINNING_KEYS,
    config_entries,
    provider_options,
    run_options,
)

NEARLY = 0.93  # session.save_model_format and session.load_model_format are 0.88 alike
_holds = functools.cache(holds_text)


def refuse_settings(row: Row, cell: Inspected, sweep: Sequence[RowSettings]) -> None:
    assert cell.binary
    provider, options = cell.provider(row.provider), provider_options(row.settings)
    if row.mode != INFERENCE.name and (of_requests := [name for name in row.settings if name in OF_REQUESTS]):
        raise Unsupported(f"the {row.mode} mode has no requests, and so does not take {of_requests[0]}")
    if run_options(row.settings) and MODES[row.mode].trains:
        raise Unsupported(f"the {row.mode} mode takes no run options")
    asked = [f"the setting {name}" for name in row.settings if name != "threads"]
    asked += ["custom operators"] if cell.binary.custom_ops else []
    if asked and not MODES[row.mode].takes_settings:
        raise Unsupported(f"the {row.mode} mode does not take {asked[0]}")
    if asked and not DRIVERS[row.driver].takes_settings:
        raise Unsupported(f"the {row.driver} driver does not take {asked[0]}", "Use --driver python or c.")
    if options and provider.is_ort_cpu:
        cause = f"the cpu provider has no options, such as {PROVIDER_PREFIX}{next(iter(options))}"
        raise Unsupported(cause, "Name the provider that it is for with --provider.")
    if options and row.driver == C.name and provider.c_function:
        raise Unsupported(f"the C driver starts {row.provider} without options", "Use --driver python.")
    if "spinning" in row.settings and not _holds(cell.binary.main, SPINNING_KEYS[0]):
        raise Unsupported("this release has no setting for spinning")
    # Values of a key that does nothing would be called alike.
    for key in (key for key in config_entries(row.settings) if len({dict(each).get(key) for each in sweep}) > 1):
        _refuse_misspelt(key, cell.binary.main)
    for key in run_options(row.settings):
        _refuse_misspelt(key, cell.binary.main)


@functools.cache
def _refuse_misspelt(key: str, file: Path) -> None:
    """That a key is not found proves little, as the compiler splits a few. That nearly the same one is, does."""
    if not _holds(file, key + "\0"):
        held = re.findall(re.escape(key.partition(".")[0]).encode() + rb"\.[\w.]+(?=\0)", file.read_bytes())
        for near in difflib.get_close_matches(key, [each.decode() for each in held], n=1, cutoff=NEARLY):
            raise Unsupported(f"this binary has no config key {key}", f"Did you mean {near}?")


def unheld_keys(row: Row, cell: Inspected) -> list[str]:
    """A warning for each key that none of the row's files spells out."""
    assert cell.binary
    files = [cell.binary.main, *filter(None, [cell.binary.provider_libraries.get(row.provider)])]
    keys = [*config_entries(row.settings), *provider_options(row.settings), *run_options(row.settings)]
    unheld = [key for key in keys if not any(_holds(file, key + "\0") for file in files)]
    return [f"this binary does not hold the key {key}, and may ignore it" for key in unheld]
