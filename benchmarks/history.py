"""What a year of nightly runs costs to render, and whether its planted steps are found. All of it is synthetic.

Usage: python benchmarks/history.py [FOLDER]. With a folder, the runs and sites are kept there.
"""

import re
import resource
import sys
import tempfile
import time
from pathlib import Path

from common import Targets, Timed, ortmatrix
from ortmatrix import read_results
from synthetic_runs import Night

NOTEBOOK, YEAR, DECADE = 100, 365, 3650
SLOWED, SLOWED_ON, SLOWED_BY = "training-cpu@1.22.0", 200, 1.05
SLOWED_ROWS = 6  # three workloads in two modes
NEW_RUNNER_ON, NEW_RUNNER_FACTOR = 100, 1.3


def night(number: int) -> Night:
    runner = {"runner": "slower synthetic CPU", "runner_factor": NEW_RUNNER_FACTOR} if number >= NEW_RUNNER_ON else {}
    return Night(number, slower={SLOWED: SLOWED_BY} if number >= SLOWED_ON else {}, **runner)


def render(folder: Path, nights: int) -> tuple[Timed, float, Path]:
    """The command's cost, the CPU seconds that it used, and the site."""
    results, site = folder / "results", folder / f"site-{nights}"
    for each in map(night, range(nights)):
        if not (results / each.id).exists():
            each.write(results)
    before = _cpu_seconds()
    timed = ortmatrix("report", "--results", results, "--out", site, "--run", night(nights - 1).id, cwd=folder)
    return timed, _cpu_seconds() - before, site


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def judge_steps(targets: Targets, site: Path) -> None:
    """By what the regressions page shows, improvements included."""
    page = (site / "dashboard" / "regressions.html").read_text()
    steps = re.findall(r'<tr data-cell="([^"]*)".*?run (\S+), after', page, re.S)
    planted = steps.count((SLOWED, night(SLOWED_ON).id))
    targets.judge(f"the 5% step is on its night in {planted} lines", f"all {SLOWED_ROWS}", planted == SLOWED_ROWS)
    targets.judge(f"{len(steps) - planted} other steps, with a change of runner", "none", len(steps) == planted)


def judge_reading(folder: Path, targets: Targets) -> None:
    for number in range(NOTEBOOK):
        night(number).write(folder / "notebook")
    for reading in ("first", "second"):
        started = time.monotonic()
        lines, seconds = len(read_results(folder / "notebook")), time.monotonic() - started
        targets.judge(f"the {reading} read_results gives {lines} lines in {seconds:.1f} s", "2 s", seconds <= 2)


def main(folder: Path) -> None:
    targets = Targets()
    year, year_cpu, site = render(folder, YEAR)
    first_page = (site / "index.html").stat().st_size
    targets.judge(f"a year renders in {year.seconds:.0f} s ({year_cpu:.0f} s of CPU)", "60 s", year.seconds <= 60)
    targets.judge(f"and {year.peak_bytes / 1e6:.0f} MB", "1 GB", year.peak_bytes <= 1e9)
    targets.judge(f"the first page is {first_page / 1e6:.2f} MB", "under 2 MB", first_page < 2e6)
    judge_steps(targets, site)
    judge_reading(folder, targets)
    decade, decade_cpu, site = render(folder, DECADE)
    for what, ours, theirs in (("CPU time", decade_cpu, year_cpu), ("memory", decade.peak_bytes, year.peak_bytes)):
        targets.judge(f"ten times the runs take {ours / theirs:.1f} times the {what}", "12", ours <= 12 * theirs)
    print(f"ten years: {decade.seconds:.0f} s ({decade_cpu:.0f} s of CPU) and {decade.peak_bytes / 1e6:.0f} MB")
    judge_steps(targets, site)
    targets.exit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
