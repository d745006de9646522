"""Are known changes in load time, memory and the tail found beside a bursty neighbour? What do sweeps cost?

It takes about 10 minutes. docs/benchmarks.md has the figures.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path

from common import INFERENCE, Targets, ortmatrix
from neighbour import neighbour
from truths import SESSION, WORSE, altered_wheel, write_chain

RUNS, EQUAL_RUNS = 10, 20
BALLAST = 3_000_000  # bytes: about 5% of the process


def find_changes(folder: Path, targets: Targets) -> None:
    model, inputs = write_chain(folder)
    options = ["--model", model, "--inputs", inputs, "--json"]
    changes = {name: code.replace("{bytes}", str(BALLAST)) for name, code in WORSE.items()} | {"equal": "# a copy\n"}
    # The baseline is a copy too: a copy is stored in another way than the wheel, and loads a few percent sooner.
    baseline = altered_wheel(INFERENCE, folder / "baseline", {SESSION: "# the baseline\n"})
    wheels = {name: altered_wheel(INFERENCE, folder / name, {SESSION: code}) for name, code in changes.items()}
    ortmatrix("compare", baseline, *wheels.values(), *options, "--budget", 0.1, cwd=folder)  # warms the cache
    order, rows = [*WORSE] * RUNS + ["equal"] * EQUAL_RUNS, defaultdict(list)
    random.Random(0).shuffle(order)
    with neighbour():
        for name in order:
            row = ortmatrix("compare", baseline, wheels[name], *options, cwd=folder).json["results"][1]
            rows[name].append(row)
            shown = (f"{metric} {each['ratio'] or 0:.2f} {each['verdict']}" for metric, each in row["metrics"].items())
            print(f"  {name}: step {row['verdict']}, {', '.join(shown)}", flush=True)
    for name in WORSE:
        found = sum(row["metrics"][name]["verdict"] == "worse" for row in rows[name])
        targets.judge(f"{name} called worse in {found} of {RUNS}", "9 in 10", found >= 0.9 * RUNS)
    verdicts = [{row["verdict"], *(each["verdict"] for each in row["metrics"].values())} for row in rows["equal"]]
    alarms = sum(bool(each - {"same", "inconclusive"}) for each in verdicts)
    targets.judge(f"equal binaries raised any alarm in {alarms} of {EQUAL_RUNS}", "1 in 20", alarms <= EQUAL_RUNS / 20)


def sweep_cost(folder: Path, targets: Targets) -> None:
    options = ["compare", INFERENCE, "--workload", "mlp", "--mode", "inference", "--json"]
    ortmatrix(*options, "--budget", 0.1, cwd=folder)
    four = ["--set", "arena=on,off", "--set", "memory_pattern=on,off"]
    more = ["--set", "optimization=all,extended,basic", "--set", "spinning=on,off"]
    runs = [ortmatrix(*options, *settings, cwd=folder) for settings in (four, four + more)]
    small, large = (each.seconds / len(each.json["results"]) for each in runs)
    figure = f"a row of 24 takes {large:.1f} s, {large / small:.2f} times a row of 4"
    targets.judge(figure, "1.2 times", large <= 1.2 * small)


def main() -> None:
    parts = {"changes": find_changes, "sweeps": sweep_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    targets = Targets()
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary), targets)
    targets.exit()


if __name__ == "__main__":
    main()
