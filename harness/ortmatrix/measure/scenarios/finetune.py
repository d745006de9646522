"""Mode finetune: training steps of an encoder with a new head, once the whole cycle has been shown to work."""

import shutil
from pathlib import Path

from ortmatrix.errors import Failed, Unsupported
from ortmatrix.launch.launcher import default_driver, prepare_launch
from ortmatrix.measure.files.artifact_maker import makers
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.cycle import EXPORT, TRAINED, Cycle
from ortmatrix.measure.scenarios.scenario import Context
from ortmatrix.measure.scenarios.training import Training
from ortmatrix.plan.workloads import FinetuneSpec
from ortmatrix.records import Row
from ortmatrix.system.files import together
from ortmatrix.system.progress import say, tick
from ortmatrix.workloads.artifacts import Artifacts, finetune_artifacts

HEAD_RATE, ENCODER_RATE = 1e-2, 1e-4  # trained layers need small steps


class Finetune(Training):
    def refuse_row(self, row: Row, cell: Inspected) -> None:
        if cell.loads_only_ort:
            raise Unsupported("a minimal build cannot export a model, which is a part of fine-tuning")
        super().refuse_row(row, cell)

    def artifacts(self, row: Row, context: Context) -> Artifacts:
        return finetune_artifacts(
            context.workload, context.cells[row.cell].record.version, makers(context.launcher), row.provider
        )

    def learning_rate(self, context: Context) -> float:
        return _spec(context).learning_rate or (HEAD_RATE if _spec(context).layers == 0 else ENCODER_RATE)

    def prove(self, measurements: list[Measurement], context: Context) -> None:
        keep = _spec(context).keep
        for measurement in measurements:
            row = measurement.row
            tick(f"{row.workload}: fine-tuning with {row.cell} through {row.driver}")
            with measurement.catching_errors(), context.launcher.folder() as folder:
                artifacts, runner = self.artifacts(row, context), _inference_cell(row, context)
                assert runner.binary
                cycle = Cycle(measurement, artifacts, context.workload, context.launcher, folder)
                cycle.run(runner.record.id, prepare_launch(runner.binary, default_driver(runner.binary)))
                if runner.record.flavor != "inference":
                    row.notes.append("the run has no inference cell, so the export was loaded in this one")
                if keep:
                    _keep([*artifacts.files.values(), folder / TRAINED, folder / EXPORT], keep)
                    row.notes.append(f"its artifacts and its export are kept in the folder {keep.name}")
                    keep = None


def _spec(context: Context) -> FinetuneSpec:
    assert context.workload.spec.finetune
    return context.workload.spec.finetune


def _inference_cell(row: Row, context: Context) -> Inspected:
    cells = [cell for cell in context.cells.values() if cell.binary and cell.record.flavor == "inference"]
    cells = [cell for cell in cells if cell.record.extent == "full"]
    return min(cells, key=lambda cell: cell.record.reference, default=context.cells[row.cell])


def _keep(files: list[Path], folder: Path) -> None:
    try:
        with together(folder) as staged:
            for file in files:
                shutil.copyfile(file, staged / file.name)
    except OSError as error:
        raise Failed(f"could not keep the files in {folder}: {error.strerror}", "Name another `keep`.") from error
    say(f"Kept the artifacts and the export in {folder}")


SCENARIO = Finetune()
