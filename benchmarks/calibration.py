"""Does ortmatrix find known slowdowns beside a bursty neighbour, and keep quiet about equal binaries?

All scenarios take about 40 minutes. docs/method.md has the figures.
"""

import argparse
import math
import random
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx

from common import INFERENCE, TRAINING, Targets, ortmatrix
from neighbour import neighbour
from ortmatrix.workloads.graphs import GraphWriter
from rivals import RIVALS, SETUP, python_with_rivals
from truths import slowed_wheel

BUDGET = 10


@dataclass(frozen=True)
class Scenario:
    trials: dict[float, int]  # how many runs for each true slowdown, in percent
    options: tuple[object, ...] = ()
    package: str = INFERENCE
    layers: int = 18
    batch: int = 128
    rivals: bool = False


SCENARIOS = {
    "main": Scenario({0: 20, 3: 10, 10: 3}, rivals=True),
    "one-percent": Scenario({1: 10}, ("--threshold", 0.5)),
    "two-threads": Scenario({0: 10, 3: 10}, ("--threads", 2), batch=192),
    "training": Scenario({0: 10, 3: 10}, ("--mode", "training"), TRAINING, layers=4),
    "long-steps": Scenario({0: 10, 3: 10}, layers=200, batch=2304),
}


@dataclass
class Trials:
    rows: list[tuple[float, dict[str, Any]]] = field(default_factory=list)
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add(self, tool: str, percent: float, ratio: float, seconds: float) -> None:
        self.errors[tool].append(ratio / (1 + percent / 100) - 1)
        self.seconds[tool].append(seconds)

    def rms(self, tool: str) -> float:
        return math.sqrt(np.mean(np.square(self.errors[tool])))


def write_model(scenario: Scenario, folder: Path) -> tuple[Path, Path]:
    """A chain of small matrix products."""
    graph, x, width = GraphWriter(), "x", 128
    for _ in range(scenario.layers):
        x = graph.op("Tanh", graph.dense(x, width, width))
    shape = (scenario.batch, width)
    onnx.save(graph.model({"x": shape}, {x: shape}), folder / "chain.onnx")
    np.savez(folder / "chain.npz", x=graph.random.standard_normal(shape).astype("float32"))
    return folder / "chain.onnx", folder / "chain.npz"


def run_trials(scenario: Scenario, folder: Path, results: Path) -> Trials:
    model, inputs = write_model(scenario, folder)
    # The baseline is wrapped like the others: the wrapper's own microsecond is no part of the truth.
    real = slowed_wheel(scenario.package, 0, folder / "baseline", note="the baseline")
    wheels = {percent: slowed_wheel(scenario.package, percent, folder) for percent in scenario.trials}
    options = ["--model", model, "--inputs", inputs, "--json", *scenario.options]
    ortmatrix("compare", real, *wheels.values(), *options, "--budget", 0.1, cwd=folder)  # warms the cache
    pythons = {wheel: python_with_rivals(wheel) for wheel in (real, *wheels.values()) if scenario.rivals}
    setup, trials = SETUP.format(model=str(model), inputs=str(inputs)), Trials()
    order = [percent for percent, count in scenario.trials.items() for _ in range(count)]
    random.Random(0).shuffle(order)
    options += ["--budget", BUDGET, "--results", results]
    with neighbour():
        for number, percent in enumerate(order):
            done = ortmatrix("compare", real, wheels[percent], *options, cwd=folder)
            row = done.json["results"][-1]
            trials.rows.append((percent, row))
            trials.add("ortmatrix", percent, row["time_ratio"], done.seconds)
            (low, high), sets = row["interval"], len(row["set_seconds"])
            print(f"  +{percent:g}%: {row['time_ratio']:.4f} ({low:.4f} to {high:.4f}), {sets} sets, {row['verdict']}")
            for tool, time_one in RIVALS.items() if scenario.rivals and number % 3 == 0 else ():
                started = time.monotonic()
                before, after = (time_one(pythons[wheel], setup, BUDGET / 2) for wheel in (real, wheels[percent]))
                trials.add(tool, percent, after / before, time.monotonic() - started)
    return trials


def judge(trials: Trials, targets: Targets) -> None:
    print(f"  a step takes {median(row['seconds_per_step'] for _, row in trials.rows) * 1e3:.2f} ms")
    for tool, errors in trials.errors.items():
        worst, seconds = max(map(abs, errors)), median(trials.seconds[tool])
        print(f"  {tool}: rms error {trials.rms(tool):.2%}, worst {worst:.2%}, {len(errors)} runs of {seconds:.1f} s")
    error = trials.rms("ortmatrix")
    allowed = max(0.005, trials.rms("pytest-benchmark") / 10 if "pytest-benchmark" in trials.errors else 0)
    targets.judge(f"rms error {error:.2%}", f"at most {allowed:.2%}", error <= allowed)
    for percent in sorted({percent for percent, _ in trials.rows}):
        verdicts = [row["verdict"] for truth, row in trials.rows if truth == percent]
        runs, slower = len(verdicts), verdicts.count("slower")
        if percent:
            targets.judge(f"+{percent:g}% called slower in {slower} of {runs}", "9 in 10", slower >= 0.9 * runs)
        else:
            false = slower + verdicts.count("faster")
            figure = f"false alarms in {false} of {runs}; called same in {verdicts.count('same')}"
            targets.judge(figure, "1 in 20", false <= runs / 20)
    covered = [row["interval"][0] <= 1 + percent / 100 <= row["interval"][1] for percent, row in trials.rows]
    targets.judge(f"the interval covers the truth in {sum(covered)} of {len(covered)}", "90%", np.mean(covered) >= 0.9)
    longest = max(trials.seconds["ortmatrix"])
    targets.judge(f"the longest command took {longest:.1f} s", f"{BUDGET + 4} s", longest <= BUDGET + 4)


def fifty_comparisons(folder: Path, results: Path, targets: Targets, runs: int = 3) -> None:
    """With no threshold, so that nothing but the intervals keeps equal binaries from a verdict."""
    model, inputs = write_model(SCENARIOS["main"], folder)
    options = ["--model", model, "--inputs", inputs, "--results", results, "--json", "--threshold", 0, "--budget", 1]
    with neighbour():
        summaries = [ortmatrix("compare", *[INFERENCE] * 51, *options, cwd=folder).json for _ in range(runs)]
    alarmed = sum(any(row["verdict"] in ("slower", "faster") for row in each["results"]) for each in summaries)
    targets.judge(f"{alarmed} of {runs} runs of 50 comparisons raised any alarm", "1 in 20", alarmed <= runs / 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}, fifty")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the raw samples here")
    arguments, targets = parser.parse_args(), Targets()
    for name in arguments.scenarios or [*SCENARIOS, "fifty"]:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            results = (arguments.keep or folder).absolute() / name
            if name == "fifty":
                fifty_comparisons(folder, results, targets)
            else:
                judge(run_trials(SCENARIOS[name], folder, results), targets)
    targets.exit()


if __name__ == "__main__":
    main()
