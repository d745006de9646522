"""How often a soak of 30 s finds a small leak, and how often a healthy binary on changing shapes raises an alarm."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from common import INFERENCE, Targets, ortmatrix
from truths import ageing_wheel, write_attention

RUNS, SECONDS = 10, 30
# Each healthy run has other shapes. Some have two callers, whose largest requests meet by chance, or no arena.
HEALTHY = [("--set=callers=2",), ("--set=arena=off",), (), ()]


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(2) as pool:
        folder = Path(temporary)
        model, leaky = write_attention(folder), ageing_wheel(INFERENCE, folder, "kept.append(bytearray(1000))")

        def soak(binary: object, number: int, *more: str) -> dict:
            shapes = "--shape=batch=1", f"--shape=length=5..{600 + 70 * number}"
            options = "--model", model, *shapes, *more, "--soak", SECONDS, "--budget", 0.1, "--json"
            return ortmatrix("compare", binary, *options, cwd=folder).json["results"][0]["soak"]

        leaks = list(pool.map(lambda number: soak(leaky, 2 * number), range(RUNS)))
        healthy = list(pool.map(lambda number: soak(INFERENCE, number, *HEALTHY[number % 4]), range(2 * RUNS)))
    found, growth = sum(each["memory"] == "leaks" for each in leaks), median(each["growth"] for each in leaks)
    targets.judge(f"1 KB a request: found in {found} of {RUNS}, as {growth / 1e6:.2f} KB", "9 in 10", found >= 9)
    alarms = sum(
        each["memory"] == "leaks" or (each["time_ratio"] > 1.1 and each["time_interval"][0] > 1) for each in healthy
    )
    unsettled = sum(each["memory"] == "not settled" for each in healthy)
    targets.judge(f"healthy: {alarms} alarms in {2 * RUNS}, and {unsettled} not settled", "1 in 20", alarms <= 1)
    targets.exit()


if __name__ == "__main__":
    main()
