"""What would stop a run in a workload's files, found without downloading, copying or generating anything."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ortmatrix.errors import InputError
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.workloads.examples.generated import draw_shapes
from ortmatrix.workloads.examples.sources import open_examples
from ortmatrix.workloads.examples.survey import survey
from ortmatrix.workloads.examples.texts import holds_texts
from ortmatrix.workloads.language import decoder_layout
from ortmatrix.workloads.model_file import ModelFile, read_graph, weight_files
from ortmatrix.workloads.signature import choose_shapes, signature_of


def check_workloads(specs: Sequence[WorkloadSpec], share_inputs: bool) -> None:
    """With `share_inputs`, the first model's inputs are converted for the others."""
    for spec in specs:
        if spec.inputs and not spec.inputs.exists():
            raise InputError(f"the inputs {spec.inputs} do not exist", "Check the path.")
        if spec.inputs and spec.shapes:
            raise InputError(
                f"the workload '{spec.name}' has both inputs and shapes", "Shapes are for generated inputs."
            )
    for named, sizes in groupby((spec for spec in specs if spec.model), key=lambda spec: str(spec.model)):
        path = _at_hand(named)
        model = read_graph(path) if path else None
        if not path or model is None:
            continue
        if path == named:
            weight_files(named, model)
        inputs = signature_of(model)
        for each in inputs:
            each.check_type()
        outputs = [each.name for each in model.graph.output]
        for spec in sizes:
            if spec.new_tokens:
                decoder_layout(inputs, outputs)
            if share_inputs and named != specs[0].model:
                continue
            if not spec.inputs:
                for shapes in (drawn := draw_shapes(spec.shapes))[0], drawn[-1]:
                    choose_shapes(inputs, model, shapes)
            # Fine-tuning's file holds many batches, and a tokenizer may have to be downloaded.
            elif not spec.finetune and not (holds_texts(spec.inputs) and (spec.tokenizer or named).startswith("hf://")):
                survey(open_examples(spec, inputs, ModelFile(Path(path), "", model, Path(path), False, 0)), spec.name)


def _at_hand(named: str) -> str | None:
    """None for a model of the Hub that has not been downloaded."""
    if not named.startswith("hf://"):
        return named
    from ortmatrix.workloads import hub

    copy = hub.parse(named).cached_copy()
    return str(copy) if copy else None
