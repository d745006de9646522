import pytest

from ortmatrix.analysis.result import Result
from ortmatrix.errors import InputError
from ortmatrix.report.commands.tune import headline
from ortmatrix.search.tuning.grid import candidates, defaults
from ortmatrix.search.tuning.ranking import Limits, ranked, survivors
from ortmatrix.search.tuning.tune import Tuned
from ortmatrix.stats.latency import Latency
from ortmatrix.stats.traffic import Traffic


def test_the_grid_has_orts_defaults_and_no_setting_that_does_nothing():
    grid = candidates({}, 2, on_cpu=True)
    assert len(grid) == 22 and defaults({}, 2) in grid
    assert not any(each["threads"] == 1 and each["spinning"] == "off" for each in map(dict, grid))
    assert not any(each["sessions"] > each["callers"] for each in map(dict, grid))


@pytest.mark.parametrize("cores", [1, 6, 64, 192])
def test_any_machine_has_a_grid_that_fills_it(cores):
    assert any(each["threads"] * each["callers"] == cores for each in map(dict, candidates({}, cores, on_cpu=True)))


def test_what_was_given_is_not_searched_and_the_defaults_stay_orts():
    given = {"threads": [1], "sessions": [3], "cpus": [0.5]}
    assert {(each["threads"], each["sessions"], each["cpus"]) for each in map(dict, candidates(given, 2, True))} == {
        (1, 3, 0.5)
    }
    assert dict(defaults(given, 8)).items() >= {"threads": 8, "sessions": 3, "cpus": 0.5}.items()
    assert "optimization" not in dict(defaults({"optimization": ["none", "all"]}, 2))
    with pytest.raises(InputError, match="settings to try"):
        candidates({"callers": range(1, 99)}, 2, True)


def row(ratio, p99=0.01, p90=0.005, peak=100, callers=1, **more):
    traffic = Traffic(requests_per_second=1, cores_used=1, capacity=1, overloaded=False, driver_seconds=0, native=False)
    key = {"cell": "a", "workload": "m", "mode": "inference", "provider": "cpu", "driver": "c"}
    figures = {"shown_seconds": ratio, "latency": Latency(p50=0.001, p90=p90, p99=p99), "peak_memory_bytes": peak}
    return Result(**key, settings={"callers": callers, "sessions": 1}, traffic=traffic, **figures, **more)


def test_the_fastest_within_the_limits_comes_first_and_wrong_outputs_never_count():
    late, large, wrong, fine = row(0.3, p99=0.05), row(0.4, peak=150), row(0.1, steady=False), row(0.9)
    assert ranked([late, large, wrong, fine], Limits(0.02, 120)) == [fine, large, late]
    assert ranked([late, large, wrong, fine], Limits()) == [late, large, fine]


def test_of_two_that_are_as_fast_the_simpler_wins():
    assert ranked([row(0.498, callers=4), row(0.5, callers=2)], Limits())[0].callers == 2


def test_an_unlucky_p99_drops_no_candidate_and_a_missing_one_meets_no_limit():
    unlucky = row(0.3, p99=0.05)
    assert unlucky in survivors([unlucky, row(0.8), row(0.9), row(1)], Limits(0.02), 2)
    assert not Limits(0.02).are_met_by(row(1, p99=None)) and Limits().are_met_by(row(1, p99=None))


def test_a_missing_p99_is_not_told_as_a_limit_that_was_broken():
    unknown, late = (Tuned(cells=[], candidates=4, last=row(1, p99=each)) for each in (None, 0.05))
    assert (
        headline(unknown, Limits(0.02))
        == "The best of 4 settings, callers=1, took too few requests for a p99. Raise --budget."
    )
    assert headline(late, Limits(0.02)).startswith("None of 4 settings meets the limits")
