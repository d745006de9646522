"""How far a reduction has come. It holds the user's values, so it lies in the cache, and not in --out."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ortmatrix.search.reducing.showing import Sameness
from ortmatrix.search.reducing.start import Start
from ortmatrix.system.files import write_file
from ortmatrix.workloads.cutting.case import Case

STATE = "state.json"


class State(BaseModel):
    start: Start
    same: Sameness | None = None
    case: str | None = None  # what the files of the smallest so far are named


@dataclass(frozen=True)
class Progress:
    folder: Path

    def state(self) -> State | None:
        try:
            return State.model_validate_json((self.folder / STATE).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def smallest(self, data: Path) -> Case | None:
        state = self.state()
        return Case.read(*self._files(state.case), data) if state and state.case else None

    def keep(self, start: Start, case: Case | None = None, same: Sameness | None = None) -> None:
        name = uuid.uuid4().hex
        if case:
            case.write(*self._files(name))
        write_file(self.folder / STATE, State(start=start, same=same, case=name if case else None).model_dump_json())
        for path in (path for path in self.folder.glob("case-*") if name not in path.name):
            path.unlink()

    def _files(self, name: str) -> tuple[Path, Path]:
        return self.folder / f"case-{name}.onnx", self.folder / f"case-{name}.inputs"
