"""Finds where in a row of candidates a symptom came in, from noisy measurements. It knows nothing of ORT."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple, Protocol

ATTEMPTS = 3  # of a step that stays unclear
SEARCHES = 2  # where the last pair is not confirmed
CLEAR_SHARE = 0.25  # of a range's symptom, which a half must surely have to be followed
SMALLEST_SHARE = 0.2  # of the whole symptom, which the last pair must have to be named


class Change(NamedTuple):
    """How much more of the symptom a candidate has than an earlier one. For a ratio, its logarithm."""

    value: float
    margin: float = 0.0

    @property
    def surely(self) -> float:
        return self.value - self.margin


class Range(NamedTuple):
    good: int
    bad: int


class Judge(Protocol):
    """A larger `attempt` asks for a new and longer measurement."""

    def halves(self, span: Range, middle: int, attempt: int) -> tuple[Change, Change] | None:
        """Before the middle and after it. None where the middle cannot be tried."""

    def whole(self, span: Range, attempt: int) -> Change: ...

    def decided(self, middle: int, is_bad: bool | None, candidates_left: int) -> None:
        """Is told of each step. None is a candidate that could not be tried."""


@dataclass
class Halving:
    judge: Judge
    count: int
    total: Change  # from the first candidate to the last
    idle: set[int] = field(default_factory=set)  # those that should be just like the one before
    untestable: set[int] = field(default_factory=set)

    def search(self) -> tuple[Range, Change] | None:
        """The narrowest range that a measurement of its own has confirmed. None where not even the whole is."""
        for search in range(SEARCHES):
            *wider, last = self._narrow(search)
            if change := self._confirmed(last, search):
                return last, change
        for span in reversed(wider):
            if change := self._confirmed(span, SEARCHES):
                return span, change
        return None

    def _narrow(self, search: int) -> list[Range]:
        spans = [Range(0, self.count - 1)]
        while inside := self._inside(span := spans[-1]):
            middle = self._middle(span, inside)
            is_bad = self._is_bad(span, middle, search)
            if is_bad is None:
                self.untestable |= {middle, *takewhile(self.idle.__contains__, range(middle + 1, span.bad))}
            else:
                spans.append(Range(span.good, middle) if is_bad else Range(middle, span.bad))
            if is_bad and middle in self.idle:
                self.idle = set()  # one of them was not
            self.judge.decided(middle, is_bad, len({*self._inside(spans[-1])} - self.idle))
        return spans

    def _middle(self, span: Range, inside: list[int]) -> int:
        """Where only idle ones are left, the last: it is about to be named as good."""
        busy = [index for index in range(span.good + 1, span.bad) if index not in self.idle]
        places = {index: place for place, index in enumerate(busy, start=1) if index not in self.untestable}
        return min(places, key=lambda index: abs(2 * places[index] - len(busy) - 1.5), default=inside[-1])

    def _inside(self, span: Range) -> list[int]:
        return [index for index in range(span.good + 1, span.bad) if index not in self.untestable]

    def _is_bad(self, span: Range, middle: int, search: int) -> bool | None:
        """Where the symptom came in two steps, the half with the larger one is followed."""
        for attempt in range(search, search + ATTEMPTS):
            halves = self.judge.halves(span, middle, attempt)
            if halves is None:
                return None
            before, after = halves
            larger = before if before.value >= after.value else after
            if larger.surely > CLEAR_SHARE * max(before.value + after.value, 0):
                break
        return larger is before

    def _confirmed(self, span: Range, search: int) -> Change | None:
        smallest = SMALLEST_SHARE * self.total.value
        for attempt in range(search, search + ATTEMPTS):
            change = self.judge.whole(span, attempt)
            if change.surely > 0 and change.value > smallest:
                return change
            if change.value + change.margin < smallest:
                break
        return None
