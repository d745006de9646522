"""Makes a case smaller for as long as it shows the symptom."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ortmatrix.errors import StatusError
from ortmatrix.search.reducing.bench import Bench
from ortmatrix.search.reducing.fewest import fewest
from ortmatrix.search.reducing.showing import Sameness, Showing, look
from ortmatrix.search.symptoms import TIMED, UNSTEADY, Symptom
from ortmatrix.system.progress import tick
from ortmatrix.units import plural
from ortmatrix.workloads.cutting.case import Case
from ortmatrix.workloads.cutting.cut import cut
from ortmatrix.workloads.cutting.sizes import resized, sizes_of
from ortmatrix.workloads.cutting.subgraphs import bypassed, inner_nodes, lifted

KEPT_SHARE = 0.4  # of what the last case added, so that the search follows the larger half
MOST_SIZES, MOST_EARLIER = 6, 8


@dataclass
class Shrinker:
    bench: Bench
    symptom: Symptom
    same: Sameness
    case: Case
    showing: Showing
    keep: Callable[[Case, Sameness], None]  # is told of each smaller case
    earlier: list[tuple[Case, Sameness]] = field(default_factory=list)  # to fall back on, the last first

    def shows(self, case: Case, same: Sameness | None = None) -> Showing | None:
        """What comes and goes has to come twice."""
        found = None
        for _ in range(2 if self.symptom == UNSTEADY else 1):
            found = look(self.bench, self.symptom, case)
            if not (found and (same or self.same).holds(case, found)):
                return None
        return found

    def take(self, case: Case, same: Sameness | None = None, least_share: float = KEPT_SHARE) -> bool:
        tick(f"Trial {self.bench.trials + 1}: {plural(case.size, 'node')}, where {self.case.size} show it")
        found = self.shows(case, same)
        if not found or found.added < least_share * self.showing.added:
            return False
        self.earlier = [(self.case, self.same), *self.earlier][:MOST_EARLIER]
        self.case, self.showing, self.same = case, found, same or self.same
        self.keep(case, self.same)
        return True

    def shrink(self, operator: str | None) -> None:
        """`operator` is the one that has slowed."""
        if not any(self._take_nodes(nodes, same) for nodes, same in self._likely(operator)) and self.same.place:
            self.same = self.same.model_copy(update={"place": None})  # what follows that node has a part in it
        fewest(list(self.case.nodes), self._take_nodes)
        if self.same.place:  # all that is left leads to it, and a fusion may have hidden where the difference begins
            self.same = self.same.model_copy(update={"place": None})
            fewest(list(self.case.nodes), self._take_nodes)
        while self._lift():
            fewest(list(self.case.nodes), self._take_nodes)
        if inner := inner_nodes(self.case):
            whole = self.case
            fewest(inner, lambda kept: kept if self.take(bypassed(whole, kept)) else None)
        self._shrink_sizes()

    def _likely(self, operator: str | None) -> Iterator[tuple[list[str], Sameness]]:
        """From what is known: ever more of the neighbours of the node that differs, or that the error names."""
        case, same = self.case, self.same
        if alike := [name for name, node in case.nodes.items() if node.op_type == operator]:
            yield alike, same.model_copy(update={"suspects": alike})
        named = (case.holder_of(name) for name in re.findall(r"\bn\d+\b", self.showing.evidence))
        if centre := same.place or next(filter(None, named), None):
            nodes, steps = list[str](), 0
            while (wider := case.around(centre, steps, downstream=not same.place)) != nodes:
                nodes, steps = wider, max(2 * steps, 1)
                yield nodes, same

    def _take_nodes(self, kept: Sequence[str], same: Sameness | None = None) -> list[str] | None:
        if self.same.place and self.same.place not in kept:
            return None
        try:
            piece = cut(self.case, kept, self.bench.evaluate)
        except StatusError as problem:
            if problem.resumable:
                raise
            return None
        if len(piece.nodes) == len(self.case.nodes):  # nothing can go, which refutes no guess
            return list(piece.nodes) if same else None
        return list(piece.nodes) if self.take(piece, same) else None

    def _lift(self) -> bool:
        piece = lifted(self.case, *self.case.nodes) if len(self.case.nodes) == 1 else None
        if piece is None:
            return False
        # A loop's time is that of all its rounds, so one round is judged by itself.
        inner = self.same.model_copy(update={"place": None, "suspects": list(piece.nodes), "added": 0.0})
        if self.take(piece, inner, least_share=0):
            self.same = inner.model_copy(update={"added": self.showing.added})
            return True
        return False

    def _shrink_sizes(self) -> None:
        """Each by a search among its halves, quarters and so on. Not to 1, which kernels take another way."""
        for size in sizes_of(self.case)[:MOST_SIZES]:
            whole, smaller = self.case, [size >> halvings for halvings in range(1, size.bit_length() - 1)]
            while smaller:
                # What takes time seldom keeps most of it at even half the size.
                at = 0 if self.symptom.name in TIMED else len(smaller) // 2
                taken = self.take(resized(whole, size, smaller[at]), least_share=0.75)
                smaller = smaller[at + 1 :] if taken else smaller[:at]
