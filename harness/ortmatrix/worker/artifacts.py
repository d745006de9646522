"""Makes the four training artifacts. Needs a full training build, and onnx beside it."""

from __future__ import annotations

import os

import onnx

from .python_driver import import_training


def make_artifacts(model: str, folder: str, trainable: list[str], frozen: list[str]) -> None:
    """The model's first output is its loss. Further outputs are kept."""
    artifacts = import_training("artifacts")
    base = onnx.load(model)  # given a path, it would write temp.onnx into the current folder
    artifacts.generate_artifacts(
        base,
        requires_grad=trainable,
        frozen_params=frozen,
        optimizer=artifacts.OptimType.AdamW,
        artifact_directory=folder,
    )
    # It comes stamped with onnx's own IR version, which 1.17 refuses.
    path = os.path.join(folder, "optimizer_model.onnx")
    optimizer = onnx.load(path)
    optimizer.ir_version = min(optimizer.ir_version, max(base.ir_version, 8))
    onnx.save(optimizer, path)


def load_artifacts(folder: str) -> None:
    """Fails where a node of the backward graph has no kernel."""
    api = import_training("api")
    state = api.CheckpointState.load_checkpoint(os.path.join(folder, "checkpoint"))
    api.Module(os.path.join(folder, "training_model.onnx"), state)


def try_artifacts(model: str, folder: str, trainable: list[str], frozen: list[str], load: bool) -> dict[str, str]:
    """What was refused, if anything: the making or the loading. The worker lives on, to be asked why."""
    stage = "making"
    try:
        make_artifacts(model, folder, trainable, frozen)
        if load:
            stage = "loading"
            load_artifacts(folder)
    except Exception as error:
        return {"refused": stage, "message": str(error) or type(error).__name__}
    return {}
