"""What this package asks of a training binary. Whoever starts workers provides it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import onnx

from ortmatrix.errors import StatusError
from ortmatrix.worker.values import Values
from ortmatrix.workloads.trainable import trainable_weights


class Refusal(NamedTuple):
    when: Literal["making", "loading"]
    message: str


class Maker(Protocol):
    def run(self, model: onnx.ModelProto, inputs: Values) -> Values: ...

    def make(
        self, model: onnx.ModelProto, trainable: list[str], frozen: list[str], folder: Path | None, load: bool
    ) -> Refusal | None:
        """Without a folder, it only tries."""

    def explain(self, refusal: Refusal) -> StatusError: ...


OpenMaker = Callable[[str], AbstractContextManager[Maker]]  # takes the requirement of a training wheel


def make_artifacts(
    maker: Maker, model: onnx.ModelProto, trainable: list[str], folder: Path | None = None, load: bool = True
) -> Refusal | None:
    """The model's first output is its loss."""
    frozen = [name for name in trainable_weights(model, model.graph.output[0].name) if name not in trainable]
    return maker.make(model, trainable, frozen, folder, load)
