"""Which row is set against which."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from ortmatrix.plan.sweeps import rate_of, without_provider_options
from ortmatrix.records import Variant
from ortmatrix.targets.drivers import driver_beneath
from ortmatrix.targets.providers import CPU

# What can be compared, and the part of a variant that then differs within a pair.
AXES = {"binary": "cell", "provider": "provider", "model": "workload", "settings": "settings"}

LONE_SHARE = 0.5  # of the budget, for a row that has nothing to be compared with


@dataclass(frozen=True)
class Pairing:
    across: str = "binary"
    named: str | None = None  # the cell that the matrix makes the baseline of all
    across_drivers: bool = False

    def baselines(self, variants: Sequence[Variant]) -> dict[Variant, Variant]:
        """Each variant's baseline: itself, if it is one."""
        rows, axis = _Rows(variants), AXES[self.across]
        named = _Rows([variant for variant in variants if variant.cell == self.named])
        plain = _Rows([variant for variant in variants if not driver_beneath(variant.mode, variant.driver)])
        at_each_rate = {each._replace(settings=rate_of(each.settings)): each for each in reversed(variants)}

        def first_on_axis(variant: Variant) -> Variant:
            if self.across == "settings":
                return at_each_rate[variant._replace(settings=rate_of(variant.settings))]
            first = rows.first_like(variant, axis) or variant
            if self.across == "provider":  # the CPU's rows have no provider options
                on_cpu = variant._replace(provider=CPU.name, settings=without_provider_options(variant.settings))
                return min(first, on_cpu, key=lambda each: rows.places.get(each, len(variants)))
            if self.across != "binary":
                return first
            # A named baseline also serves the cells of a provider that it does not have.
            return named.first_like(variant, "cell") or named.first_like(variant, "cell", "provider") or first

        def baseline(variant: Variant) -> Variant:
            if beneath := driver_beneath(variant.mode, variant.driver):
                other = variant._replace(driver=beneath)
                return other if other in rows.places else variant
            first = first_on_axis(variant)
            if first != variant or not self.across_drivers:
                return first
            return plain.first_like(variant, "driver") or variant

        return {variant: baseline(variant) for variant in variants}


class _Rows:
    """Finds a variant's peers without going through all of them each time."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self.places = {variant: at for at, variant in enumerate(variants)}
        self.firsts: dict[tuple[str, ...], dict[object, Variant]] = {}

    def first_like(self, variant: Variant, *but_for: str) -> Variant | None:
        """The first that is like this variant in all but these parts."""
        rest = _all_but(but_for)
        if but_for not in self.firsts:
            self.firsts[but_for] = {rest(each): each for each in reversed(self.places)}
        return self.firsts[but_for].get(rest(variant))


@functools.cache
def _all_but(parts: tuple[str, ...]) -> Callable[[Variant], object]:
    return attrgetter(*(name for name in Variant._fields if name not in parts))
