"""What a row that serves requests keeps up, and whether it holds its rate. docs/traffic.md has the method."""

from statistics import fmean, median

from pydantic import BaseModel, Field

from ortmatrix.stats.samples import Sets

# A row that ends further behind than this share of its arrivals, and so many of them, is not merely unlucky.
BEHIND_SHARE, BEHIND_REQUESTS = 0.1, 20
LOCK_SECONDS, LOCK_SHARE = 1e-5, 0.1  # about how long a request holds Python's lock, and the share at which that shows


class Traffic(BaseModel):
    requests_per_second: float
    cores_used: float
    capacity: float  # requests a second, back to back
    overloaded: bool  # it cannot hold its rate
    driver_seconds: float  # for each request: the loop between two, or waking up for one
    native: bool = Field(exclude=True)


def traffic_of(sets: Sets) -> Traffic | None:
    served = [each.serving for each in sets.values() if each.serving]
    if not served:
        return None
    counts, seconds = [each.count for each in served], sum(each.seconds for each in served)
    answered = capacity = sum(counts) / seconds
    overloaded = False
    if rate := next(iter(sets.values())).rate:
        # By chance, a few more or fewer arrive than the rate says. That is taken out.
        behind, capacity = served[-1].behind_seconds, 1 / median(each.back_to_back_seconds for each in served)
        overloaded = capacity < rate or behind > max(BEHIND_SHARE * seconds, BEHIND_REQUESTS / rate)
        answered = min(rate * seconds / (seconds + behind), capacity) if overloaded else rate
    return Traffic(
        requests_per_second=answered,
        cores_used=answered * fmean([each.cpu_seconds for each in sets.values()], counts),
        capacity=capacity,
        overloaded=overloaded,
        native=served[0].native,
        driver_seconds=median(each.driver_seconds for each in served),
    )


def lock_shows(requests_per_second: float) -> bool:
    return requests_per_second * LOCK_SECONDS > LOCK_SHARE


def is_overloaded(sets: Sets | None) -> bool:
    return bool(sets and (found := traffic_of(sets)) and found.overloaded)
