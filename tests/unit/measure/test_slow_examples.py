"""Examples that lose more time than the rest are found, and a stall of the machine is not taken for one."""

import numpy as np
import pytest

from ortmatrix.measure.slow_examples import slow_example


@pytest.mark.parametrize(
    ("before", "now", "again", "found"), [(1, 9, 9, 7), (100, 140, 140, 7), (1, 9, 1, None), (1, 2, 2, None)]
)
def test_it_must_matter_to_the_total_and_show_again(before, now, again, found):
    ours, theirs = np.full(100, 0.5), np.ones(100)
    ours[7], theirs[7] = now / 2, before
    assert slow_example(ours, theirs, lambda number: (again / 2, before), threshold=2) == found
