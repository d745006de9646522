"""Mode finetune: training steps of an encoder with a new head, once the whole cycle has been shown to work."""

import shutil
from pathlib import Path

from ortmatrix.errors import Failed, Skipped
from ortmatrix.launch.launcher import default_driver, prepare_launch
from ortmatrix.measure.cycle import EXPORT, TRAINED, Cycle
from ortmatrix.measure.entrant import Entrant
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.modes.mode import Stage
from ortmatrix.measure.modes.training import Training
from ortmatrix.plan.plan import FinetuneSpec
from ortmatrix.records import Row
from ortmatrix.system.progress import say, tick
from ortmatrix.workloads.artifacts import Artifacts, finetune_artifacts

HEAD_RATE, ENCODER_RATE = 1e-2, 1e-4  # trained layers need small steps


class Finetune(Training):
    def needs_c(self, provider: str) -> bool:
        return provider != "cpu"

    def refuse_row(self, row: Row, cell: Inspected) -> None:
        super().refuse_row(row, cell)
        if row.driver == "python" and self.needs_c(row.provider):
            raise Skipped("the Python driver keeps one batch on a GPU, and fine-tuning needs many", "Use --driver c.")

    def artifacts(self, row: Row, stage: Stage) -> Artifacts:
        return finetune_artifacts(stage.workload, stage.cells[row.cell].record.version, stage.launcher, row.provider)

    def learning_rate(self, stage: Stage) -> float:
        return _spec(stage).learning_rate or (HEAD_RATE if _spec(stage).layers == 0 else ENCODER_RATE)

    def prove(self, entrants: list[Entrant], stage: Stage) -> None:
        keep = _spec(stage).keep
        for entrant in entrants:
            row = entrant.row
            tick(f"{row.workload}: fine-tuning with {row.cell} through {row.driver}")
            with entrant.bearing_setbacks(), stage.launcher.folder() as folder:
                artifacts, runner = self.artifacts(row, stage), _inference_cell(row, stage)
                assert runner.binary
                cycle = Cycle(entrant, artifacts, stage.workload, stage.launcher, folder)
                cycle.run(runner.record.id, prepare_launch(runner.binary, default_driver(runner.binary)))
                if runner.record.flavor != "inference":
                    row.notes.append("the run has no inference cell, so the export was loaded in this one")
                if keep:
                    _keep([*artifacts.files.values(), folder / TRAINED, folder / EXPORT], keep)
                    row.notes.append(f"its artifacts and its export are kept in the folder {keep.name}")
                    keep = None


def _spec(stage: Stage) -> FinetuneSpec:
    assert stage.workload.spec.finetune
    return stage.workload.spec.finetune


def _inference_cell(row: Row, stage: Stage) -> Inspected:
    cells = [cell for cell in stage.cells.values() if cell.binary and cell.record.flavor == "inference"]
    return min(cells, key=lambda cell: cell.record.reference, default=stage.cells[row.cell])


def _keep(files: list[Path], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise Failed(f"could not keep the files in {folder}: {error.strerror}", "Name another `keep`.") from error
    say(f"Kept the artifacts and the export in {folder}")
