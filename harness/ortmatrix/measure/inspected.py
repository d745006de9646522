"""A cell whose binary has been fetched and probed, or could not be."""

from dataclasses import dataclass

from ortmatrix.binaries.binary import Binary
from ortmatrix.records import CellRecord
from ortmatrix.targets.flavors import FLAVORS
from ortmatrix.targets.providers import SUFFIX, Provider, provider_named, short_name


@dataclass(frozen=True)
class Inspected:
    record: CellRecord
    binary: Binary | None = None

    def has(self, feature: str) -> bool:
        """As probed or, for a cell without a binary, as its flavor promises."""
        if feature in self.record.features:
            return self.record.features[feature].present is not False
        return self.record.flavor is None or feature in FLAVORS[self.record.flavor].features

    @property
    def loads_only_ort(self) -> bool:
        return self.record.extent == "minimal"

    @property
    def is_emulated(self) -> bool:
        return bool(self.binary and self.binary.is_foreign)

    def provider(self, name: str) -> Provider:
        own_names = {short_name(each): f"{each}{SUFFIX}" for each in self.record.other_providers}
        return provider_named(name, own_names.get(name))
