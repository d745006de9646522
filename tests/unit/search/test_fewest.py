"""The search of `reduce`."""

import math
import random

import pytest

from ortmatrix.search.reducing.fewest import fewest


@pytest.mark.parametrize("count", [50, 500, 5000])
@pytest.mark.parametrize("needs", [1, 2, 3])
def test_it_finds_just_what_is_needed_in_trials_that_grow_with_the_logarithm(count, needs):
    items, trials = [str(each) for each in range(count)], []
    for seed in range(10):
        needed = set(random.Random(seed).sample(items, needs))
        trials.clear()

        def will_do(kept, needed=needed):
            trials.append(kept)
            return kept if needed <= set(kept) else None

        assert set(fewest(items, will_do)) == needed
        assert len(trials) <= 3 * needs * math.ceil(math.log2(count))
