"""Mode training: forward, backward and optimizer, through the on-device training API."""

from ortmatrix import upstream
from ortmatrix.errors import Unsupported
from ortmatrix.measure.entrant import Entrant
from ortmatrix.measure.inspected import Inspected
from ortmatrix.measure.modes.mode import Mode, Stage
from ortmatrix.records import Row
from ortmatrix.workloads.artifacts import Artifacts, maker_for, training_artifacts

LEARNING_RATES = {"built-in": 1e-3, "user's": 1e-5}  # a trained model needs small steps


class Training(Mode):
    def needs_c(self, provider: str) -> bool:
        """The Python training API takes no options for its provider."""
        return not upstream.PROVIDERS[provider].trains_from_python or bool(upstream.PROVIDERS[provider].options)

    def refuse_build(self, row: Row, cell: Inspected) -> None:
        if not cell.has("training_api"):
            raise Unsupported("this build has no training API")

    def refuse_row(self, row: Row, cell: Inspected) -> None:
        maker_for(cell.record.version)
        kernels = (cell.record.kernels or {}).get(row.provider)
        known = kernels.operators if kernels and row.provider != "cpu" else None
        if known and (lacking := [name for name in upstream.IN_PLACE_OPERATORS if name not in known]):
            names = " and ".join(name.partition("::")[2] for name in lacking)
            raise Unsupported(f"its {row.provider} provider has no kernel for {names}, so it would not train")
        if row.driver == "python" and not upstream.PROVIDERS[row.provider].trains_from_python:
            raise Unsupported(f"the Python training API does not take {row.provider}", "Use --driver c.")

    def prepare(self, entrant: Entrant, stage: Stage) -> None:
        row = entrant.row
        entrant.launch, artifacts = stage.launch(row), self.artifacts(row, stage)
        if stage.workload.spec.model:
            row.notes += [f"for training, the model was {repair}" for repair in artifacts.findings.repairs]
        if row.driver == "python" and (options := upstream.PROVIDERS[row.provider].options):
            row.notes.append(f"Python's training API cannot set {', '.join(options)}, as --driver c does")
        # The C# binding takes session options only together with an eval model.
        files = {role: path for role, path in artifacts.files.items() if role != "eval" or row.driver == "csharp"}
        rate = self.learning_rate(stage)
        entrant.job = stage.launcher.job(row.provider, artifacts=files, inputs=artifacts.inputs, learning_rate=rate)

    def artifacts(self, row: Row, stage: Stage) -> Artifacts:
        return training_artifacts(stage.workload, stage.cells[row.cell].record.version, stage.launcher, row.provider)

    def learning_rate(self, stage: Stage) -> float:
        return LEARNING_RATES["user's" if stage.workload.spec.model else "built-in"]
