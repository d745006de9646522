"""Which rows are loaded at once."""

from ortmatrix.measure.measurement import Measurement
from ortmatrix.system import machine

MOST_AT_ONCE = 8  # with more, a round is too long for the machine to stay the same through it
MEMORY_SHARE = 0.7


def in_groups(measurements: list[Measurement]) -> list[list[Measurement]]:
    """As many at once as fit in memory, each with its baseline and with the reference for its provider."""
    room = machine.available_memory() * MEMORY_SHARE
    groups: list[list[Measurement]] = []
    for measurement in sorted(measurements, key=lambda each: (each.row.rate, each.baseline is each)):
        alike = (each for each in measurements if each.row.rate == measurement.row.rate)
        references = [each for each in alike if each.reference and each.row.provider == measurement.row.provider]
        party = [each for each in measurements if each in (measurement, measurement.baseline, *references[:1])]
        if any(set(party) <= set(group) for group in groups):
            continue
        joined = [each for each in measurements if groups and each in {*groups[-1], *party}]
        one_rate = len({each.row.rate for each in joined}) == 1
        if one_rate and len(joined) <= MOST_AT_ONCE and sum(each.memory_bytes for each in joined) <= room:
            groups[-1] = joined
        else:
            groups.append(party)
    return groups


def with_baselines(some: list[Measurement], among: list[Measurement]) -> list[Measurement]:
    return [each for each in among if each in some or any(other.baseline is each for other in some)]


def compared_within(some: list[Measurement], group: list[Measurement]) -> list[Measurement]:
    return [each for each in some if each in group and each.baseline is not each and each.baseline in group]
