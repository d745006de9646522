"""Mode training: forward, backward and optimizer, through the on-device training API."""

from ortmatrix.errors import Unsupported
from ortmatrix.measure.files.artifact_maker import makers
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.measurement import Measurement
from ortmatrix.measure.scenarios.losses import LEARNING_RATE, USERS_LEARNING_RATE, Learning
from ortmatrix.measure.scenarios.scenario import CONVERTED, Context
from ortmatrix.records import Row
from ortmatrix.targets.drivers import DRIVERS, PYTHON
from ortmatrix.targets.flavors import IN_PLACE_OPERATORS
from ortmatrix.targets.providers import Provider
from ortmatrix.workloads.artifacts import Artifacts, maker_for, training_artifacts


class Training(Learning):
    def needs_c(self, provider: Provider) -> bool:
        """Python's training API takes no provider but CUDA, and no options for that."""
        return not provider.is_ort_cpu

    def refuse_build(self, row: Row, cell: Inspected) -> None:
        if not cell.has("training_api"):
            raise Unsupported("this build has no training API")

    def refuse_row(self, row: Row, cell: Inspected) -> None:
        maker_for(cell.record.version)
        kernels = (cell.record.kernels or {}).get(row.provider)
        known = kernels.operators if kernels and row.provider != "cpu" else None
        if known and (lacking := [name for name in IN_PLACE_OPERATORS if name not in known]):
            names = " and ".join(name.partition("::")[2] for name in lacking)
            raise Unsupported(f"its {row.provider} provider has no kernel for {names}, so it would not train")
        if row.driver == PYTHON.name and self.needs_c(cell.provider(row.provider)):
            raise Unsupported(
                f"the Python training API does not take {row.provider} with its options", "Use --driver c."
            )

    def prepare(self, measurement: Measurement, context: Context) -> None:
        row = measurement.row
        measurement.launch, artifacts = context.launch(row), self.artifacts(row, context)
        if context.workload.spec.model:
            row.notes += [f"for training, the model was {repair}" for repair in artifacts.findings.repairs]
        files = {
            role: path
            for role, path in artifacts.files.items()
            if role != "eval" or DRIVERS[row.driver].needs_eval_model
        }
        if context.cells[row.cell].loads_only_ort:
            files = context.converter(row, trains=True).files_to_ort(files)
            row.notes.append(CONVERTED)
        rate = self.learning_rate(context)
        measurement.job = context.job(row, artifacts=files, inputs=artifacts.inputs, learning_rate=rate)

    def artifacts(self, row: Row, context: Context) -> Artifacts:
        return training_artifacts(
            context.workload, context.cells[row.cell].record.version, makers(context.launcher), row.provider
        )

    def learning_rate(self, context: Context) -> float:
        return LEARNING_RATE if context.workload.spec.is_small else USERS_LEARNING_RATE


SCENARIO = Training()
