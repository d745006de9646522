"""The four training artifacts: made once by a published training wheel, and given to every binary."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from pydantic import BaseModel

from ortmatrix.errors import Unsupported
from ortmatrix.system.cache import cached
from ortmatrix.system.progress import tick
from ortmatrix.targets import companions
from ortmatrix.targets.releases import by_version
from ortmatrix.worker.arrays import to_array, to_value
from ortmatrix.worker.values import Values, read_values, write_values
from ortmatrix.workloads.gradient_gaps import Gaps, find_gaps
from ortmatrix.workloads.head import add_head, last_layers, turn_off_dropout
from ortmatrix.workloads.maker import Maker, OpenMaker, make_artifacts
from ortmatrix.workloads.storing import code_digest
from ortmatrix.workloads.trainable import LABELS, add_loss, repair, trainable_weights, trained_output
from ortmatrix.workloads.training_set import TrainingSet
from ortmatrix.workloads.workload import Workload

FILES = {
    "training": "training_model.onnx",
    "eval": "eval_model.onnx",
    "optimizer": "optimizer_model.onnx",
    "checkpoint": "checkpoint",
}

# Gives a repaired model its loss, given its output's shape. Returns the weights to train, and the labels if any.
Design = Callable[[onnx.ModelProto, list[int]], tuple[list[str], Any]]


class Findings(BaseModel):
    repairs: list[str]
    gaps: Gaps


@dataclass(frozen=True)
class Artifacts:
    """The training and eval models give the loss first, then the model's own output."""

    folder: Path

    @property
    def files(self) -> dict[str, Path]:
        return {role: self.folder / name for role, name in FILES.items()}

    @property
    def inputs(self) -> Path:
        """The workload's inputs, and the labels."""
        return self.folder / "inputs"

    @property
    def findings(self) -> Findings:
        return Findings.model_validate_json((self.folder / "findings.json").read_text())


def maker_for(version: str | None) -> str:
    maker = by_version(companions.ARTIFACT_MAKERS, version)
    if maker is None:
        raise Unsupported(f"no published wheel makes training artifacts in the format that {version} reads")
    return maker


def training_artifacts(
    workload: Workload, version: str | None, open_maker: OpenMaker, provider: str = "cpu"
) -> Artifacts:
    """Artifacts that a binary of this version reads, for training all of the model as it is."""

    def design(model: onnx.ModelProto, shape: list[int]) -> tuple[list[str], Any]:
        labels = to_array(read_values(str(workload.labels))["labels"]) if workload.labels else None
        return trainable_weights(model, model.graph.output[0].name), add_loss(model, shape, labels)

    return _artifacts(workload, version, open_maker, provider, design, "training")


def finetune_artifacts(workload: Workload, version: str | None, open_maker: OpenMaker, provider: str) -> Artifacts:
    """The same for the model with a classification head."""
    spec = workload.spec.finetune
    assert spec and workload.training_set
    examples = TrainingSet.read(workload.training_set, int(workload.record.batch))
    classes = spec.classes or examples.classes

    def design(model: onnx.ModelProto, shape: list[int]) -> tuple[list[str], Any]:
        turn_off_dropout(model)
        trainable = [*last_layers(model, spec.layers), *add_head(model, shape, classes)]
        return trainable, add_loss(model, [shape[0], classes], examples.first()[LABELS])

    return _artifacts(workload, version, open_maker, provider, design, ("finetune", spec.layers, classes))


def _artifacts(
    workload: Workload, version: str | None, open_maker: OpenMaker, provider: str, design: Design, kind: object
) -> Artifacts:
    requirement, record = maker_for(version), workload.record

    def make(folder: Path) -> None:
        tick(f"Making the training artifacts of {record.name}")
        with open_maker(requirement) as maker:
            findings = _write(workload, design, maker, folder)
        (folder / "findings.json").write_text(findings.model_dump_json())

    key = record.model_sha256, record.inputs_sha256, kind, requirement, code_digest()
    artifacts = Artifacts(cached("artifacts", key, f"training artifacts of {record.name}", make))
    if lacks := artifacts.findings.gaps.sentence(on_cpu=provider == "cpu"):
        raise Unsupported(lacks, "Replace those operators, or fine-tune only the layers that come after them.")
    return artifacts


def _write(workload: Workload, design: Design, maker: Maker, folder: Path) -> Findings:
    model = onnx.load(workload.model)
    model, repairs = repair(model, trained_output(model).name)
    given = read_values(str(workload.inputs))
    inputs: Values = {value.name: given[value.name] for value in model.graph.input}
    trainable, labels = design(model, list(maker.run(model, inputs)[model.graph.output[0].name]["shape"]))
    if labels is not None:
        inputs[LABELS] = to_value(labels)
    write_values(str(folder / "inputs"), inputs)
    refusal = make_artifacts(maker, model, trainable, folder, load=bool(workload.spec.model))
    gaps = find_gaps(model, inputs, trainable, maker) if refusal else Gaps()
    # What only the maker cannot load, a cell may still run. Its own row will tell.
    if refusal and refusal.when == "making" and not gaps.no_gradient:
        raise maker.explain(refusal)
    return Findings(repairs=repairs, gaps=gaps)
