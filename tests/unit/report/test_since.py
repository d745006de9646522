"""What changed since the last run."""

from dataclasses import replace

import pytest

from ortmatrix.report.survey import survey
from synthetic_runs import Night

OLD, NEW = "inference-cpu@1.21.0", "training-cpu@1.21.0"
FIRST = Night(0, cells=(OLD, NEW), workloads=("mlp",), modes=("inference",), reference=None)


@pytest.mark.parametrize(
    ("change", "alerts", "others"),
    [
        ({"runner_factor": 1.5}, [], ["No change in a binary, an output or a ratio"]),
        ({"slower": {NEW: 1.2}}, [f"The time of {NEW} on mlp inference went from"], [f"Another binary: {NEW}"]),
        ({"bigger": {NEW: 1.1}}, [f"The runtime of {NEW} went from 18.0 MB to 19.8 MB"], ["Another binary"]),
        ({"cells": (OLD,)}, [], [f"Not in this run: {NEW}"]),
        ({"cells": ("training-apis-cpu@1.21.0",)}, [], []),
        ({"workloads": ("cnn",)}, [], []),
    ],
)
def test_a_change_of_the_binary_is_told_and_one_of_the_machine_is_not(tmp_path, change, alerts, others):
    FIRST.write(tmp_path)
    replace(FIRST, number=1, **change).write(tmp_path)
    found, expected = survey(tmp_path).changes(), [*alerts, *others]
    assert [each.text[: len(start)] for each, start in zip(found, expected, strict=True)] == expected
    assert sum(each.is_alert for each in found) == len(alerts)
