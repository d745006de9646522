"""How often does the interval of a difference in accuracy miss the truth, and how often is a verdict or a gate wrong?

Each case is a number of samples, the shares of them that are gained and lost, and how many labels a sample has.
"""

import itertools
from typing import NamedTuple

import numpy as np

from common import Targets
from ortmatrix.records import Tally
from ortmatrix.stats import accuracy
from ortmatrix.stats.metrics import ACCURACY_THRESHOLD

RUNS = 2000
SAMPLES, BOTH_WAYS, LOSSES = (
    (10, 30, 100, 300, 1000, 10_000),
    (0, 0.002, 0.01, 0.05, 0.2),
    (0, 0.005, 0.0201, 0.05, 0.2),
)


class Rates(NamedTuple):
    misses: float
    worse: float
    passes: float


def simulate(samples: int, both_ways: float, loss: float, most_labels: int = 1, runs: int = RUNS) -> Rates:
    """All labels of a sample go the same way, which is the worst that they can do."""
    random, found = np.random.RandomState(0), []
    for _ in range(runs):
        labels, draws = random.randint(1, most_labels + 1, samples), random.rand(samples)
        gained, lost = labels[draws < both_ways].sum(), labels[draws > 1 - both_ways - loss].sum()
        tally = Tally(labels=labels.sum(), squares=labels @ labels, gained=gained, lost=lost)
        low, high = interval = accuracy.interval(tally, 1)
        worse = accuracy.verdict(accuracy.difference(tally), interval, ACCURACY_THRESHOLD) == "slower"
        found.append(
            (not low <= -loss <= high, worse, not worse and accuracy.rules_out_a_loss(interval, ACCURACY_THRESHOLD))
        )
    return Rates(*np.mean(found, axis=0))


def main() -> None:
    cases, targets = list(itertools.product(SAMPLES, BOTH_WAYS, LOSSES, (1, 50))), Targets()
    rates = {case: simulate(*case) for case in cases}
    worst = {
        "the interval misses": max(each.misses for each in rates.values()),
        "equal models are called worse": max(each.worse for case, each in rates.items() if not case[2]),
        "a loss of over 2 points passes": max(each.passes for case, each in rates.items() if case[2] > 0.02),
    }
    allowance = 2.5 * (0.05 * 0.95 / RUNS) ** 0.5  # the worst of so many simulated rates reads high
    for what, share in worst.items():
        targets.judge(f"in the worst of {len(cases)} cases, {what} in {share:.1%}", "5%", share <= 0.05 + allowance)
    print("Where 1% of the labels change each way:")
    for samples in SAMPLES:
        equal, lossy = rates[samples, 0.01, 0, 1], rates[samples, 0.01, 0.05, 1]
        print(f"  {samples} labels: equal models pass {equal.passes:.0%}, and 5 points less fail {lossy.worse:.0%}")
    targets.exit()


if __name__ == "__main__":
    main()
