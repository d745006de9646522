"""What would stop a run in a workload's files, found without downloading, copying or generating anything."""

from collections.abc import Sequence
from itertools import groupby

from ortmatrix.errors import InputError
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.workloads.given_inputs import read_expected, read_inputs
from ortmatrix.workloads.model_file import read_graph, weight_files
from ortmatrix.workloads.signature import choose_shapes, optional_inputs, signature_of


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
        if model is None:
            continue
        if path == named:
            weight_files(named, model)
        inputs = signature_of(model)
        for each in inputs:
            each.check_type()
        for spec in sizes if not share_inputs or named == specs[0].model else ():
            if not spec.inputs:
                choose_shapes(inputs, model, spec.shapes)
            elif not spec.finetune:  # whose file holds many batches
                read_inputs(spec.inputs, inputs, [] if spec.train else optional_inputs(model))
                if spec.inputs.is_dir():
                    read_expected(spec.inputs, [each.name for each in model.graph.output])


def _at_hand(named: str) -> str | None:
    """None for a model of the Hub that has not been downloaded."""
    if not named.startswith("hf://"):
        return named
    from ortmatrix.workloads import hub

    copy = hub.parse(named).cached_copy()
    return str(copy) if copy else None
