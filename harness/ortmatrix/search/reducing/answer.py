"""What a reduction has found."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from ortmatrix.search.reducing.optimizers import Cure
from ortmatrix.search.reducing.start import Start


class Reduction(BaseModel):
    symptom: str | None = None
    nodes: int | None = None  # those of subgraphs too
    operators: list[str] = []
    custom_operators: list[str] = []  # of those
    optimizer: str | None = None
    has_your_values: bool = False
    needs_your_values: bool = False
    needs_your_operators: bool = False
    original_nodes: int | None = None
    evidence: str = ""  # of the reduced model, measured afresh
    share: float | None = None  # of the time or memory that BAD adds to the whole model
    cure: Cure | None = None
    trials: int = 0
    unchecked: list[str] = []

    @property
    def is_withheld(self) -> bool:
        """Nothing was written, for lack of --keep-values."""
        return self.needs_your_values or self.needs_your_operators


class Finished(NamedTuple):
    """All that the files need, besides the case."""

    reduction: Reduction
    start: Start
    output: str = ""  # that differs
    good_value: Any = None
    bad_value: Any = None
