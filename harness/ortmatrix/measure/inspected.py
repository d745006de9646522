"""A cell whose binary has been fetched and probed, or could not be."""

from dataclasses import dataclass

from ortmatrix import upstream
from ortmatrix.binaries.binary import Binary
from ortmatrix.records import CellRecord


@dataclass(frozen=True)
class Inspected:
    record: CellRecord
    binary: Binary | None = None

    def has(self, feature: str) -> bool:
        """As probed or, for a cell without a binary, as its flavor promises."""
        if feature in self.record.features:
            return self.record.features[feature].present is not False
        return self.record.flavor is None or feature in upstream.FLAVORS[self.record.flavor].features
