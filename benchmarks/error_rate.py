"""How often does an interval miss the truth, although its row stopped when it liked? A simulation of the real rule."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

from common import Targets
from ortmatrix.records import Settings
from ortmatrix.stats.estimate import Estimate
from ortmatrix.stats.ratios import step_ratios
from ortmatrix.stats.samples import Digest, Sets
from ortmatrix.stats.stopping import Need, need

RUNS = 2000


def process(turns: np.ndarray) -> Digest:
    """With these log times, enough steps for its percentiles, and no metric."""
    return Digest(turns, turns.mean(), turns.mean(), defaultdict(list), [1.0] * 100)


def simulated_row(
    random: np.random.Generator,
    percent: float,
    between: float,
    within: float = 0,
    most_sets: int = 15,
    threshold: float = 2,
    comparisons: int = 1,
) -> Estimate:
    """What is reported of a true difference. Processes scatter by `between` percent, and turns by about `within`."""
    ours: Sets = {}
    theirs: Sets = {}
    settings = Settings(threshold=threshold)
    while len(ours) < most_sets and need(ours, theirs, settings, comparisons) is not Need.DONE:
        # Some sets are calmer than others. A neighbour only adds time, and to some turns far more.
        added = np.abs(random.standard_t(4, (2, 12))) * within * random.lognormal(0, 0.7)
        turns = (added + random.normal(0, between / math.sqrt(2), (2, 1))) / 100
        theirs[len(ours)], ours[len(ours)] = process(turns[0]), process(math.log1p(percent / 100) + turns[1])
    ratios = step_ratios(ours, theirs, comparisons)
    assert ratios
    return ratios.reported(threshold)


def misses(found: Estimate, percent: float) -> bool:
    return not found.interval[0] <= 1 + percent / 100 <= found.interval[1]


def main() -> None:
    random, rates, targets = np.random.default_rng(0), {}, Targets()
    for case in product((0, 2, 3), (0.3, 1, 2, 4), (0, 2), (6, 15, 30)):
        rates[case] = np.mean([misses(simulated_row(random, *case), case[0]) for _ in range(RUNS)])
        print("truth {}%, processes {}%, turns {}%, {} sets:".format(*case), f"{rates[case]:.1%}", flush=True)
    worst, average = max(rates.values()), np.mean(list(rates.values()))
    allowance = 2.5 * math.sqrt(0.05 * 0.95 / RUNS)  # the worst of so many simulated rates reads high
    targets.judge(f"{average:.1%} miss the truth, and at worst {worst:.1%}", "5%", worst <= 0.05 + allowance)
    targets.exit()


if __name__ == "__main__":
    main()
