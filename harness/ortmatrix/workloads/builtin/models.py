"""The built-in models by name. Each is written once, since a large one takes seconds."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ortmatrix.system.cache import cached
from ortmatrix.system.progress import tick
from ortmatrix.workloads.builtin import full_size, small
from ortmatrix.workloads.builtin.written import Written
from ortmatrix.workloads.graphs import GraphWriter
from ortmatrix.workloads.signature import Input, signature_of
from ortmatrix.workloads.storing import code_digest

MODEL = "model/model.onnx"  # on its own, since what lies beside a model counts as its weights
_WRITERS: list[Callable[[GraphWriter], Written]] = [small.mlp, small.cnn, small.transformer]
_WRITERS += [full_size.resnet50, full_size.bert, full_size.decoder]


@dataclass(frozen=True)
class StoredModel:
    path: Path
    inputs: dict[str, Any]
    labels: Any
    signature: tuple[list[Input], list[str]]  # its inputs, and the names of its outputs


def built_in(name: str) -> Written:
    return next(each for each in _WRITERS if each.__name__ == name)(GraphWriter())


def stored_model(name: str) -> StoredModel:
    def write(folder: Path) -> None:
        tick(f"Writing the model {name}")
        model, inputs, labels = built_in(name)
        (folder / MODEL).parent.mkdir()
        onnx.save(model, folder / MODEL)
        np.savez(folder / "arrays.npz", **inputs, **{} if labels is None else {"labels": labels})
        signature = list(map(asdict, signature_of(model))), [each.name for each in model.graph.output]
        (folder / "signature.json").write_text(json.dumps(signature))

    folder = cached("models", (name, code_digest()), name, write)
    with np.load(folder / "arrays.npz") as archive:
        arrays = dict(archive)
    labels, (inputs, outputs) = arrays.pop("labels", None), json.loads((folder / "signature.json").read_text())
    return StoredModel(folder / MODEL, arrays, labels, ([Input(**each) for each in inputs], outputs))
