"""Does ortmatrix find known slowdowns beside a bursty neighbour, and how soon? Is it quiet about equal binaries?

The released method takes turns with this one. All parts take about 80 minutes. docs/benchmarks.md has the figures.
"""

import argparse
import math
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median

from common import INFERENCE, TRAINING, Targets, ortmatrix
from methods import Measured, Method, released_method
from neighbour import neighbour
from other_tools import SETUP, TOOLS, python_with_tools
from truths import BATCH, LAYERS, longer_wheel, slowed_wheel, write_chain

FINE = ("--threshold", 0.5)


@dataclass(frozen=True)
class Scenario:
    percent: float  # the true slowdown
    options: tuple[object, ...] = ()
    budget: float = 8
    found: float = 0.9  # the share of runs that must get the right verdict
    package: str = INFERENCE
    layers: int = LAYERS
    batch: int = BATCH
    real_work: bool = False  # in place of a wait
    quiet: bool = False
    most_error: float | None = None  # of the mean, in percent
    most_seconds: float | None = None


SCENARIOS = {
    "three-percent": Scenario(3, found=0.95, most_seconds=3),
    "one-percent": Scenario(1, FINE, 10, most_error=0.1),
    "one-more-layer": Scenario(1, FINE, 10, layers=100, batch=32, real_work=True, most_error=0.1),
    "equal": Scenario(0),
    "two-threads": Scenario(3, ("--threads", 2), batch=192),
    "training": Scenario(3, ("--mode", "training"), package=TRAINING, layers=4),
    "long-steps": Scenario(3, layers=200, batch=2304),
    "quiet": Scenario(0.3, ("--threshold", 0.15), 10, found=0, quiet=True),
}


@dataclass
class Bench:
    folder: Path
    results: Path
    methods: list[Method]  # this checkout's first
    runs: int
    targets: Targets

    def in_turns(self, *arguments: object, budget: float = 8, quiet: bool = False) -> list[list[Measured]]:
        """Each method's runs."""
        measured = defaultdict(list)
        for method in self.methods:
            method.measure(*arguments, "--budget", 0.1, results=self.folder / "warm-up")
        arguments = (*arguments, "--budget", budget)
        with nullcontext() if quiet else neighbour():
            for method in (each for _ in range(self.runs) for each in random.sample(self.methods, len(self.methods))):
                measured[method.name].append(method.measure(*arguments, results=self.results / method.name))
        return [measured[method.name] for method in self.methods]


def two_wheels(scenario: Scenario, folder: Path) -> list[Path]:
    """The baseline is altered like the other, since the alteration's own cost is no part of the truth."""
    if scenario.real_work:
        sizes = scenario.layers, scenario.batch
        return [longer_wheel(scenario.package, percent, folder, *sizes) for percent in (0, scenario.percent)]
    baseline = slowed_wheel(scenario.package, 0, folder / "baseline", note="the baseline")
    return [baseline, slowed_wheel(scenario.package, scenario.percent, folder)]


def known_slowdown(scenario: Scenario, bench: Bench) -> None:
    model, inputs = write_chain(bench.folder, scenario.layers, scenario.batch)
    wheels, truth, judge = two_wheels(scenario, bench.folder), 1 + scenario.percent / 100, bench.targets.judge
    arguments = ["compare", *wheels, "--model", model, "--inputs", inputs, *scenario.options]
    measured = bench.in_turns(*arguments, budget=scenario.budget, quiet=scenario.quiet)
    seconds = [median(each.measuring_seconds for each in runs) for runs in measured]
    for method, runs, taken in zip(bench.methods, measured, seconds, strict=True):
        rows = [each.rows[0] for each in runs]
        errors, verdicts = [row["time_ratio"] / truth - 1 for row in rows], Counter(row["verdict"] for row in rows)
        held = sum(row["interval"][0] <= truth <= row["interval"][1] for row in rows)
        print(
            f"  {method.name}: {dict(verdicts)} in a median of {taken:.1f} s; holds the truth in {held}; "
            f"mean error {mean(errors):+.2%}, rms {_rms(errors):.2%}; "
            f"steps of {rows[0]['seconds_per_step'] * 1e3:.2f} ms"
        )
        if method is not bench.methods[0]:
            continue
        right = "slower" if scenario.percent else "same"
        judge(f"{right} in {verdicts[right]}", f"{scenario.found:.0%}", verdicts[right] >= scenario.found * len(rows))
        judge(f"the interval holds the truth in {held}", "90%", held >= 0.9 * len(rows))
        if not scenario.percent:
            alarms = verdicts["slower"] + verdicts["faster"]
            judge(f"{alarms} false alarms", "5%", alarms <= 0.05 * len(rows))
        if most := scenario.most_error:
            judge(f"mean error {mean(errors):+.2%}", f"within {most}%", abs(mean(errors)) <= most / 100)
    if most := scenario.most_seconds:
        judge(f"a median of {seconds[0]:.1f} s", f"{most} s", seconds[0] <= most)


