"""The search itself, with a noisy stand-in for the measurement."""

import random
from dataclasses import dataclass, field

import pytest

from ortmatrix.search.halving import Change, Halving, Range

COUNT = 33


@dataclass
class StandIn:
    """Its intervals hold 95 times in 100, and one measurement in `wild` is far off and does not know it."""

    changes: dict[int, float]
    seed: int
    noise: float = 0.015
    wild: int = 25
    broken: frozenset = frozenset()
    asked: list = field(default_factory=list)

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def whole(self, span, attempt):
        self.asked.append(attempt)
        noise = self.noise / 2 ** (attempt / 2)
        error = self.random.gauss(0, 0.08 if self.wild and not self.random.randrange(self.wild) else noise)
        return Change(sum(size for at, size in self.changes.items() if span.good < at <= span.bad) + error, 2 * noise)

    def halves(self, span, middle, attempt):
        if middle in self.broken:
            return None
        return self.whole(Range(span.good, middle), attempt), self.whole(Range(middle, span.bad), attempt)

    def decided(self, middle, is_bad, candidates_left):
        assert 0 <= candidates_left < COUNT

    def search(self):
        return Halving(self, COUNT, Change(sum(self.changes.values()), 0.02)).search()


def test_the_culprit_is_named_wherever_it_is_and_another_hardly_ever():
    found = [(1 + seed % 32, StandIn({1 + seed % 32: 0.1}, seed).search()[0]) for seed in range(640)]
    assert sum(span == (at - 1, at) for at, span in found) >= 630
    assert sum(not span.good < at <= span.bad for at, span in found) <= 3


def test_a_clear_search_measures_each_step_once_and_an_unclear_one_again():
    clear, unclear = StandIn({20: 0.1}, 0, noise=0.002, wild=0), StandIn({20: 0.1}, 0, noise=0.05, wild=0)
    assert clear.search()[0] == unclear.search()[0] == (19, 20)
    assert clear.asked == [0] * (2 * 5 + 1) and max(unclear.asked) > 0


@pytest.mark.parametrize(
    ("broken", "expected"), [({16, 17}, (19, 20)), ({19, 20}, (18, 21)), (set(range(1, 32)), (0, 32))]
)
def test_commits_that_do_not_build_are_stepped_around_or_widen_the_answer(broken, expected):
    assert StandIn({20: 0.1}, 0, wild=0, broken=broken).search()[0] == expected


def test_of_two_steps_the_larger_is_named_with_its_own_size():
    for seed in range(20):
        span, rise = StandIn({7: 0.07, 25: 0.03}, seed, noise=0.004, wild=0).search()
        assert (span, rise.value) == ((6, 7), pytest.approx(0.07, abs=0.012))


@pytest.mark.parametrize("count", [2, COUNT])
def test_a_symptom_that_no_later_measurement_shows_gets_no_answer(count):
    assert Halving(StandIn({}, 0, noise=0.002, wild=0), count, Change(0.1, 0.02)).search() is None


def test_a_slowdown_that_crept_in_gets_a_range_and_no_culprit():
    span, _ = StandIn(dict.fromkeys(range(1, COUNT), 0.003), 0, noise=0.002, wild=0).search()
    assert span.bad - span.good >= 7


@pytest.mark.parametrize(("culprit", "most_steps"), [(16, 4), (1, 4), (32, 5), (14, 8)])
def test_idle_commits_are_passed_over_but_a_culprit_among_them_is_still_named(culprit, most_steps):
    judge, tried = StandIn({culprit: 0.1}, 0, noise=0.001, wild=0), []
    judge.decided = lambda middle, *_: tried.append(middle)
    idle = set(range(COUNT)) - {1, *range(0, COUNT, 4)}
    assert Halving(judge, COUNT, Change(0.1, 0.02), idle).search()[0] == (culprit - 1, culprit)
    assert len(tried) <= most_steps
