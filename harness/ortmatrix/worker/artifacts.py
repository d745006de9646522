"""Makes the four training artifacts. Needs a full training build, and onnx beside it."""

from __future__ import annotations

import onnx

from .python_driver import import_training


def make_artifacts(model: str, folder: str, trainable: list[str], frozen: list[str]) -> None:
    """The model's first output is its loss. Further outputs are kept."""
    artifacts = import_training("artifacts")
    artifacts.generate_artifacts(
        onnx.load(model),  # given a path, it would write temp.onnx into the current folder
        requires_grad=trainable,
        frozen_params=frozen,
        optimizer=artifacts.OptimType.AdamW,
        artifact_directory=folder,
    )