def _rms(errors: list[float]) -> float:
    return math.sqrt(mean(error**2 for error in errors))


def default_matrix(bench: Bench) -> None:
    figures = []
    for method, runs in zip(bench.methods, bench.in_turns("run"), strict=True):
        verdicts = Counter(row["verdict"] for each in runs for row in each.rows)
        figures.append((verdicts["inconclusive"] / verdicts.total(), median(each.command_seconds for each in runs)))
        print(f"  {method.name}: {dict(verdicts)} in a median of {figures[-1][1]:.1f} s")
    (share, seconds), (_, before) = figures[0], figures[-1]
    bench.targets.judge(f"{share:.0%} are inconclusive", "10%", share <= 0.1)
    bench.targets.judge(f"{seconds / before:.2f} of the released method's time", "no more", seconds <= before)


def gates(bench: Bench) -> None:
    """At the default budget, equal binaries must stay green, and one that is 10% slower must never be."""
    for percent, wanted in ((0, "pass"), (10, "fail")):
        wheels = two_wheels(Scenario(percent), bench.folder)
        arguments = ["compare", *wheels, "--fail-on", "slower,differ", "--results", bench.results, "--json"]
        with neighbour():
            runs = [ortmatrix(*arguments, cwd=bench.folder).json["gates"] for _ in range(bench.runs)]
        outcomes = Counter(
            " and ".join(sorted({gate["outcome"] for gate in each} - {"pass"})) or "pass" for each in runs
        )
        met = outcomes["pass"] >= 0.95 * bench.runs if wanted == "pass" else not outcomes["pass"]
        bench.targets.judge(f"{percent}% slower: {dict(outcomes)}", "95% pass" if wanted == "pass" else "no pass", met)


def fifty_comparisons(bench: Bench, runs: int = 3) -> None:
    """With no threshold, so that nothing but the intervals keeps equal binaries from a verdict."""
    model, inputs = write_chain(bench.folder)
    arguments = ["compare", *[INFERENCE] * 51, "--model", model, "--inputs", inputs, "--threshold", 0, "--budget", 1]
    with neighbour():
        measured = [bench.methods[0].measure(*arguments, results=bench.results) for _ in range(runs)]
    alarmed = sum(any(row["verdict"] in ("slower", "faster") for row in each.rows) for each in measured)
    bench.targets.judge(f"{alarmed} of {runs} runs of 50 comparisons raised any alarm", "5%", alarmed <= runs / 20)


def other_tools(bench: Bench, runs: int = 8, seconds: float = 8) -> None:
    """Each tool gets the same time for a copy that is 3% slower."""
    model, inputs = write_chain(bench.folder)
    wheels, errors = two_wheels(SCENARIOS["three-percent"], bench.folder), defaultdict(list)
    pythons, setup = list(map(python_with_tools, wheels)), SETUP.format(model=str(model), inputs=str(inputs))
    arguments = ["compare", *wheels, "--model", model, "--inputs", inputs, "--budget", seconds, "--full-budget"]
    with neighbour():
        for _ in range(runs):
            ratio = bench.methods[0].measure(*arguments, results=bench.results).rows[0]["time_ratio"]
            errors["ortmatrix"].append(ratio / 1.03 - 1)
            for tool, time_one in TOOLS.items():
                before, after = (time_one(python, setup, seconds / 2) for python in pythons)
                errors[tool].append(after / before / 1.03 - 1)
    for tool, own in errors.items():
        print(f"  {tool}: rms error {_rms(own):.2%}, worst {max(map(abs, own)):.2%}")
    share = _rms(errors["ortmatrix"]) / _rms(errors["pytest-benchmark"])
    bench.targets.judge(f"{share:.3f} of pytest-benchmark's error", "a tenth", share <= 0.1)


PARTS: dict[str, Callable[[Bench], None]] = {
    **{name: partial(known_slowdown, scenario) for name, scenario in SCENARIOS.items()},
    "matrix": default_matrix,
    "gates": gates,
    "fifty": fifty_comparisons,
    "tools": other_tools,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, default=20, help="of each method")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the raw samples here")
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as temporary:
        methods = [Method("this"), released_method(Path(temporary, "released"))]
        for name in arguments.parts or PARTS:
            print(name, flush=True)
            folder = Path(temporary, name)
            folder.mkdir()
            PARTS[name](Bench(folder, (arguments.keep or folder).absolute() / name, methods, arguments.runs, targets))
    targets.exit()


if __name__ == "__main__":
    main()
