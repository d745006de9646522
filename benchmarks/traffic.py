"""Latency at a rate, and a loss of capacity beside the neighbour, each held against MLPerf's LoadGen."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import INFERENCE, ROOT, Targets, ortmatrix
from neighbour import neighbour
from ortmatrix.binaries.obtain import obtain
from truths import slowed_wheel, write_chain

BATCH = 640  # a step of about 5 ms
LOADS, REPEATS, SECONDS = [(1, 0.3), (1, 0.7), (2, 0.6)], 3, 8  # callers, and the share of their capacity
RUNS, BUDGET, LOSS = 10, 30, 0.1


def loadgen(binary: object, files: tuple[Path, Path], *arguments: object) -> dict[str, float]:
    python = obtain(str(binary), "3.11", ["mlcommons-loadgen"]).python
    command = [python, ROOT / "benchmarks" / "loadgen_server.py", *files, *arguments]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output(list(map(str, command)), cwd=files[0].parent, env=environment)
    return json.loads(printed.splitlines()[-1])


def compare(files: tuple[Path, Path], *arguments: object):
    return ortmatrix("compare", *arguments, "--model", files[0], "--inputs", files[1], "--json", cwd=files[0].parent)


def capacity(files: tuple[Path, Path], callers: int) -> float:
    return compare(files, INFERENCE, f"--set=callers={callers}").json["results"][0]["traffic"]["requests_per_second"]


def latency(files: tuple[Path, Path], targets: Targets) -> None:
    for callers, load in LOADS:
        rate, ours, theirs = round(load * capacity(files, callers)), [], []
        settings = f"--set=callers={callers}", f"--set=rate={rate}", "--full-budget", "--budget", 2 * SECONDS
        for _ in range(REPEATS):
            ours.append(compare(files, INFERENCE, *settings).json["results"][0]["latency"])
            theirs.append(loadgen(INFERENCE, files, callers, SECONDS, rate))
        for name in ("p50", "p99"):
            own, (low, middle, high) = median(each[name] for each in ours), sorted(each[name] / 1e9 for each in theirs)
            figure = f"{own * 1e3:.1f} ms; LoadGen {middle * 1e3:.1f} ({low * 1e3:.1f} to {high * 1e3:.1f})"
            agrees = abs(own - middle) <= max(0.15 * middle, high - low)
            targets.judge(f"{callers} callers, {rate}/s, {name}: {figure}", "within 15%, or its spread", agrees)


def lost_capacity(files: tuple[Path, Path], targets: Targets) -> None:
    folder, percent = files[0].parent, 100 * (1 / (1 - LOSS) - 1)
    base, equal = (slowed_wheel(INFERENCE, 0, folder / note, note) for note in ("base", "equal"))
    slowed = slowed_wheel(INFERENCE, percent, folder)
    compare(files, base, equal, slowed, "--budget", 0.1)  # which installs them
    rate = 0.6 * capacity(files, 2)  # about what the neighbour leaves, which sets the length of LoadGen's test
    with neighbour():
        for other, count, name in (slowed, RUNS, "10% less capacity"), (equal, 2 * RUNS, "equal binaries"):
            runs = [compare(files, base, other, "--set=callers=2", "--budget", BUDGET - 4) for _ in range(count)]
            verdicts, seconds = [each.json["results"][1]["verdict"] for each in runs], [each.seconds for each in runs]
            found = sum(each == "slower" or (each == "faster" and other is equal) for each in verdicts)
            figure = (
                f"{name}: {found} alarms in {count}, in a median of {median(seconds):.0f} s, at most {max(seconds):.0f}"
            )
            met = found >= 0.9 * count and max(seconds) <= BUDGET if other is slowed else found <= count / 20
            targets.judge(figure, "9 in 10 within 30 s" if other is slowed else "1 in 20", met)
        # Each of its runs is one side of a pair. It has no verdict, so half the loss is taken as an alarm.
        order = [base, equal, base, slowed] * RUNS
        rates = [loadgen(each, files, 2, BUDGET / 2 / 1.1, rate, "offline")["rate"] for each in order]
    ratios = [[rates[at + 1] / rates[at] for at in range(first, len(rates), 4)] for first in range(3)]
    found, alarms = (
        sum(each < 1 - LOSS / 2 for each in ratios[2]),
        sum(abs(each - 1) > LOSS / 2 for each in ratios[0] + ratios[1]),
    )
    print(f"       LoadGen's Offline scenario: the loss in {found} of {RUNS}, and {alarms} alarms in {2 * RUNS}")


def main() -> None:
    targets, parts = Targets(), {"latency": latency, "capacity": lost_capacity}
    with tempfile.TemporaryDirectory() as temporary:
        files = write_chain(Path(temporary), batch=BATCH)
        for name in sys.argv[1:] or parts:
            parts[name](files, targets)
    targets.exit()


if __name__ == "__main__":
    main()
