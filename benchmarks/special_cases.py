"""What is lost without each special case of the method? Each is taken out of a copy, which takes turns with this one.

docs/benchmarks.md has the figures.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from calibration import SCENARIOS, Bench, known_slowdown
from common import INFERENCE, Targets
from methods import Method, edited_method
from steps import BUSY, quota
from truths import SESSION, WORSE, altered_wheel, write_chain


def disturbed(change: str, truth: str, within: Callable[[], AbstractContextManager[None]], bench: Bench) -> None:
    model, inputs = write_chain(bench.folder)
    other = altered_wheel(INFERENCE, bench.folder, {SESSION: change})
    with within():
        measured = bench.in_turns("compare", INFERENCE, other, "--model", model, "--inputs", inputs, quiet=True)
    print(f"  the truth: {truth}")
    for method, runs in zip(bench.methods, measured, strict=True):
        ratio, step = (median(each.rows[0][name] for each in runs) for name in ("time_ratio", "seconds_per_step"))
        print(f"  {method.name}: a ratio of {ratio:.3f}, and a step of {step * 1e3:.2f} ms")


class Case(NamedTuple):
    edit: tuple[str, str, str]  # a file, and what takes the case out of it
    measure: Callable[[Bench], None]
    runs: int


CASES = {
    "long-steps": Case(
        ("measure/timing/turns.py", "LONG_STEP_SECONDS = ", "LONG_STEP_SECONDS = math.inf * "),
        partial(known_slowdown, SCENARIOS["long-steps"]),
        10,
    ),
    "forking": Case(
        ("measure/timing/starts.py", "self.usable = all(", "self.usable = False and all("),
        partial(known_slowdown, SCENARIOS["three-percent"]),
        10,
    ),
    "stalls": Case(
        ("stats/ratios.py", "self.mean if stalls else self.best", "self.best"),
        partial(disturbed, WORSE["tail"], "one step in 25 takes three times as long, so 1.08", nullcontext),
        3,
    ),
    "own-threads": Case(
        ("stats/samples.py", "OWN_WAITS_SHARE = ", "OWN_WAITS_SHARE = math.inf * "),
        partial(disturbed, BUSY, "a thread of its own takes half of its core, so 2", nullcontext),
        3,
    ),
    "quota": Case(
        ("stats/samples.py", "process.cpu_quota", "0"),
        partial(disturbed, "", "0.4 of a core, so 2.5 times the step that it takes without", partial(quota, 0.4)),
        1,
    ),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        for name in sys.argv[1:] or CASES:
            print(name, flush=True)
            case, folder = CASES[name], Path(temporary, name)
            methods = [Method("with"), edited_method("without", folder, *case.edit)]
            case.measure(Bench(folder, folder / "results", methods, case.runs, Targets()))


if __name__ == "__main__":
    main()
