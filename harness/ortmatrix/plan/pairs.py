"""Which row is set against which."""

from collections.abc import Sequence
from dataclasses import dataclass

from ortmatrix.plan.sweeps import without_provider_options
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
        return {variant: self._baseline(variant, variants) for variant in variants}

    def _baseline(self, variant: Variant, variants: Sequence[Variant]) -> Variant:
        drivers = _differing_in(variant, variants, "driver")
        if beneath := driver_beneath(variant.mode, variant.driver):
            return next((other for other in drivers if other.driver == beneath), variant)
        first = self._first_on_axis(variant, variants)
        if first != variant or not self.across_drivers:
            return first
        return next(other for other in drivers if not driver_beneath(other.mode, other.driver))

    def _first_on_axis(self, variant: Variant, variants: Sequence[Variant]) -> Variant:
        peers = _differing_in(variant, variants, AXES[self.across])
        if self.across == "provider":  # the CPU's rows have no provider options
            plain = variant._replace(provider=CPU.name, settings=without_provider_options(variant.settings))
            peers = [other for other in variants if other in peers or other == plain]
        if self.across != "binary":
            return peers[0]
        # A named baseline also serves the cells of a provider that it does not have.
        wider = _differing_in(variant, variants, "cell", "provider")
        return next((other for other in [*peers, *wider] if other.cell == self.named), peers[0])


def _differing_in(variant: Variant, variants: Sequence[Variant], *parts: str) -> list[Variant]:
    """Those that are like this variant in all but these parts, itself among them."""
    own = {part: getattr(variant, part) for part in parts}
    return [other for other in variants if other._replace(**own) == variant]
